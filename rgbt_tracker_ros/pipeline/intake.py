"""Reception: messages are paired and buffered as they come, and never decoded here."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from typing import Any

from rgbt_tracker_ros.cameras.buffer import BufferSettings, PairBuffer
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL, VISIBLE, camera_index
from rgbt_tracker_ros.cameras.intrinsics import IntrinsicsSettings
from rgbt_tracker_ros.cameras.pairing import MatcherFactory, Pair, Pairer, PairingSettings
from rgbt_tracker_ros.cameras.status import Timing, timing_of
from rgbt_tracker_ros.cameras.stream import stamp_of


@dataclass(frozen=True)
class IntakeSettings(BufferSettings, IntrinsicsSettings, PairingSettings):
    pass


class Intake:
    """Any thread may call it. Its lock is the only one that a camera's thread needs."""

    def __init__(
        self, settings: IntakeSettings, topics: tuple[str, str], make_matcher: MatcherFactory
    ) -> None:
        self.topics = topics
        self.frame_ids: list[str | None] = [None, None]  # of each camera's last image; None before its first
        self.infos: list[Any] = [None, None]  # each camera's last CameraInfo
        self._settings = settings
        self._lock = threading.Lock()
        self._pairer = Pairer(settings, make_matcher)
        self._buffer = PairBuffer()

    @property
    def deadline(self) -> int | None:
        """When to call `poll` if no message arrives before then."""
        with self._lock:
            return self._pairer.deadline

    @property
    def newest(self) -> Pair | None:
        with self._lock:
            return self._buffer.newest

    def configure(self, settings: IntakeSettings) -> None:
        with self._lock:
            self._settings = self._pairer.settings = settings
            for camera in (VISIBLE, THERMAL):
                self._read_info(camera, self.infos[camera])

    def receive(
        self, camera: str, message: Any, arrival: int, stamp: int | None = None, delay: int = 0
    ) -> list[Pair]:
        """Take an Image, a CompressedImage, or an array with its stamp. Returns the pairs now ready.

        `delay` is how much longer than usual the message took to come, where that is known.
        """
        stamp = stamp_of(message.header.stamp) if stamp is None else stamp
        with self._lock:
            self._note(camera_index(camera), message)
            return self._keep(self._pairer.add(camera_index(camera), message, stamp, arrival, delay))

    def receive_together(self, visible: Any, thermal: Any, stamp: int) -> Pair:
        """Take images that are already paired, as in a benchmark folder. One may be None."""
        with self._lock:
            self._note(VISIBLE, visible)
            self._note(THERMAL, thermal)
            return self._keep([self._pairer.add_together(visible, thermal, stamp)])[0]

    def receive_info(self, camera: str, message: Any) -> None:
        """Take a CameraInfo, which applies to the pairs made from now on."""
        with self._lock:
            self._read_info(camera_index(camera), message)

    def poll(self, now: float) -> list[Pair]:
        """The pairs whose wait for a partner has run out."""
        with self._lock:
            return self._keep(self._pairer.poll(now))

    def flush(self) -> list[Pair]:
        """The pairs still waiting at the end of a recording."""
        return self.poll(math.inf)

    def expire(self, now: int) -> None:
        with self._lock:
            self._pairer.expire(now)
            self._buffer.expire(now, self._settings)

    def find(self, camera: str, stamp: int) -> Pair:
        """The buffered pair with this stamp; the newest for 0."""
        with self._lock:
            if self._buffer.newest is None:
                raise ValueError(
                    f"no image has arrived on {' or '.join(self.topics)}; check the topics' names"
                )
            return self._buffer.find(camera_index(camera), stamp) if stamp else self._buffer.newest

    def between(self, first: Pair, last: Pair) -> list[Pair]:
        with self._lock:
            return self._buffer.between(first, last)

    def timing(self, now: int) -> Timing:
        with self._lock:
            return timing_of(self._pairer, self.topics, now)

    def _note(self, camera: int, message: Any) -> None:
        if message is not None:
            self.frame_ids[camera] = message.header.frame_id if hasattr(message, "header") else ""

    def _read_info(self, camera: int, info: Any) -> None:
        if info is not None:
            visible, thermal = self._pairer.intrinsics
            read = self._settings.intrinsics(CAMERAS[camera], self.topics[camera], info)
            self._pairer.intrinsics = (read, thermal) if camera == VISIBLE else (visible, read)
            self.infos[camera] = info

    def _keep(self, pairs: list[Pair]) -> list[Pair]:
        for pair in pairs:
            self._buffer.keep(pair, self._settings)
        return pairs

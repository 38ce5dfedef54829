"""From camera messages to results, without ROS: the stages that nodes, bag replay and the command share.

    pipeline = Pipeline(create_tracker("bit"))
    pipeline.start_when_ready(box)
    for camera, message, arrival in messages:
        for pair in pipeline.receive(camera, message, arrival):
            output = pipeline.process(pair)
    for pair in pipeline.flush(): ...

`process` decodes and tracks, and belongs to one thread. Every other method is quick and may be called from
any thread meanwhile, so a node hands only the newest pair to its worker. Stamps and arrivals are whole
nanoseconds; arrivals come from a steady clock, or from a bag's receive times.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL, VISIBLE, camera_index
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.pairing import MatcherFactory, NearestMatcher, Pair, Pairer, PairingSettings
from rgbt_tracker_ros.cameras.status import CameraStatus, Health, Status, is_silent, timing_advice
from rgbt_tracker_ros.cameras.stream import SECOND, Shot, stamp_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.tracker import Tracker, as_box, check_start

STAMP_SLACK = SECOND // 10  # between a box's stamp and the frame that it is started on
START_UP = 2.0  # seconds that the visible camera may take to appear after the thermal one


@dataclass(frozen=True)
class PipelineSettings(PairingSettings):
    buffer_time: float = setting(3.0, "How long frames are kept for a box that comes late.", "s", low=0)
    buffer_bytes: int = setting(256_000_000, "The most memory that those frames may take.", "bytes", low=0)
    catch_up_frames: int = setting(
        30, "The most frames, evenly spaced, tracked between a late box and the present.", low=0
    )
    detection_classes: tuple[str, ...] = setting(
        (), "Classes of detection that may start a track; empty for any.", item=str
    )
    detection_score: float = setting(0.5, "The lowest score of a detection that may start a track.", low=0)


class Detection(NamedTuple):
    box: Box
    label: str
    score: float


@dataclass(frozen=True)
class Output:
    """What to publish for one pair. Its header is `pair.lead.message.header`."""

    pair: Pair
    images: tuple[np.ndarray | None, np.ndarray | None]  # decoded; possibly views of the messages
    id: int  # of the track, from 1; 0 while idle
    result: Result | None  # None while idle
    reference: int  # the camera whose pixels `result.box` is in; its lens is `pair.intrinsics[reference]`
    size: tuple[int, int]  # of the reference image; zero while idle


@dataclass(frozen=True)
class _Request:
    id: int
    box: Box
    camera: str | None
    pair: Pair | None  # None: the first one that it can start on


class Pipeline:
    def __init__(
        self,
        tracker: Tracker,
        settings: PipelineSettings | None = None,
        topics: tuple[str, str] = ("the visible camera", "the thermal camera"),
        make_matcher: MatcherFactory = NearestMatcher,
    ) -> None:
        self.tracker = tracker
        self._topics = topics
        self._pairer = Pairer(settings or PipelineSettings(), make_matcher)
        self._lock = threading.RLock()
        self._recent: deque[tuple[Pair, int]] = deque()  # with each pair's size in bytes
        self._recent_bytes = 0
        self._request: _Request | None = None
        self._last_id = self._id = 0
        self._result: Result | None = None
        self._processed = self._tracked = -1  # numbers of pairs
        self._dropped = 0
        self._decoded: list[tuple[Shot | None, np.ndarray | None]] = [(None, None), (None, None)]
        self._broken = [0, 0]
        self._class_seen = False  # whether any detection has had one of detection_classes
        self._frame_ids = ["", ""]  # of each camera's last message
        self._faults: dict[str, str] = {}

    @property
    def settings(self) -> PipelineSettings:
        """May be replaced at any time."""
        assert isinstance(self._pairer.settings, PipelineSettings)
        return self._pairer.settings

    @settings.setter
    def settings(self, settings: PipelineSettings) -> None:
        with self._lock:
            self._pairer.settings = settings

    @property
    def deadline(self) -> int | None:
        """When to call `poll` if no message arrives before then."""
        with self._lock:
            return self._pairer.deadline

    @property
    def newest(self) -> Pair | None:
        with self._lock:
            return self._recent[-1][0] if self._recent else None

    def receive(self, camera: str, message: Any, arrival: int, stamp: int | None = None) -> list[Pair]:
        """Take an Image, a CompressedImage, or an array with its stamp. Returns the pairs now ready."""
        stamp = stamp_of(message.header.stamp) if stamp is None else stamp
        with self._lock:
            if header := getattr(message, "header", None):
                self._frame_ids[camera_index(camera)] = header.frame_id
            return self._keep(self._pairer.add(camera_index(camera), message, stamp, arrival))

    def receive_together(self, visible: Any, thermal: Any, stamp: int) -> Pair:
        """Take images that are already paired, as in a benchmark folder. One may be None."""
        with self._lock:
            return self._keep([self._pairer.add_together(visible, thermal, stamp)])[0]

    def receive_info(self, camera: str, message: Any) -> None:
        """Take a CameraInfo, which applies to the pairs made from now on."""
        lens = Intrinsics.from_message(message)
        with self._lock:
            visible, thermal = self._pairer.intrinsics
            self._pairer.intrinsics = (lens, thermal) if camera_index(camera) == VISIBLE else (visible, lens)

    def poll(self, now: float) -> list[Pair]:
        """The pairs whose wait for a partner has run out."""
        with self._lock:
            return self._keep(self._pairer.poll(now))

    def flush(self) -> list[Pair]:
        """The pairs still waiting at the end of a recording."""
        return self.poll(math.inf)

    def start(self, box: Iterable[float], camera: str | None = None, stamp: int = 0) -> int:
        """Ask for a new track on the frame with this stamp (0: the newest), and return its id.

        The box is in `camera`'s image; by default the visible one if there is one. A ValueError leaves the
        current track alone. The next `process` learns the target and catches up.
        """
        with self._lock:
            pair = self._find(camera, stamp)
            seen_visible = self._pairer.streams[VISIBLE].received > 0
        if pair.shots[VISIBLE] is None and not seen_visible:
            camera = None  # a robot with a thermal camera alone
        images, faults = zip(*(_try_decode(shot) for shot in pair.shots), strict=True)
        try:
            return self._ask(check_start(images[VISIBLE], images[THERMAL], box, camera), camera, pair)
        except ValueError as error:
            raise ValueError("; ".join([str(error), *filter(None, faults)])) from None

    def start_when_ready(self, box: Iterable[float], camera: str | None = None) -> int:
        """Ask for a new track on the first pair that allows it. Until then `start_error` says why not."""
        camera_index(camera or "visible")
        return self._ask(as_box(box), camera, None)

    def start_from_detections(
        self, detections: Iterable[Detection], camera: str | None = None, stamp: int = 0, frame_id: str = ""
    ) -> int | None:
        """Start on the best detection that passes the filter, unless a track is healthy. Returns its id."""
        passed = [d for d in self._of_wanted_class(detections) if d.score >= self.settings.detection_score]
        for detection in sorted(passed, key=lambda d: -d.score):
            with self._lock:
                if self._request or (self._result and self._result.state != State.LOST):
                    return None
                try:
                    return self.start(detection.box, self._detected_in(camera, frame_id), stamp)
                except ValueError as error:
                    self._faults["start"] = f"a detection could not start a track: {error}"
        return None

    def reset(self) -> None:
        """End the track, and any that was asked for."""
        with self._lock:
            self._request, self._id, self._result = None, 0, None
            self._faults.pop("start", None)

    @property
    def start_error(self) -> str:
        """Why the last box that was asked for has not started a track; empty if it has."""
        return self._faults.get("start", "")

    def process(self, pair: Pair) -> Output:
        """Track into this pair. Pairs may be skipped; one given twice is tracked once."""
        with self._lock:
            request = self._request
            self._dropped += max(0, pair.number - self._processed - 1)
            self._processed = max(self._processed, pair.number)
        if request and (request.pair is None or request.pair.number <= pair.number):
            self._begin(request, pair)
        images = self._decode(pair)
        if not self._id:
            self.tracker.watch(*images, pair.time)
        elif pair.number > self._tracked:
            self._step(pair)
        with self._lock:
            size = self.tracker.size if self._id else (0, 0)
            return Output(pair, images, self._id, self._result, self.tracker.reference, size)

    def status(self, now: int) -> Status:
        with self._lock:
            cameras = []
            advice = timing_advice(self._pairer, self._topics, now) | self._faults
            for camera, stream in enumerate(self._pairer.streams):
                health = self.tracker.health[camera]
                if is_silent(self._pairer, camera, now):
                    health = Health.ABSENT
                elif f"{CAMERAS[camera]} broken" in self._faults:
                    health = Health.BROKEN
                age = (now - stream.history[-1][0]) / SECOND if stream.history else None
                counts = self._broken[camera], stream.overtaken
                cameras.append(CameraStatus(health, stream.rate(now), stream.received, age, *counts))
            return Status(
                cameras[VISIBLE],
                cameras[THERMAL],
                self._pairer.count,
                self._dropped,
                self._recent[-1][0].skew if self._recent else None,
                self._pairer.offset / SECOND,
                self.tracker.registration,
                advice | self.tracker.advice,
            )

    def _keep(self, pairs: list[Pair]) -> list[Pair]:
        for pair in pairs:
            size = sum(shot.nbytes for shot in pair.shots if shot)
            self._recent.append((pair, size))
            self._recent_bytes += size
            while len(self._recent) > 1 and (
                self._recent_bytes > self.settings.buffer_bytes
                or pair.time - self._recent[0][0].time > self.settings.buffer_time
            ):
                self._recent_bytes -= self._recent.popleft()[1]
        return pairs

    def _of_wanted_class(self, detections: Iterable[Detection]) -> list[Detection]:
        classes, given = self.settings.detection_classes, list(detections)
        wanted = [detection for detection in given if not classes or detection.label in classes]
        with self._lock:
            if wanted:
                self._class_seen = True
                self._faults.pop("classes", None)
            elif given and not self._class_seen:  # the detector may number its classes
                self._faults.setdefault(
                    "classes",
                    f"no detection so far is in detection_classes {list(classes)}; "
                    f"check them against the detector's class_id, such as {given[0].label!r:.40}",
                )
        return wanted

    def _detected_in(self, camera: str | None, frame_id: str) -> str | None:
        """A detector copies its image's frame_id, which keeps its box off the other camera's pixels."""
        visible, thermal = self._frame_ids
        if camera == "thermal" or not (frame_id and thermal) or frame_id == visible:
            return camera
        if frame_id == thermal:
            return "thermal"
        if not self._pairer.streams[VISIBLE].received:
            raise ValueError(f"it is in {frame_id!r}, and no image has arrived on {self._topics[VISIBLE]}")
        return camera

    def _find(self, camera: str | None, stamp: int) -> Pair:
        if not self._recent:
            raise ValueError(f"no image has arrived on {' or '.join(self._topics)}; check the topics' names")
        if not stamp:
            return self._recent[-1][0]
        index = camera_index(camera or "visible")

        def distance(pair: Pair) -> tuple[int, float]:
            return abs((pair.shots[index] or pair.lead).stamp - stamp), abs(pair.skew or 0)

        pair = min((pair for pair, _ in reversed(self._recent)), key=distance)
        if distance(pair)[0] > STAMP_SLACK:
            first, last = (
                (p.shots[index] or p.lead).stamp / SECOND for p, _ in (self._recent[0], self._recent[-1])
            )
            raise ValueError(
                f"no frame with stamp {stamp / SECOND:.3f} is in the buffer, which holds {first:.3f} to "
                f"{last:.3f}; send a newer box or stamp zero, or raise buffer_time and buffer_bytes"
            )
        return pair

    def _ask(self, box: Box, camera: str | None, pair: Pair | None) -> int:
        with self._lock:
            self._last_id += 1
            self._request = _Request(self._last_id, box, camera, pair)
            return self._last_id

    def _begin(self, request: _Request, present: Pair) -> None:
        first, camera = request.pair or present, request.camera
        if request.pair is None and camera != "thermal" and first.shots[VISIBLE] is None:
            # A box given in advance is the visible camera's, unless that has had ample time to appear.
            camera = "visible" if self._pairer.streams[VISIBLE].received or first.time < START_UP else None
        with self._lock:
            missed = [pair for pair, _ in self._recent if first.number < pair.number < present.number]
        self.tracker.set_intrinsics(*first.intrinsics)
        try:
            result = self.tracker.init(*self._decode(first), request.box, first.time, camera)
        except ValueError as error:
            with self._lock:
                self._faults["start"] = f"the box could not start a track: {error}"
                if self._request is request and request.pair:
                    self._request = None
            return
        with self._lock:
            self._faults.pop("start", None)
            if self._request is not request:  # reset or replaced meanwhile
                self._id, self._result = 0, None
                return
            self._request, self._id, self._result, self._tracked = None, request.id, result, first.number
        count = min(len(missed), self.settings.catch_up_frames)
        for step in range(1, count + 1):
            if self._id and not self._request:
                self._step(missed[step * (len(missed) + 1) // (count + 1) - 1])

    def _step(self, pair: Pair) -> None:
        self.tracker.set_intrinsics(*pair.intrinsics)
        result = self.tracker.update(*self._decode(pair), pair.time)
        with self._lock:
            self._tracked = pair.number
            self._result = result if self._id else None

    def _decode(self, pair: Pair) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Each image is decoded once, although a slow camera's goes into several pairs."""
        for camera, shot in enumerate(pair.shots):
            if shot is not self._decoded[camera][0]:
                image, fault = _try_decode(shot)
                self._decoded[camera] = shot, image
                with self._lock:
                    self._faults.pop(f"{CAMERAS[camera]} broken", None)
                    if fault:
                        self._broken[camera] += 1
                        self._faults[f"{CAMERAS[camera]} broken"] = f"{self._topics[camera]}: {fault}"
        return self._decoded[VISIBLE][1], self._decoded[THERMAL][1]


def _try_decode(shot: Shot | None) -> tuple[np.ndarray | None, str]:
    try:
        return (decode(shot.message) if shot else None), ""
    except ValueError as error:
        return None, str(error)

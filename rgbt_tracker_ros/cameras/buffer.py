"""The recent pairs, kept undecoded for a box that was drawn on one of them."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.settings import setting

STAMP_SLACK = SECOND // 10  # between a box's stamp and the frame that it is started on


@dataclass(frozen=True)
class BufferSettings:
    buffer_time: float = setting(
        3.0, "How long frames are kept, so that a box can start on an old one.", "s", low=0
    )
    buffer_bytes: int = setting(256_000_000, "The most memory that the kept frames may take.", "bytes", low=0)


class PairBuffer:
    """The newest pair always stays, so that a box can be drawn on a paused picture."""

    def __init__(self) -> None:
        self._pairs: deque[Pair] = deque()
        self._bytes = 0

    @property
    def newest(self) -> Pair | None:
        return self._pairs[-1] if self._pairs else None

    def keep(self, pair: Pair, settings: BufferSettings) -> None:
        self._pairs.append(pair)
        self._bytes += pair.nbytes
        while len(self._pairs) > 1 and (
            self._bytes > settings.buffer_bytes or pair.time - self._pairs[0].time > settings.buffer_time
        ):
            self._bytes -= self._pairs.popleft().nbytes

    def expire(self, now: int, settings: BufferSettings) -> None:
        """Let go of old pairs while no new ones come to push them out."""
        while len(self._pairs) > 1 and now - self._pairs[0].lead.arrival > settings.buffer_time * SECOND:
            self._bytes -= self._pairs.popleft().nbytes

    def between(self, first: Pair, last: Pair) -> list[Pair]:
        return [pair for pair in self._pairs if first.number < pair.number < last.number]

    def find(self, camera: int, stamp: int) -> Pair:
        """The pair in which this camera's image has this stamp. The buffer must not be empty."""

        def stamp_in(pair: Pair) -> int:
            return (pair.shots[camera] or pair.lead).stamp

        pair = min(reversed(self._pairs), key=lambda pair: (abs(stamp_in(pair) - stamp), abs(pair.skew or 0)))
        if abs(stamp_in(pair) - stamp) > STAMP_SLACK:
            first, last = stamp_in(self._pairs[0]) / SECOND, stamp_in(self._pairs[-1]) / SECOND
            raise ValueError(
                f"no frame with stamp {stamp / SECOND:.3f} is in the buffer, which holds {first:.3f} to "
                f"{last:.3f}; send a newer box or stamp zero, or raise buffer_time and buffer_bytes"
            )
        return pair

"""message_filters as the pairing stage's matcher. That stage guards it against offsets and jumps."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from builtin_interfaces.msg import Time
from message_filters import ApproximateTimeSynchronizer, SimpleFilter

from rgbt_tracker_ros.cameras.stream import SECOND


class SynchronizerMatcher:
    """The synchroniser sees stamps only, so it holds no image and nothing can fail under its lock."""

    def __init__(self, queue_size: int, tolerance: float) -> None:
        self._inputs = [SimpleFilter(), SimpleFilter()]
        self._match: tuple[int, int] | None = None
        self._synchronizer = ApproximateTimeSynchronizer(self._inputs, queue_size, tolerance)
        self._synchronizer.registerCallback(self._note)

    def add(self, camera: int, time: int) -> tuple[int, int] | None:
        header = SimpleNamespace(stamp=Time(sec=time // SECOND, nanosec=time % SECOND))
        self._match = None
        self._inputs[camera].signalMessage(SimpleNamespace(header=header, time=time))
        return self._match

    def _note(self, visible: Any, thermal: Any) -> None:
        self._match = visible.time, thermal.time

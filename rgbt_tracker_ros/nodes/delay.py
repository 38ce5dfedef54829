"""How late an image is, although the camera's clock may be unrelated to ours."""

from __future__ import annotations

import time
from collections import deque

from rgbt_tracker_ros.cameras.pairing import OTHER_CLOCK

# For how many images a steady delay counts as one, before it is taken for a difference between clocks.
LINK_MEMORY = 9000
STAMP_MEMORY = 150  # shorter, since stamps that are counted rather than measured drift


class DelayMeter:
    """Between two clocks, an image's delay is by how much it took longer than the quickest recent one."""

    def __init__(self) -> None:
        self._link, self._stamps = _Transits(LINK_MEMORY), _Transits(STAMP_MEMORY)

    def measure(self, sent: int, stamp: int, now: int, same_host: bool) -> int:
        """`sent` is DDS's source timestamp, and `now` the node's ROS time."""
        link = max(0, time.time_ns() - sent) if same_host else self._link.add(sent, time.monotonic_ns())[0]
        since_stamp, least = self._stamps.add(stamp, now)
        # Stamps on another clock, such as a bag's that is paused or slowed, say nothing of an image's age.
        return max(link, since_stamp) if abs(least) < OTHER_CLOCK else link


class _Transits:
    """A sliding minimum of the time from departure to arrival."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._count = self._departure = 0
        self._rising: deque[tuple[int, int]] = deque()  # number and transit of each that may yet be the least

    def add(self, departure: int, arrival: int) -> tuple[int, int]:
        """This transit's excess over the least, and that least."""
        if departure <= self._departure:  # that clock was set back, or stands still
            self._rising.clear()
        self._count, self._departure, transit = self._count + 1, departure, arrival - departure
        while self._rising and self._rising[-1][1] >= transit:
            self._rising.pop()
        self._rising.append((self._count, transit))
        if self._count - self._rising[0][0] >= self._memory:
            self._rising.popleft()
        least = self._rising[0][1]
        return transit - least, least

"""One camera's messages in time: stamps, rate and jumps. Times are whole nanoseconds."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

SECOND = 10**9
JUMP_BACK = SECOND // 4  # a smaller step back is taken for a message that was overtaken
JUMP_AHEAD = 2 * SECOND  # by which stamps may outrun the arrival clock between two messages
LOSS_WINDOW = 90  # images


def stamp_of(time: Any) -> int:
    """A builtin_interfaces/Time in nanoseconds."""
    return int(time.sec) * SECOND + int(time.nanosec)


class Timeline:
    """Time that starts at 0 and always rises, whatever the stamps do. It is in the stamps' unit."""

    def __init__(self) -> None:
        self.now: float | None = None
        self._stamp: float | None = None

    def advance(self, stamp: float | None, usual: float, longest: float = math.inf) -> float:
        """The next frame's time. A step that is unknown, backward or above `longest` counts as `usual`."""
        step = 0 if stamp is None or self._stamp is None else stamp - self._stamp
        self.now = 0 if self.now is None else self.now + (step if 0 < step <= longest else usual)
        if stamp is not None:
            self._stamp = stamp
        elif self._stamp is not None:
            self._stamp += usual
        return self.now

    def step(self, stamp: float | None, usual: float, longest: float = math.inf) -> float:
        """Advance, and return the time since the frame before."""
        before = self.now or 0
        return self.advance(stamp, usual, longest) - before


@dataclass(eq=False)
class Shot:
    """One image, not yet decoded."""

    message: Any  # an Image, a CompressedImage or an array
    stamp: int  # as in its header
    arrival: int
    time: int  # what pairing goes by: the stamp with its offset, or a stand-in from the arrival
    delay: int = 0  # how much longer than usual it took to come
    matched: bool = False

    @property
    def nbytes(self) -> int:
        return (
            self.message if isinstance(self.message, np.ndarray) else memoryview(self.message.data)
        ).nbytes


class Arrival(NamedTuple):
    """A shot's times, without its image."""

    arrival: int
    stamp: int
    time: int
    delay: int


class Stream:
    """The recent timing of one camera."""

    def __init__(self) -> None:
        self.history: deque[Arrival] = deque(maxlen=32)
        self.received = 0
        self.overtaken = 0  # messages dropped for arriving after a later one
        self.restarted = False  # whether the last time did not follow on from the one before
        self.jumps = 0  # restarts that the stamps caused
        self.last_jump = (0, 0)  # arrival, size
        self.unstamped = 0  # messages in a row whose stamp was zero or stood still
        self._gaps: deque[int] = deque(maxlen=5)
        self._stamp_gaps: deque[int] = deque(maxlen=LOSS_WINDOW)
        self._just_dropped = False

    @property
    def period(self) -> int:
        """The usual time between two images; 0 until that is known."""
        return sorted(self._gaps)[(len(self._gaps) - 1) // 2] if self._gaps else 0

    def rate(self, now: int) -> float:
        """Messages a second lately."""
        arrivals = [entry.arrival for entry in self.history if now - entry.arrival < 3 * SECOND]
        gaps = [later - earlier for earlier, later in pairwise(arrivals)]
        if not any(gaps):
            return 0.0
        return len(gaps) * SECOND / max(sum(gaps), now - arrivals[0] - max(gaps))

    @property
    def missing(self) -> float:
        """The share of recent images that the gaps in the stamps show to be lost."""
        gaps = np.array(self._stamp_gaps)
        if len(gaps) < 8 or gaps.max() < 1.5 * gaps.min():
            return 0.0
        # With most images lost the usual gap is no guide, but every gap is a whole number of periods.
        periods = np.sort(gaps)[::-1]
        ratios = gaps / periods[:, None]
        fits = (np.abs(ratios - np.maximum(ratios.round(), 1)) < 0.25).mean(axis=1) >= 0.8
        counts = np.maximum(ratios[fits.argmax()].round(), 1)
        # A shutter's pause or a change of rate alters the gap once or twice; losses do so again and again.
        scattered = np.count_nonzero(np.diff(counts)) >= 6
        return float(1 - len(gaps) / counts.sum()) if fits.any() and scattered else 0.0

    def note_stamp(self, stamp: int) -> None:
        self.received += 1
        still = stamp == 0 or (bool(self.history) and stamp == self.history[-1].stamp)
        self.unstamped = self.unstamped + 1 if still else 0

    def admit(self, shot: Shot, stamped: bool) -> bool:
        """Record the shot, counting a jump in time. False if it was overtaken and must be dropped."""
        if self.history:
            arrival, stamp, time, _ = self.history[-1]
            step = shot.time - time
            if stamped and -JUMP_BACK < step < 0 and not self._just_dropped:
                self._just_dropped = True
                self.overtaken += 1
                return False
            self.restarted = not (0 if stamped else -JUMP_BACK) <= step <= shot.arrival - arrival + JUMP_AHEAD
            if self.restarted and stamped and abs(shot.stamp - stamp - step) < JUMP_BACK:
                self.jumps += 1
                self.last_jump = (shot.arrival, step)
            elif step > 0 and not self.restarted:
                self._gaps.append(step)
                if stamped:
                    self._stamp_gaps.append(step)
        self._just_dropped = False
        self.history.append(Arrival(shot.arrival, shot.stamp, shot.time, shot.delay))
        return True

"""What one camera has learned about the target."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.dense_filter import DenseFilter
from rgbt_tracker_ros.tracking.size_filter import SizeFilter

FIT_EVERY, FIT_STEPS = 3, 2  # frames, and steps of conjugate gradient
USUAL_RATE = 0.03
LASTING_RATE = 0.02
DOUBTFUL_PACE = 0.1  # of LASTING_RATE: a look that persists for many seconds is the target's after all
_LEAST_PEAK = 0.1


class Reading(NamedTuple):
    """The working and the lasting filter's response to the target."""

    working: float
    lasting: float


class CameraModel:
    def __init__(
        self, patch: np.ndarray, features: np.ndarray, target: np.ndarray, revision: int, turn: int
    ) -> None:
        """`target` is the width and height in patch pixels. Cameras fit their filters on different turns."""
        self.place = DenseFilter(features, target * features.shape[1] / len(patch))
        self.size = SizeFilter(patch, target)
        self.revision = revision
        self.usual = Reading(0.5, 0.5)
        self.parallax = (0.0, 0.0)  # from the reference box to the target in this camera, in box sizes
        self.last_centre: tuple[float, float] | None = None  # of the target in this camera's newest picture
        self._turn, self._lessons = turn, 0

    def learn(
        self, shift: tuple[float, float], steps: np.ndarray, reading: Reading, trust: float, familiar: bool
    ) -> None:
        """Learn from the window last responded to, given the target's shift in cells and its size steps."""
        self._lessons += 1
        self.place.remember(*shift, trust, familiar)
        self.size.learn(steps, trust)
        if self._lessons % FIT_EVERY == self._turn:
            self.place.fit(FIT_STEPS)
        # Both rates start high, because the first frame alone says little about what is usual.
        working = max(USUAL_RATE * trust, 0.5 / self._lessons**1.3)
        lasting = max(LASTING_RATE, 1 / (self._lessons + 3)) * (1 if familiar else DOUBTFUL_PACE)
        self.place.consolidate(lasting)
        self.usual = Reading(
            self.usual.working + working * (max(reading.working, _LEAST_PEAK) - self.usual.working),
            self.usual.lasting + lasting * (max(reading.lasting, _LEAST_PEAK) - self.usual.lasting),
        )

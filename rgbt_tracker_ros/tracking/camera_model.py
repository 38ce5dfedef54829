"""What one camera has learned about the target."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.tracking.dense_filter import DenseFilter
from rgbt_tracker_ros.tracking.palette import Palette
from rgbt_tracker_ros.tracking.size_filter import SizeFilter

FIT_EVERY, FIT_STEPS = 3, 2  # frames, and steps of conjugate gradient
USUAL_RATE = 0.03
LASTING_RATE = 0.02
_LEAST_PEAK = 0.1


class CameraModel:
    def __init__(
        self, patch: np.ndarray, features: np.ndarray, target: Box, revision: int, turn: int
    ) -> None:
        """`target` is at the centre of the patch. Cameras fit their filters on different turns."""
        self.place = DenseFilter(features, target.size * features.shape[1] / len(patch))
        self.size = SizeFilter(patch, target.size)
        self.palette = Palette(patch, target)
        self.revision = revision
        self.usual_peak = self.lasting_peak = 0.5  # the two filters' usual responses to the target
        self.parallax = (0.0, 0.0)  # from the reference box to the target in this camera, in box sizes
        self.last_centre: tuple[float, float] | None = None  # of the target in this camera's newest picture
        self._turn, self._lessons = turn, 0

    def learn(
        self, shift: tuple[float, float], steps: np.ndarray, peak: float, trust: float, familiar: bool
    ) -> None:
        """Learn from the window last responded to, given the target's shift in cells and its size steps."""
        self._lessons += 1
        self.place.remember(*shift, trust, familiar)
        self.size.learn(steps, trust)
        if self._lessons % FIT_EVERY == self._turn:
            self.place.fit(FIT_STEPS)
        # Rates start high, because the first frame alone says little about what is usual.
        rate = max(USUAL_RATE * trust, 0.5 / self._lessons**1.3)
        self.usual_peak += rate * (max(peak, _LEAST_PEAK) - self.usual_peak)

    def consolidate(self, patch: np.ndarray, box: Box, peak: float, pace: float) -> None:
        """Let what was just learned into the lasting filter and the palette."""
        rate = pace * max(LASTING_RATE, 1 / (self._lessons + 3))
        self.place.consolidate(rate)
        self.palette.learn(patch, box, min(2 * rate, 1.0))
        self.lasting_peak += rate * (max(peak, _LEAST_PEAK) - self.lasting_peak)

"""What one camera has learned about the target."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.tracking.dense_filter import DenseFilter, Tolerance
from rgbt_tracker_ros.tracking.palette import Palette
from rgbt_tracker_ros.tracking.sighting import Lesson, Reading
from rgbt_tracker_ros.tracking.size_filter import SizeFilter

FIT_EVERY, FIT_STEPS = 4, 2  # frames, and steps of conjugate gradient
USUAL_RATE = 0.03
LASTING_RATE = 0.02
DOUBTFUL_PACE = 0.1  # of that rate, for an unfamiliar look: one that persists is the target's after all
PARALLAX_RATE = 0.1
PARALLAX_SLACK = 0.5  # cells; a smaller gap is noise, and following it lets the cameras drift apart
MAX_PARALLAX = 1.5  # box sizes
_LEAST_PEAK = 0.1


class CameraModel:
    def __init__(
        self,
        patch: np.ndarray,
        features: np.ndarray,
        target: Box,
        tolerance: Tolerance,
        revision: int,
        turn: int,
    ) -> None:
        """`target` is at the centre of the patch. Cameras fit their filters on different turns."""
        self._target_cells = target.size * features.shape[1] / len(patch)
        self.place = DenseFilter(features, self._target_cells, tolerance)
        self.size = SizeFilter(patch, target.size)
        self.palette = Palette(patch, target)
        self.revision = revision
        self.usual_peak = self.lasting_peak = 0.5  # the two filters' usual responses to the target
        self.parallax = (0.0, 0.0)  # from the reference box to the target in this camera, in box sizes
        self.last_box: Box | None = None  # the target in this camera's newest picture
        self._turn, self._lessons = turn, 0

    def learn(self, reading: Reading, lesson: Lesson, familiar: bool) -> None:
        """Learn from the window last responded to."""
        self._lessons += 1
        self.place.remember(*lesson.shift, lesson.trust, familiar)
        self.size.learn(lesson.size_steps, lesson.trust)
        if self._lessons % FIT_EVERY == self._turn:
            self.place.fit(FIT_STEPS)
        # Rates start high, because the first frame alone says little about what is usual.
        rate = max(USUAL_RATE * lesson.trust, 0.5 / self._lessons**1.3)
        self.usual_peak += rate * (_peak(reading.working, lesson) - self.usual_peak)

    def consolidate(self, reading: Reading, lesson: Lesson, familiar: bool) -> None:
        """Let what was just learned into the lasting filter and the palette."""
        rate = max(LASTING_RATE, 1 / (self._lessons + 3)) * (1 if familiar else DOUBTFUL_PACE)
        self.place.consolidate(rate)
        self.palette.learn(reading.patch, lesson.box, 2 * rate)
        self.lasting_peak += rate * (_peak(reading.lasting, lesson) - self.lasting_peak)

    def follow_parallax(self, x: float, y: float) -> None:
        """This camera's peak lay x, y cells from the other camera's."""
        if max(abs(x), abs(y)) > PARALLAX_SLACK:
            excess = (x, y) - np.clip((x, y), -PARALLAX_SLACK, PARALLAX_SLACK)
            moved = self.parallax + PARALLAX_RATE * excess / self._target_cells
            self.parallax = tuple(moved.clip(-MAX_PARALLAX, MAX_PARALLAX).tolist())

    def roll_back(self) -> None:
        self.place.roll_back()
        self.usual_peak = self.lasting_peak


def _peak(response: np.ndarray, lesson: Lesson) -> float:
    side = len(response)
    column, row = (round(shift + side // 2) % side for shift in lesson.shift)
    return max(float(response[row, column]), _LEAST_PEAK)

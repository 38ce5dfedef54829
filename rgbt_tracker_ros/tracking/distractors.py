"""The look-alike that a track has met while its own target was in plain sight."""

from __future__ import annotations

import math

import numpy as np

from rgbt_tracker_ros.core.geometry import Box, transformed

MEMORY_TIME = 8.0  # seconds in which a distractor's score fades, while the target is in sight
NOTABLE, NEARLY_AS_GOOD = 0.5, 0.15  # long-term scores: whose place is worth keeping


class Distractors:
    def __init__(self) -> None:
        self.score = 0.0  # of the best one lately
        self._place = self._offset = np.full(2, 1e9)  # in the image, and from the target

    def move(self, affine: np.ndarray) -> None:
        """The picture moved."""
        self._place, self._offset = transformed(self._place, affine), affine[:2, :2] @ self._offset

    def fade(self, seconds: float) -> None:
        self.score *= math.exp(-seconds / MEMORY_TIME)

    def note(self, score: float, distractor: Box, target: Box) -> None:
        if score > max(self.score - NEARLY_AS_GOOD, NOTABLE):
            self._place, self._offset = distractor.centre, distractor.centre - target.centre
        self.score = max(self.score, score)

    def explain(self, candidate: Box, expected: Box) -> bool:
        """Whether the distractor, standing still or keeping pace, is nearer to it than the target is."""
        here, target = candidate.centre, expected.centre
        return min(math.dist(here, self._place), math.dist(here, target + self._offset)) < math.dist(
            here, target
        )

"""The target's colours or warmth, whatever its pose: as in Staple, evidence that a filter does not have."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.averages import move_towards
from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.histograms import histogram

CORE = 0.75  # of the box's width and height; its rim is often background
GREY_BITS = 4


class ColourHistogram:
    def __init__(self, patch: np.ndarray, box: Box) -> None:
        self._usual = 1.0
        self._first = _histogram(patch, *box)
        self._histogram = self._first.copy()

    def match(self, patch: np.ndarray, box: Box) -> float:
        """The Bhattacharyya coefficient of this box, less the target's usual one."""
        return _overlap(_histogram(patch, *box), self._histogram) - self._usual

    def first_match(self, patch: np.ndarray, box: Box) -> float:
        """The coefficient against the first view."""
        return _overlap(_histogram(patch, *box), self._first)

    def learn(self, patch: np.ndarray, box: Box, rate: float) -> None:
        seen = _histogram(patch, *box)
        self._usual += rate * (_overlap(seen, self._histogram) - self._usual)
        move_towards(self._histogram, seen, rate)


@compiled
def _histogram(patch: np.ndarray, x: float, y: float, width: float, height: float) -> np.ndarray:
    left, top = round(x + width * (1 - CORE) / 2), round(y + height * (1 - CORE) / 2)
    return histogram(patch, GREY_BITS, left, top, max(round(width * CORE), 1), max(round(height * CORE), 1))


@compiled
def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += np.sqrt(first[i] * second[i])
    return total

"""The target's colours or warmth, whatever its pose: as in Staple, evidence that a filter does not have."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.geometry import Box

CORE = 0.75  # of the box's width and height; its rim is often background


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
        histogram = _histogram(patch, *box)
        self._usual += rate * (_overlap(histogram, self._histogram) - self._usual)
        self._histogram += np.float32(rate) * (histogram - self._histogram)


@compiled
def _histogram(patch: np.ndarray, x: float, y: float, width: float, height: float) -> np.ndarray:
    """8 levels for each of three channels, or 16 for one."""
    pixels = np.atleast_3d(patch)
    rows, columns, channels = pixels.shape
    bits = 3 if channels == 3 else 4
    counts = np.zeros(1 << bits * channels, np.float32)
    left, top = round(x + width * (1 - CORE) / 2), round(y + height * (1 - CORE) / 2)
    across, down = max(round(width * CORE), 1), max(round(height * CORE), 1)
    for row in range(max(top, 0), min(top + down, rows)):
        for column in range(max(left, 0), min(left + across, columns)):
            index = 0
            for channel in range(channels):
                index = index << bits | pixels[row, column, channel] >> 8 - bits
            counts[index] += 1 / (across * down)
    return counts


@compiled
def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += np.sqrt(first[i] * second[i])
    return total

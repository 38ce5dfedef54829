"""Notice that a thermal camera's operator has switched its polarity or its palette."""

from __future__ import annotations

from enum import Enum

import cv2
import numpy as np

BINS = 16
ALIKE = 0.8  # the correlation of two pictures that show one scene in much the same tones


class Switch(Enum):
    NONE = "none"
    POLARITY = "polarity"  # white-hot to black-hot, or back
    PALETTE = "palette"  # the same scene, in tones that no inversion restores


def find_switch(before: np.ndarray, after: np.ndarray) -> Switch:
    """From the same grid of pixels in two successive pictures."""
    likeness = _correlation(before, after)
    if likeness > ALIKE:
        return Switch.NONE
    details = (grid - cv2.blur(grid, (7, 7)) for grid in (before, after))
    # Sky and ground may be reversed in another scene, but not its details.
    if likeness < -ALIKE or (likeness < -ALIKE / 2 and _correlation(*details) < -ALIKE / 4):
        return Switch.POLARITY
    explained = max(_explained(before, after), _explained(after, before))
    return Switch.PALETTE if explained > ALIKE**2 and explained > likeness**2 + 0.2 else Switch.NONE


def inverted(image: np.ndarray) -> np.ndarray:
    return -image if image.dtype == np.float32 else cv2.bitwise_not(image)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _explained(cause: np.ndarray, effect: np.ndarray) -> float:
    """The share of one picture's variance that some table of the other's values accounts for."""
    groups = effect.ravel()[cause.argsort(axis=None)].reshape(BINS, -1)
    return float(groups.mean(1).var() / (groups.var() + 1e-12))

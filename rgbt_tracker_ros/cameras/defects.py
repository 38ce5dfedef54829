"""Dead and hot pixels, which stand still in the picture and would hold a box back."""

from __future__ import annotations

import cv2
import numpy as np

STRIP = 49_152  # pixels searched at a time
MOST = 1024  # defects kept track of
_AROUND = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]).T


class Defects:
    """Finds defects a strip at a time, after searching the first image whole, and paints them over."""

    def __init__(self) -> None:
        self._known = np.empty(0, np.intp)  # flat indices
        self._row: int | None = None

    def search(self, image: np.ndarray, contrast: float) -> None:
        """Add the next strip's suspects."""
        height, width = image.shape
        top, rows = (0, height) if self._row is None else (self._row, max(8, STRIP // width))
        self._row = top + rows - 2 if top + rows < height else 0
        strip = image[top : top + rows]
        deviation = cv2.absdiff(strip, cv2.medianBlur(strip, 3))
        if cv2.norm(deviation, cv2.NORM_INF) > contrast:
            threshold = max(contrast, 12 * cv2.mean(deviation)[0])  # noise and fine texture are no defects
            found = np.flatnonzero(deviation > threshold)[: 4 * MOST] + top * width
            self._known = np.union1d(self._known, found)

    def repair(self, image: np.ndarray, contrast: float) -> np.ndarray:
        """The image, or a repaired copy. A defect differs by `contrast` from nearly all its neighbours."""
        suspects, (height, width) = self._known, image.shape
        if not len(suspects):
            return image

        y, x = np.divmod(suspects, width)
        around = image[_mirrored(y[:, None] + _AROUND[0], height), _mirrored(x[:, None] + _AROUND[1], width)]
        around = np.sort(around, 1).astype(np.float32)
        value = image[y, x]
        # One neighbour may be a defect too; the corner of a small object has three that are like it.
        isolated = (value > around[:, -2] + contrast) | (value < around[:, 1] - contrast)
        self._known = suspects[isolated][:MOST]
        if not len(self._known):
            return image
        repaired = image.copy()
        repaired[y[isolated], x[isolated]] = around[isolated, 4]
        return repaired


def _mirrored(index: np.ndarray, size: int) -> np.ndarray:
    return size - 1 - np.abs(size - 1 - np.abs(index))

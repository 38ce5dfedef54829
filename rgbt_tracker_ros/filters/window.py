"""The search window: a region around a box, resampled so that the target always has the same size."""

from __future__ import annotations

import math

import numpy as np

from rgbt_tracker_ros.core.geometry import Box

SPAN = 4.0  # the window's side over the square root of the target's area
ASPECT_KEPT = 0.75  # the power of its aspect ratio that the target keeps in the patch
MAX_ASPECT = 3.3


class Window:
    """Converts among cells of a response map, pixels of the patch, and pixels of the reference image."""

    def __init__(self, box: Box, patch_side: int, cells: int) -> None:
        aspect = min(max((box.width / box.height) ** ASPECT_KEPT, 1 / MAX_ASPECT), MAX_ASPECT)
        self._width, self._height = patch_side / SPAN * aspect**0.5, patch_side / SPAN / aspect**0.5
        self.side, self.cell, self.middle = patch_side, patch_side / cells, cells // 2
        self.target_cells = self._width / self.cell, self._height / self.cell

    def region(self, box: Box) -> Box:
        """The window around a box of the reference image."""
        return self.in_image(Box(0, 0, self.side, self.side), box)

    def shift_of(self, found: Box) -> tuple[float, float]:
        """Cells from the patch's centre to a box in it."""
        shift = (found.position - complex(self.side, self.side) / 2) / self.cell
        return shift.real, shift.imag

    def fading(self, x: float, y: float) -> float:
        """What the taper leaves of a response x, y cells from the centre, or half if that is more."""
        across, down = (math.cos(math.pi * shift * self.cell / self.side) for shift in (x, y))
        return max(across * down, 0.5)

    def in_patch(self, x: float, y: float, wider: float = 1.0, taller: float = 1.0) -> Box:
        """The target, shifted by x, y cells and grown."""
        width, height = self._width * wider, self._height * taller
        return Box(
            (self.side - width) / 2 + x * self.cell, (self.side - height) / 2 + y * self.cell, width, height
        )

    def in_image(self, found: Box, box: Box) -> Box:
        """A box in the patch of the window around `box`, in the reference image."""
        across, down = box.width / self._width, box.height / self._height
        x = box.x + box.width / 2 + (found.x - self.side / 2) * across
        y = box.y + box.height / 2 + (found.y - self.side / 2) * down
        return Box(x, y, found.width * across, found.height * down)

    def from_image(self, other: Box, box: Box) -> Box:
        """The inverse of `in_image`."""
        zoom = np.array([self._width, self._height]) / box.size
        return Box.around(self.side / 2 + (other.centre - box.centre) * zoom, other.size * zoom)

"""Boxes, and the affine maps that carry them between images.

Coordinates are continuous and 0-based: pixel (0, 0) covers [0, 1) x [0, 1). Code that runs on every frame
writes a point or a velocity as the complex number x + iy, whose arithmetic costs a tenth of a NumPy array's.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_SIDE = 3  # pixels of a box
IDENTITY = np.eye(3)
IDENTITY.flags.writeable = False


class Box(NamedTuple):
    """An upright rectangle in pixels, from its top-left corner."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: ArrayLike, size: ArrayLike) -> Box:
        (x, y), (width, height) = np.asarray(centre, float).tolist(), np.asarray(size, float).tolist()
        return cls(x - width / 2, y - height / 2, width, height)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.x + self.width / 2, self.y + self.height / 2])

    @property
    def size(self) -> np.ndarray:
        return np.array([self.width, self.height])

    @property
    def position(self) -> complex:
        """The centre."""
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def side(self) -> float:
        """Of a square with the same area."""
        return math.sqrt(self.width * self.height)

    def at(self, position: complex) -> Box:
        return Box(position.real - self.width / 2, position.imag - self.height / 2, self.width, self.height)

    def moved(self, offset: ArrayLike) -> Box:
        return Box.around(self.centre + offset, self.size)

    def resized(self, width: float, height: float) -> Box:
        """About the same centre."""
        return Box(self.x + (self.width - width) / 2, self.y + (self.height - height) / 2, width, height)

    def mapped(self, affine: np.ndarray) -> Box:
        """The box in another image, given a 3x3 affine map. A slight rotation does not inflate it."""
        if affine is IDENTITY:
            return self
        (a, b, right), (c, d, down), _ = affine.tolist()
        x, y = self.x + self.width / 2, self.y + self.height / 2
        width, height = (
            math.hypot(a * self.width, b * self.height),
            math.hypot(c * self.width, d * self.height),
        )
        return Box(a * x + b * y + right - width / 2, c * x + d * y + down - height / 2, width, height)

    def limited(self, image_size: tuple[int, int]) -> Box:
        """The box about the same centre, no smaller than MIN_SIDE and no larger than the image."""
        width, height = image_size
        return self.resized(min(max(self.width, MIN_SIDE), width), min(max(self.height, MIN_SIDE), height))

    def share_inside(self, image_size: tuple[int, int]) -> float:
        """The share of the box's area that lies in an image of this width and height."""
        width = min(self.x + self.width, image_size[0]) - max(self.x, 0)
        height = min(self.y + self.height, image_size[1]) - max(self.y, 0)
        return max(width, 0) * max(height, 0) / (self.width * self.height)


def rotation(angle: float, about: complex) -> np.ndarray:
    """The 3x3 map that turns by this many radians about a point, clockwise as an image is shown."""
    if not angle:
        return IDENTITY
    cos, sin, x, y = math.cos(angle), math.sin(angle), about.real, about.imag
    return np.array([[cos, -sin, x - cos * x + sin * y], [sin, cos, y - sin * x - cos * y], [0, 0, 1]])


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One 3x3 map and then another."""
    return second if first is IDENTITY else first if second is IDENTITY else second @ first


def mapped_point(point: complex, affine: np.ndarray) -> complex:
    """A point in another image, given a 3x3 affine map."""
    if affine is IDENTITY:
        return point
    (a, b, right), (c, d, down), _ = affine.tolist()
    return complex(a * point.real + b * point.imag + right, c * point.real + d * point.imag + down)


def mapped_vector(vector: complex, affine: np.ndarray) -> complex:
    """A velocity or an offset, which the map's shift does not change."""
    return mapped_point(vector, affine) - mapped_point(0j, affine)


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Intersection over union of x, y, w, h boxes, broadcast over the leading axes."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    extent = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = extent.clip(0).prod(-1)
    return shared / np.maximum(a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared, 1e-12)

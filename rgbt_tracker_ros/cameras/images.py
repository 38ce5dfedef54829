"""What counts as an image, the limits on its size, and the small operations that every stage needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

Size = tuple[int, int]  # width, height

CAMERAS = ("visible", "thermal")
VISIBLE, THERMAL = 0, 1
MIN_IMAGE_SIDE, MAX_IMAGE_SIDE = 16, 8192
DENSE = 9  # source pixels for each one of a warp, up to which the warp reads most of them


def camera_index(name: str) -> int:
    if name not in CAMERAS:
        raise ValueError(f"camera must be visible or thermal, not {name!r}")
    return CAMERAS.index(name)


def check_size(width: int, height: int, name: str = "the image") -> None:
    if min(width, height) < MIN_IMAGE_SIDE or max(width, height) > MAX_IMAGE_SIDE:
        raise ValueError(
            f"{name} is {width}x{height}; each side must be {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE} pixels"
        )


def as_image(array: Any) -> np.ndarray:
    """The array as (height, width) or (height, width, 3 or 4), without a copy; or a ValueError."""
    if not isinstance(array, np.ndarray):
        raise ValueError(f"an image must be a NumPy array, not {type(array).__name__}")
    if array.dtype.kind not in "uif":
        raise ValueError(f"an image must hold integers or floats, not {array.dtype}")
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(f"an image's shape must be (height, width) or (height, width, 3), not {array.shape}")
    check_size(array.shape[1], array.shape[0])
    return np.asarray(array)


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def size_with_area(size: Size, area: float) -> Size:
    """The size of a thumbnail with the same shape and about this many pixels."""
    shrink = math.sqrt(size[0] * size[1] / area)
    return max(round(size[0] / shrink), MIN_IMAGE_SIDE), max(round(size[1] / shrink), MIN_IMAGE_SIDE)


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def in_colour(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def scaling(old: Sequence[float] | np.ndarray, new: Sequence[float] | np.ndarray) -> np.ndarray:
    """The 3x3 map between two sizes of one picture."""
    return np.diag([new[0] / old[0], new[1] / old[1], 1.0])


def warped(
    image: np.ndarray, into_image: np.ndarray, size: Size, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """A new image of this size, given the map from its coordinates into the old one's."""
    (a, b, x), (c, d, y), *_ = into_image.tolist()
    width, height = size
    if abs(a * d - b * c) < DENSE:
        # A copy streams a new image from memory several times as fast as the warp's scattered reads do.
        left, right = _span(x, a * width, b * height, image.shape[1])
        top, bottom = _span(y, c * width, d * height, image.shape[0])
        image, x, y = np.ascontiguousarray(image[top:bottom, left:right]), x - left, y - top
    # OpenCV puts pixel centres on whole numbers.
    affine = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    return cv2.warpAffine(
        image, affine, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def _span(corner: float, across: float, down: float, length: int) -> tuple[int, int]:
    """Along one axis of an image, the pixels that interpolation needs for a parallelogram; at least one."""
    middle, reach = corner + (across + down) / 2, (abs(across) + abs(down)) / 2 + 1
    first = min(max(math.floor(middle - reach), 0), length - 1)
    return first, min(max(math.ceil(middle + reach), first + 1), length)

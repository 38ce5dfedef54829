"""What counts as an image, and the limits on its size."""

from __future__ import annotations

from typing import Any

import numpy as np

CAMERAS = ("visible", "thermal")
VISIBLE, THERMAL = 0, 1
MIN_IMAGE_SIDE, MAX_IMAGE_SIDE = 16, 8192


def camera_index(name: str) -> int:
    if name not in CAMERAS:
        raise ValueError(f"camera must be visible or thermal, not {name!r}")
    return CAMERAS.index(name)


def check_size(width: int, height: int) -> None:
    if min(width, height) < MIN_IMAGE_SIDE or max(width, height) > MAX_IMAGE_SIDE:
        raise ValueError(
            f"the image is {width}x{height}; each side must be {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE} pixels"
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

"""Quick looks at a picture, most at a cost that does not grow with its size."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.geometry import MIN_SIDE, Box

SAMPLE = (64, 48)
WINDOW = 32
NOISE = {np.uint8: 4.0, np.uint16: 12.0, np.float32: 0.0}  # the deviation that a covered sensor may show
LARGEST_VALUE = 1e15  # its square still fits a float32


class Statistics(NamedTuple):
    """Of a sample's pixels, and of their absolute differences from an earlier one's."""

    low: float
    high: float
    deviation: float
    changed: float  # the share that differ at all
    mean_difference: float
    largest_difference: float


def usable(image: np.ndarray, one_channel: bool) -> np.ndarray:
    """In a type and layout that OpenCV reads in place, with every value finite."""
    if image.dtype.kind == "u" and image.dtype.itemsize <= 2:
        image = image if image.dtype.isnative else image.astype(np.uint16)
    else:
        with np.errstate(over="ignore"):
            image = image.astype(np.float32, copy=False)
        if not -LARGEST_VALUE < image.min() <= image.max() < LARGEST_VALUE:
            valid = np.abs(image) < LARGEST_VALUE
            known = image[valid]
            image = np.where(valid, image, np.median(known[:: known.size // 4096 + 1]) if known.size else 0)
            image = image.astype(np.float32, copy=False)
    # OpenCV drops alpha and reverses channels ten times as fast as NumPy.
    if image.shape[2:] == (4,):
        image = cv2.cvtColor(image, cv2.COLOR_BGRA2BGR)
    elif image.ndim == 3 and image.strides[2] < 0:
        image = cv2.cvtColor(image[..., ::-1], cv2.COLOR_RGB2BGR)
    row = image[0]
    if not (row.flags.c_contiguous and image.strides[0] >= row.nbytes and image.flags.aligned):
        image = image.copy()
    return grey(image) if one_channel else image


def sample_of(image: np.ndarray, heat: bool) -> np.ndarray:
    """A grid of pixels that stands for the whole picture, whatever its size."""
    rows = image[_sampled_rows(len(image))]  # whole rows stream from memory faster than scattered pixels
    sample = grey(cv2.resize(rows, SAMPLE, interpolation=cv2.INTER_NEAREST)).astype(np.float32)
    if not heat or image.dtype == np.uint8:
        return sample
    # One dead pixel at full scale would outweigh the whole scene.
    low, high, _, _ = cv2.minMaxLoc(cv2.medianBlur(sample, 3))
    return cv2.min(cv2.max(sample, 2 * low - high), 2 * high - low)


@lru_cache
def _sampled_rows(height: int) -> np.ndarray:
    return np.arange(SAMPLE[1]) * height // SAMPLE[1]


def statistics_of(sample: np.ndarray, earlier: np.ndarray | None = None) -> Statistics:
    return Statistics(*_statistics(sample, sample if earlier is None else earlier))


@compiled
def _statistics(sample: np.ndarray, earlier: np.ndarray) -> tuple[float, float, float, float, float, float]:
    now, before, count = sample.ravel(), earlier.ravel(), sample.size
    low, high, largest, changed = now[0], now[0], np.float32(0), 0
    for i in range(count):
        low, high, largest = min(low, now[i]), max(high, now[i]), max(largest, abs(now[i] - before[i]))
        changed += now[i] != before[i]
    total = squares = differences = 0.0
    for i in range(count):
        value = np.float64(now[i] - low)
        total, squares, differences = total + value, squares + value**2, differences + abs(now[i] - before[i])
    deviation = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
    return low, high, deviation, changed / count, differences / count, np.float64(largest)


def detail_of(image: np.ndarray) -> np.ndarray:
    """Every third pixel each way, so that the smallest target has at least one."""
    return cv2.resize(image, None, fx=1 / MIN_SIDE, fy=1 / MIN_SIDE, interpolation=cv2.INTER_NEAREST)


def window_of(image: np.ndarray, target: Box) -> np.ndarray:
    """Twice the target's width and height."""
    x, y, width, height = target
    affine = np.array([[2 * width / WINDOW, 0, x - width / 2], [0, 2 * height / WINDOW, y - height / 2]])
    flags, border = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, affine, (WINDOW, WINDOW), flags=flags, borderMode=border).astype(np.float32)


def is_blank(image: np.ndarray, deviation: float) -> bool:
    """Whether the picture is flat, or faint noise alone. A small target on a plain background is not."""
    if deviation > NOISE[image.dtype.type]:
        return False
    height, width = image.shape[:2]
    stride = min(4, math.ceil(math.sqrt(width * height) / 400))
    dense = cv2.resize(image, (width // stride, height // stride), interpolation=cv2.INTER_NEAREST)
    smooth = cv2.blur(grey(dense).astype(np.float32), (3, 3))
    low, high, _, _ = cv2.minMaxLoc(smooth)
    rounding = 0 if image.dtype == np.float32 else 1
    return (
        high - low <= 4 * deviation + rounding and cv2.meanStdDev(smooth)[1].item() <= 0.6 * deviation + 0.3
    )

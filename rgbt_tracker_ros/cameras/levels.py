"""Which pixel values become black and white."""

from __future__ import annotations

import math

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.pixels import Statistics, statistics_of

WHITES = (1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0)  # 0 to 1, and 8, 10, 12, 14 and 16 bits
SETTLING_TIME = 0.5  # seconds
MARGIN = 0.25  # of the occupied range, on each side
REACH = 3.0  # how many times the target's own contrast its surroundings may add to the range
LEAST_COUNTS = 48  # a narrower range of integers would be mostly rounding noise


def visible_white(sample: np.ndarray, dtype: np.dtype) -> float:
    """The full scale of the bit depth that the values seem to have."""
    if dtype == np.uint8:
        return 255.0
    (top,) = _quantiles(sample, (0.995,))
    return next((white for white in WHITES[dtype != np.float32 :] if top <= 1.5 * white), top)


class ThermalLevels:
    """The range around the target, so that nothing hot elsewhere takes its contrast away."""

    def __init__(self, sample: np.ndarray, window: np.ndarray, dtype: np.dtype) -> None:
        """`sample` covers the scene. `window` covers twice the target's width and height."""
        self._count = float(dtype != np.float32)
        self._scene = sample
        # The gain of the jumps so far: after one that squeezes the counts, the target must look as before.
        self._gain = 1.0
        self._low, self._high = self._occupied(window)

    @property
    def levels(self) -> tuple[float, float]:
        return widened(self._low, self._high, self._count * min(max(self._gain, 0.25), 1.0))

    @property
    def span(self) -> float:
        low, high = self.levels
        return high - low

    def follow_scene(self, sample: np.ndarray) -> None:
        """Move at once with a jump in offset or gain, as from a shutter or a driver's own stretching."""
        earlier, self._scene = self._scene, sample
        noticeable = max(0.04 * self.span, 2 * self._count)
        if statistics_of(sample, earlier).mean_difference < noticeable:
            return
        before, now = _bands(earlier), _bands(sample)
        jump = np.abs(now - before).max()
        if jump < noticeable:
            return
        spreads = before[-1] - before[0], now[-1] - now[0]
        gain = float(spreads[1] / spreads[0]) if min(spreads) > self._count else 1.0
        offset = float(now.mean() - gain * before.mean())
        # Something that enters the scene moves only some of the bands.
        misfit = np.abs(gain * before + offset - now).max()
        if misfit >= 0.1 * jump or misfit > 0.1 * spreads[1] + self._count * max(gain, 1) / 2:
            return
        # Another scene may have bands that fit, but then its pixels do not.
        if np.median(np.abs(gain * earlier + offset - sample)) < 0.25 * jump:
            self._low, self._high = gain * self._low + offset, gain * self._high + offset
            self._gain *= gain

    def follow_target(self, window: np.ndarray, elapsed: float) -> None:
        low, high = self._occupied(window)
        share, span = 1 - math.exp(-elapsed / SETTLING_TIME), self.span
        self._low += share * min(max(low - self._low, -span), span)
        self._high += share * min(max(high - self._high, -span), span)

    def _occupied(self, window: np.ndarray) -> tuple[float, float]:
        window, quarter = cv2.medianBlur(window, 3), len(window) // 4
        low, middle, high = _quantiles(window, (0.01, 0.5, 0.99))
        cool, warm = _quantiles(window[quarter:-quarter, quarter:-quarter], (0.05, 0.95))
        reach = REACH * (max(warm, middle) - min(cool, middle))
        low, high = max(low, cool - reach), min(high, warm + reach)
        return low - MARGIN * (high - low), high + MARGIN * (high - low)


def whole_range(statistics: Statistics, dtype: np.dtype) -> tuple[float, float]:
    """The levels that suit all of a picture."""
    return widened(statistics.low, statistics.high, dtype != np.float32)


def scene_span(sample: np.ndarray, dtype: np.dtype) -> float:
    """The range that most of a picture lies in, whatever hot thing is in a corner of it."""
    low, high = _quantiles(sample, (0.05, 0.95))
    low, high = widened(low, high, dtype != np.float32)
    return (1 + 2 * MARGIN) * (high - low)


def widened(low: float, high: float, count: float) -> tuple[float, float]:
    """A range wide enough to stretch. `count` is the step between values: 1 for integers, 0 for floats."""
    least = max(LEAST_COUNTS * count, 1e-4 * abs(high), 1e-12)
    extra = max(0.0, least - (high - low)) / 2
    return low - extra, high + extra


def _quantiles(values: np.ndarray, shares: tuple[float, ...]) -> list[float]:
    """Several times quicker than numpy.quantile on so few values."""
    ordered = np.sort(values, axis=None)
    return [float(ordered[int(share * len(ordered))]) for share in shares]


def _bands(sample: np.ndarray) -> np.ndarray:
    """The means of the middle six eighths of the values; unlike quantiles, they resolve less than a count."""
    return np.sort(sample[::2, ::2], axis=None).reshape(8, -1)[1:-1].mean(1, dtype=float)

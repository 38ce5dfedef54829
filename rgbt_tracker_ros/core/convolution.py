"""The small networks' convolution, for NumPy. `training/descent.py` has the same for torch."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.matrices import gathered_product


@compiled
def convolve(
    maps: np.ndarray, kernel: np.ndarray, bias: np.ndarray, stride: int, dilation: int
) -> np.ndarray:
    """A padded 3x3 or 1x1 convolution and a ReLU, on square (batch, rows, columns, channels) maps.

    The kernel has a row for each tap and input channel, and a column for each output channel.
    """
    count, size, _, channels = maps.shape
    reach = int(len(kernel) > channels)
    margin = reach * dilation
    side, wide = size // stride, size + 2 * margin
    cells = _grid(side, stride, wide, channels, 1)
    taps = _grid(1 + 2 * reach, dilation, wide, channels, channels)
    padded = np.zeros((wide, wide * channels), np.float32)
    out = np.empty((count, side * side, len(bias)), np.float32)
    for index, lines in enumerate(maps.reshape(count, size, -1)):
        for row in range(size):
            line, inner = lines[row], padded[row + margin, margin * channels :]
            for i in range(len(line)):
                inner[i] = line[i]
        gathered_product(padded.ravel(), cells, taps, kernel, out[index])
    added = np.empty(side * len(bias), np.float32)  # for a whole row, as short loops do not vectorise
    for i in range(len(added)):
        added[i] = bias[i] if i < len(bias) else added[i - len(bias)]
    for line in out.reshape(count * side, -1):
        for i in range(len(line)):
            line[i] = max(line[i] + added[i], np.float32(0))
    return out.reshape(count, side, side, -1)


@compiled
def _grid(side: int, step: int, wide: int, channels: int, taken: int) -> np.ndarray:
    """Where the first `taken` channels of a square grid of pixels lie in a flat image."""
    places = np.empty((side, side, taken), np.intp)
    for row in range(side):
        for column in range(side):
            for channel in range(taken):
                places[row, column, channel] = step * (row * wide + column) * channels + channel
    return places.ravel()

"""Oriented gradients pooled over 4x4 cells and contrast-normalised: BIT's S1 and C1 for one odd kernel."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled

CELL = 4  # pixels
CHANNELS = 12  # 8 directions ("odd"), then 4 orientations ("even")

_TAN_22_5 = np.float32(np.tan(np.pi / 8))
_EPSILON = np.float32(1e-4 / 1024)
_CLIP = np.float32(0.2)


def gradient_cells(grey: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """A (12, height // 4, width // 4) map of an 8-bit image. `taps` are g(1), g(2), ... of the kernel."""
    return _normalise(_pool(grey, taps))


@compiled
def _pool(grey: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Gradient magnitude in each of 8 directions, shared bilinearly among the nearest cells."""
    height, width = grey.shape
    rows, columns, reach = height // CELL, width // CELL, len(taps)
    used = columns * CELL
    padded = np.empty((height, width + 2 * reach), np.float32)
    for y in range(height):
        source, inner = grey[y], padded[y, reach:]
        for x in range(width):
            inner[x] = source[x]
        for x in range(reach):
            padded[y, x], inner[width + x] = source[0], source[width - 1]

    cells = np.empty((8, rows, columns), np.float32)
    dx, dy = np.empty(used, np.float32), np.empty(used, np.float32)
    magnitude, direction = np.empty(used, np.float32), np.empty(used, np.int32)
    # The two rows of cells that a row of pixels feeds, not yet pooled sideways; two pixels of margin.
    upper, lower = np.zeros((8, used + CELL), np.float32), np.zeros((8, used + CELL), np.float32)
    for row in range(-1, rows):
        for y in range(max(row * CELL + 2, 0), min(row * CELL + 6, rows * CELL)):
            dx[:], dy[:] = 0, 0
            for t in range(1, reach + 1):
                tap = taps[t - 1]
                left, right = padded[y, reach - t :], padded[y, reach + t :]
                above, below = padded[max(y - t, 0), reach:], padded[min(y + t, height - 1), reach:]
                for x in range(used):
                    dx[x] += tap * (right[x] - left[x])
                    dy[x] += tap * (below[x] - above[x])
            for x in range(used):
                across, down = dx[x], dy[x]
                magnitude[x] = np.sqrt(across * across + down * down)
                level, upright = abs(down) <= _TAN_22_5 * abs(across), abs(across) < _TAN_22_5 * abs(down)
                diagonal = 1 if across > 0 else 3
                angle = 2 if upright else (2 * diagonal - 2 if level else diagonal)
                direction[x] = (8 - angle) & 7 if down < 0 else angle
            share = np.float32((y - row * CELL - 1.5) / CELL)
            rest = np.float32(1) - share
            for x in range(used):
                place = np.uint32(direction[x]), np.uint32(x + 2)
                upper[place] += rest * magnitude[x]
                lower[place] += share * magnitude[x]
        if row >= 0:
            # Cells on the border receive 7/8 of the weight of the others.
            gain = np.float32((8 / 7 if row == 0 or row == rows - 1 else 1) / 128)
            for channel in range(8):
                line, pooled = upper[channel], cells[channel, row]
                for column in range(columns):
                    x = column * CELL
                    pooled[column] = gain * (
                        (line[x] + line[x + 7])
                        + np.float32(3) * (line[x + 1] + line[x + 6])
                        + np.float32(5) * (line[x + 2] + line[x + 5])
                        + np.float32(7) * (line[x + 3] + line[x + 4])
                    )
                pooled[0] *= np.float32(8 / 7)
                pooled[columns - 1] *= np.float32(8 / 7)
        upper, lower = lower, upper
        lower[:] = 0
    return cells


@compiled
def _normalise(odd: np.ndarray) -> np.ndarray:
    """Felzenszwalb's normalisation: divide by the energy of each 2x2 block around a cell, clip, and sum."""
    _, rows, columns = odd.shape
    area = rows * columns
    cells = np.empty((CHANNELS, area), np.float32)
    directions, energy = odd.reshape(8, area), np.zeros(area, np.float32)
    for channel in range(4):
        one, opposite = directions[channel], directions[channel + 4]
        for i in range(area):
            cells[channel, i], cells[channel + 4, i] = one[i], opposite[i]
        even = cells[8 + channel]
        for i in range(area):
            even[i] = one[i] + opposite[i]
            energy[i] += even[i] * even[i]

    blocks = np.empty((rows + 1, columns + 1), np.float32)
    for row in range(rows + 1):
        top = min(max(row - 1, 0), rows - 2) * columns
        first, second, inner = energy[top:], energy[top + columns :], blocks[row, 1:]
        for i in range(columns - 1):
            inner[i] = np.float32(1) / np.sqrt(first[i] + first[i + 1] + second[i] + second[i + 1] + _EPSILON)
        blocks[row, 0], blocks[row, columns] = inner[0], inner[columns - 2]
    norms = np.empty((4, rows, columns), np.float32)
    for corner in range(4):
        for row in range(rows):
            source = blocks[row + corner // 2, corner % 2 :]
            for i in range(columns):
                norms[corner, row, i] = source[i]

    around = norms.reshape(4, area)
    for channel in range(CHANNELS):
        values = cells[channel]
        for i in range(area):
            total = np.float32(0)
            for corner in range(4):
                total += min(values[i] * around[corner, i], _CLIP)
            values[i] = np.float32(0.5) * total
    return cells.reshape(CHANNELS, rows, columns)

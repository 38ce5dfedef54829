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
    rows, columns, reach = grey.shape[0] // CELL, grey.shape[1] // CELL, len(taps)
    padded, wide, used = _padded(grey, reach).ravel(), grey.shape[1] + 2 * reach, columns * CELL
    magnitudes, directions = np.empty(CELL * wide, np.float32), np.empty(CELL * wide, np.uint32)
    # The two rows of cells that a strip of pixels feeds, not yet pooled sideways. They are laid out by
    # x % CELL, direction and x // CELL, with two pixels of margin, so that the pooling vectorises.
    plane = 8 * (columns + 1)
    upper, lower = np.zeros(CELL * plane + 1, np.float32), np.zeros(CELL * plane + 1, np.float32)
    places, pooled = np.empty(used, np.uint32), np.empty(plane, np.float32)
    for x in range(used):
        places[x] = (x + 2) % CELL * plane + (x + 2) // CELL
    cells = np.empty((8, rows, columns), np.float32)
    for row in range(-1, rows):
        top, bottom = max(row * CELL + 2, 0), min(row * CELL + 6, rows * CELL)
        count = (bottom - top - 1) * wide + used
        _gradients(padded, (top + reach) * wide + reach, wide, taps, magnitudes[:count], directions)
        for y in range(top, bottom):
            magnitude, direction = magnitudes[(y - top) * wide :], directions[(y - top) * wide :]
            share = np.float32((y - row * CELL - 1.5) / CELL)
            for x in range(used):
                place, value = places[x] + direction[x] * np.uint32(columns + 1), magnitude[x]
                upper[place] += (np.float32(1) - share) * value
                lower[place] += share * value
        if row >= 0:
            # Cells on the border receive 7/8 of the weight of the others.
            gain = np.float32((8 / 7 if row == 0 or row == rows - 1 else 1) / 128)
            first, second, third, fourth = upper, upper[plane:], upper[2 * plane :], upper[3 * plane :]
            for i in range(plane):
                pooled[i] = gain * (
                    (first[i] + fourth[i + 1])
                    + np.float32(3) * (second[i] + third[i + 1])
                    + np.float32(5) * (third[i] + second[i + 1])
                    + np.float32(7) * (fourth[i] + first[i + 1])
                )
            for channel in range(8):
                source, line = pooled[channel * (columns + 1) :], cells[channel, row]
                for column in range(columns):
                    line[column] = source[column]
                line[0] *= np.float32(8 / 7)
                line[columns - 1] *= np.float32(8 / 7)
        upper, lower = lower, upper
        lower[:] = 0
    return cells


@compiled
def _padded(grey: np.ndarray, margin: int) -> np.ndarray:
    """As float32, with the border replicated."""
    height, width = grey.shape
    padded = np.empty((height + 2 * margin, width + 2 * margin), np.float32)
    for y in range(len(padded)):
        source, inner = grey[min(max(y - margin, 0), height - 1)], padded[y, margin:]
        for x in range(width):
            inner[x] = source[x]
        for x in range(margin):
            padded[y, x], inner[width + x] = source[0], source[width - 1]
    return padded


@compiled
def _gradients(
    image: np.ndarray, first: int, wide: int, taps: np.ndarray, magnitudes: np.ndarray, directions: np.ndarray
) -> None:
    """Fill in the magnitudes and the directions, 0 to 7, of a flat image's pixels from the `first` on."""
    count = len(magnitudes)
    dx, dy = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for t in range(1, len(taps) + 1):
        tap, left, right = taps[t - 1], image[first - t :], image[first + t :]
        above, below = image[first - t * wide :], image[first + t * wide :]
        for i in range(count):
            dx[i] += tap * (right[i] - left[i])
            dy[i] += tap * (below[i] - above[i])
    for i in range(count):
        across, down = dx[i], dy[i]
        magnitudes[i] = np.sqrt(across * across + down * down)
        level, upright = abs(down) <= _TAN_22_5 * abs(across), abs(across) < _TAN_22_5 * abs(down)
        diagonal = 1 if across > 0 else 3
        angle = 2 if upright else (2 * diagonal - 2 if level else diagonal)
        directions[i] = (8 - angle) & 7 if down < 0 else angle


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

"""Peaks of a response map."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled


@compiled
def peaks(surface: np.ndarray, count: int, width: float, height: float) -> np.ndarray:
    """The x, y and value of the highest peaks, best first, at least half this width or height apart."""
    rows, columns = surface.shape
    found = np.empty((count, 3))
    left = surface.copy()
    for rank in range(count):
        row, column, best = rows // 2, columns // 2, np.float32(0)
        for r in range(1, rows - 1):
            for c in range(1, columns - 1):
                if left[r, c] > best and left[r, c] >= surface[r - 1 : r + 2, c - 1 : c + 2].max():
                    row, column, best = r, c, left[r, c]
        found[rank] = *_refine(surface, column, row), np.float64(best)
        down, across = round(height / 2), round(width / 2)
        left[max(row - down, 0) : row + down + 1, max(column - across, 0) : column + across + 1] = 0
    return found


@compiled
def top_near(surface: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """The x, y and value of the highest point within about a cell of x, y."""
    row, column = min(max(round(y), 2), surface.shape[0] - 3), min(max(round(x), 2), surface.shape[1] - 3)
    down, across = divmod(int(surface[row - 1 : row + 2, column - 1 : column + 2].argmax()), 3)
    row, column = row + down - 1, column + across - 1
    return *_refine(surface, column, row), np.float64(surface[row, column])


@compiled
def _refine(surface: np.ndarray, column: int, row: int) -> tuple[float, float]:
    """The x, y of the top of a parabola through an inner cell and its neighbours, at most a cell away."""
    middle = surface[row, column]
    x = _vertex(surface[row, column - 1], middle, surface[row, column + 1])
    return column + x, row + _vertex(surface[row - 1, column], middle, surface[row + 1, column])


@compiled
def _vertex(before: float, middle: float, after: float) -> float:
    return min(max((after - before) / (2 * max(2 * middle - before - after, 1e-9)), -1.0), 1.0)

"""Peaks of a response map."""

from __future__ import annotations

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def local_maxima(surface: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x, y and height of each inner cell that no neighbour exceeds; the centre's if there is none."""
    places = [(surface.shape[1] // 2, surface.shape[0] // 2)][:0]
    for row in range(1, surface.shape[0] - 1):
        for column in range(1, surface.shape[1] - 1):
            value = surface[row, column]
            if value > 0 and value >= surface[row, column - 1] and value >= surface[row, column + 1] and value >= surface[row - 1 : row + 2, column - 1 : column + 2].max():
                places.append((column, row))
    if not places:
        places.append((surface.shape[1] // 2, surface.shape[0] // 2))
    return np.array(places), np.array([surface[row, column] for column, row in places])


@njit(cache=True, nogil=True)
def refine(surface: np.ndarray, row: int, column: int) -> np.ndarray:
    """The x, y of the top of a parabola through a cell and its neighbours, at most a cell away."""
    rows, columns = surface.shape
    middle, top = surface[row, column], np.array([float(column), float(row)])
    for axis in range(2):
        before = surface[row - axis, column - 1 + axis]
        after = surface[(row + axis) % rows, (column + 1 - axis) % columns]
        top[axis] += min(max((after - before) / (2 * max(2 * middle - before - after, 1e-9)), -1.0), 1.0)
    return top

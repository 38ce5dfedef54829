"""Colour names: for each of 32 x 32 x 32 colours, the probability of 11 basic colour terms."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.core.compiled import compiled

# Typical sRGB shades of each term, in the column order of van de Weijer's table.
_SHADES = {
    "black": [(0, 0, 0), (28, 28, 30)],
    "blue": [(0, 0, 255), (30, 90, 200), (120, 180, 235), (20, 35, 100), (0, 200, 230), (80, 110, 150)],
    "brown": [(120, 70, 25), (75, 50, 30), (160, 125, 85)],
    "grey": [(80, 80, 80), (128, 128, 128), (175, 175, 175)],
    "green": [(0, 255, 0), (30, 140, 40), (25, 70, 30), (150, 205, 120), (105, 125, 55), (40, 170, 130)],
    "orange": [(255, 135, 0), (225, 105, 35), (245, 170, 95)],
    "pink": [(255, 160, 195), (245, 60, 160), (220, 160, 155)],
    "purple": [(125, 30, 160), (70, 30, 90), (170, 125, 205), (190, 30, 240)],
    "red": [(255, 0, 0), (185, 30, 40), (115, 15, 25)],
    "white": [(255, 255, 255), (225, 225, 225)],
    "yellow": [(255, 255, 0), (225, 200, 50), (245, 235, 145)],
}
_SOFTNESS = 16.0  # CIELAB units over which one term gives way to the next
NAMES = len(_SHADES)


def colour_table(path: str = "") -> np.ndarray:
    """The (32768, 11) table of a w2c.mat file, or the project's own. Row R//8 + 32 G//8 + 1024 B//8."""
    return _read_table(Path(path).expanduser()) if path else _generate_table()


@compiled
def colour_names(image: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The table's columns for each pixel of an 8-bit BGR image, channels first."""
    rows, columns, _ = image.shape
    names = np.empty((table.shape[1], rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            colour = image[y, x, 2] // 8 + image[y, x, 1] // 8 * 32 + image[y, x, 0] // 8 * 1024
            for name in range(len(names)):
                names[name, y, x] = table[colour, name]
    return names


def principal_names(table: np.ndarray, count: int) -> np.ndarray:
    """The table's principal components. Muted colours weigh most, as they do in real scenes."""
    weights = np.exp(-np.indices((32, 32, 32)).reshape(3, -1).std(0) / 2.5)
    _, axes = np.linalg.eigh(np.cov(table.T, aweights=weights))
    return np.ascontiguousarray(table @ axes[:, ::-1][:, :count], np.float32)


@cache
def _generate_table() -> np.ndarray:
    def to_lab(rgb: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(rgb.astype(np.float32)[None] / 255, cv2.COLOR_RGB2Lab)[0]

    colours = to_lab(np.indices((32, 32, 32)).reshape(3, -1)[::-1].T * 8 + 3.5).T.copy()
    distances = np.array(
        [((colours - to_lab(np.array(s))[..., None]) ** 2).sum(1).min(0) for s in _SHADES.values()]
    )
    likelihood = np.exp((distances.min(0) - distances) / (2 * _SOFTNESS**2)).clip(1e-6)
    return np.ascontiguousarray((likelihood / likelihood.sum(0)).T, np.float32)


def _read_table(path: Path) -> np.ndarray:
    from scipy.io import loadmat

    remedy = "give van de Weijer's w2c.mat, or leave colour_table empty for the built-in table"
    try:
        table = np.asarray(loadmat(str(path), appendmat=False, variable_names=["w2c"])["w2c"], np.float32)
    except KeyError:
        raise ValueError(f"colour_table {path} has no variable w2c; {remedy}") from None
    except Exception as error:  # SciPy raises half a dozen kinds on a damaged file
        raise ValueError(f"colour_table {path} cannot be read ({error}); {remedy}") from error
    # The authors' copy repeats the 11 names and a zero column five times.
    if table.shape not in {(32768, NAMES), (32768, 60)} or not np.isfinite(table).all():
        raise ValueError(f"colour_table {path} is not 32768 x 11 finite numbers but {table.shape}; {remedy}")
    return np.ascontiguousarray(table[:, :NAMES])

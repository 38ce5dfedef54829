"""How much the target has grown and stretched: DSST's one-dimensional filter, once for each."""

from __future__ import annotations

import math
from collections.abc import Callable

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.core.compiled import compiled

Describe = Callable[[np.ndarray], np.ndarray]  # from a grey image to (channels, rows, columns) of cells
Steps = tuple[float, float]  # of scale and of aspect

CELL = 4  # pixels
NO_CHANGE = 0.0, 0.0
SAMPLE_AREA = 500  # pixels
STEP = 0.1  # of log size between samples; finer steps span too little for the filter to see a change
RATE = 0.025
_RIDGE = 0.01
_AXES = np.array([(1.0, 1.0), (1.0, -1.0)])  # how a step of scale, and of aspect, moves log width and height
_STEPS = np.arange(-4, 5)
_FINE_STEPS = np.linspace(-3, 3, 121)

_FREQUENCIES = 2 * np.pi * np.fft.rfftfreq(len(_STEPS))
_WAVES = np.exp(-1j * np.outer(_FREQUENCIES, _STEPS))
_DFT = (np.stack([_WAVES.real, _WAVES.imag]) * np.hanning(len(_STEPS) + 2)[1:-1]).astype(np.float32)
_LABEL = (_WAVES @ np.exp(-(_STEPS**2) / 2)).real * np.where(_FREQUENCIES == 0, 1, 2) / len(_STEPS)
_INVERSE_DFT = _LABEL[:, None] * np.exp(1j * np.outer(_FREQUENCIES, _FINE_STEPS))


def best_steps(response: np.ndarray) -> Steps:
    scale, aspect = _FINE_STEPS[response.argmax(1)].tolist()
    return scale, aspect


def growth(scale: float, aspect: float) -> tuple[float, float]:
    """The factors on width and height."""
    return math.exp(STEP * (scale + aspect)), math.exp(STEP * (scale - aspect))


def steps_of(wider: float, taller: float) -> Steps:
    """The inverse of `growth`."""
    return math.log(wider * taller) / (2 * STEP), math.log(wider / taller) / (2 * STEP)


class ScaleFilter:
    def __init__(self, patch: np.ndarray, target_size: np.ndarray, describe: Describe) -> None:
        self._describe = describe
        cells = np.maximum(
            np.round(target_size * np.sqrt(SAMPLE_AREA / target_size.prod()) / CELL), 3
        ).astype(int)
        sizes = target_size * np.exp(STEP * _STEPS[:, None] * _AXES[:, None]).reshape(-1, 2)
        across, down = ((np.arange(n * CELL) + 0.5) / (n * CELL) - 0.5 for n in cells)
        # The samples lie side by side in one image, so that one call resamples and describes them all.
        grid = np.broadcast_arrays(sizes[:, 0, None] * across, down[:, None, None] * sizes[:, 1, None])
        self._x, self._y = (np.float32(m + len(patch) / 2 - 0.5).reshape(len(down), -1) for m in grid)
        first = self.sample(patch, 0.0, 0.0)
        self._template = np.zeros_like(first)
        self._power = np.zeros((len(_AXES), len(_FREQUENCIES)))
        _learn(self._template, self._power, first, NO_CHANGE, 1.0)

    def sample(self, patch: np.ndarray, x: float, y: float) -> np.ndarray:
        """The features, at every size, of a target x, y pixels from the patch's centre."""
        strip = cv2.remap(grey(patch), self._x + x, self._y + y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return _transform(self._describe(strip))

    def respond(self, sample: np.ndarray) -> np.ndarray:
        """Scores for each change of scale and of aspect."""
        return _respond(sample, self._template, self._power)

    def learn(self, sample: np.ndarray, steps: Steps, weight: float) -> None:
        """Learn a sample in which the target was these steps off its size."""
        _learn(self._template, self._power, sample, steps, RATE * weight)


@compiled
def _transform(cells: np.ndarray) -> np.ndarray:
    """The DFT along each axis's samples: (axes, real and imaginary, frequencies, features)."""
    lines = cells.reshape(-1, cells.shape[2])
    columns = cells.shape[2] // (len(_AXES) * len(_STEPS))
    samples = np.empty((len(_AXES) * len(_STEPS), len(lines) * columns), np.float32)
    for sample in range(len(samples)):
        for column in range(columns):
            source, out = lines[:, sample * columns + column], samples[sample, column * len(lines) :]
            for i in range(len(lines)):
                out[i] = source[i]
    spectra = np.empty((len(_AXES), 2, len(_FREQUENCIES), samples.shape[1]), np.float32)
    for axis in range(len(_AXES)):
        for part in range(2):
            np.dot(_DFT[part], samples[axis * len(_STEPS) : (axis + 1) * len(_STEPS)], spectra[axis, part])
    return spectra


@compiled
def _respond(sample: np.ndarray, template: np.ndarray, power: np.ndarray) -> np.ndarray:
    response = np.zeros((len(_AXES), len(_FINE_STEPS)))
    for axis, frequency in np.ndindex(power.shape):
        a, b = sample[axis, 0, frequency], sample[axis, 1, frequency]
        c, d = template[axis, 0, frequency], template[axis, 1, frequency]
        match = complex(np.dot(a, c) + np.dot(b, d), np.dot(b, c) - np.dot(a, d)) / (
            power[axis, frequency] + _RIDGE
        )
        for i in range(len(_FINE_STEPS)):
            response[axis, i] += (match * _INVERSE_DFT[frequency, i]).real
    return response


@compiled
def _learn(template: np.ndarray, power: np.ndarray, sample: np.ndarray, steps: Steps, rate: float) -> None:
    for axis, frequency in np.ndindex(power.shape):
        a, b = sample[axis, 0, frequency], sample[axis, 1, frequency]
        c, d = template[axis, 0, frequency], template[axis, 1, frequency]
        angle = (
            _FREQUENCIES[frequency] * steps[axis]
        )  # a shift of phase stands in for sampling again at the new size
        cos, sin, keep = (
            np.float32(rate * np.cos(angle)),
            np.float32(rate * np.sin(angle)),
            np.float32(1 - rate),
        )
        for i in range(len(a)):
            c[i] = keep * c[i] + cos * a[i] - sin * b[i]
            d[i] = keep * d[i] + sin * a[i] + cos * b[i]
        power[axis, frequency] += rate * (np.dot(a, a) + np.dot(b, b) - power[axis, frequency])

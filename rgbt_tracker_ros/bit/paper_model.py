"""BIT's published S2 and C2 layers, learned in the Fourier domain."""

from __future__ import annotations

import numpy as np
from scipy import fft

from rgbt_tracker_ros.bit.colour import NAMES
from rgbt_tracker_ros.bit.gradients import CHANNELS

_RATE = 0.02
_RIDGE = 1e-4
_SCALES = 5


class PaperModel:
    """One camera's prototype (S2) and weights (C2).

    The paper has 5 scales x 12 complex channels: texture in the real part, colour in the imaginary one.
    Texture is negligible at the last three scales, which leaves three equal copies of the colour maps.
    """

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._prototype: np.ndarray | float = 0.0
        self._weights: np.ndarray | float = 0.0
        self._rate = 1.0

    def learn(self, features: np.ndarray) -> None:
        sample = _spectra(features)
        if self._kind == "discriminative":
            weights = sample.conj() / (abs(sample) ** 2 + _RIDGE * sample[0].size)
        else:
            weights = 1 / (_s2(sample, sample).real + _RIDGE)
        self._prototype = self._prototype + self._rate * (sample - self._prototype)
        self._weights = self._weights + self._rate * (weights - self._weights)
        self._rate = _RATE

    def respond(self, features: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A map that peaks where the label does if the target has not moved."""
        sample = _spectra(features)
        if self._kind == "generative":
            home = np.unravel_index(label.argmax(), label.shape)
            return np.roll(fft.ifft2(_s2(sample, self._prototype)).real, home, (0, 1))
        if self._kind == "discriminative":
            c2 = np.tensordot(_COPIES, self._weights * sample, 1) / _COPIES.sum()
        else:
            c2 = self._weights * _s2(sample, self._prototype)
        return fft.ifft2(fft.fft2(label) * c2).real


_COPIES = np.repeat(np.array([1, 1, _SCALES - 2], np.float32), CHANNELS)


def _spectra(features: np.ndarray) -> np.ndarray:
    _, rows, columns = features.shape
    channels = np.zeros((3, CHANNELS, rows, columns), np.complex64)
    channels.real[:2] = features[: 2 * CHANNELS].reshape(2, CHANNELS, rows, columns)
    if len(features) > 2 * CHANNELS:
        channels.imag[:, :NAMES] = features[2 * CHANNELS :]
    channels *= np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)
    return fft.fft2(channels.reshape(-1, rows, columns))


def _s2(sample: np.ndarray, prototype: np.ndarray | float) -> np.ndarray:
    return np.tensordot(_COPIES, sample * np.conj(prototype), 1) / (_COPIES.sum() * sample[0].size)

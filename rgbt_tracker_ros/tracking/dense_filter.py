"""A correlation filter no larger than the target, fitted to a memory of its recent looks.

In BIT's terms the remembered views are S2's prototypes, and the filter is C2: it minimises
    sum_k weight_k |prototype_k * filter - label|^2 + |penalty . filter|^2
by conjugate gradients, a few steps at a time. As the filter is small and the window large, every other
place in the window is a true negative example.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from scipy import fft

PROTOTYPES = 12
LEARNING_RATE = 0.02
MERGE = 5
FIRST_SHARE = 0.1
SUPPORT = 1.0
SIGMA = 0.08
PENALTY = 0.01
EDGE = 10.0
STEPS = 2
TAPER = 1.0
PRE = 0.1


class DenseFilter:
    def __init__(self, features: np.ndarray, target_cells: np.ndarray, steps: int = 20) -> None:
        """Learn the target of this width and height at the centre of a (channels, side, side) map."""
        channels, side, _ = features.shape
        self._side = side
        taper = np.hanning(side + 2)[1:-1] ** TAPER
        self._taper = np.outer(taper, taper).astype(np.float32)
        self._down, self._across = fft.fftfreq(side), fft.rfftfreq(side)
        twice = np.where((self._across == 0) | (self._across == 0.5), 1, 2)

        # Between the filter's few taps and its spectrum, a DFT is two small matrix products.
        reach = np.maximum(np.round(target_cells * SUPPORT / 2), 1).astype(int)
        columns, rows = (np.arange(-r, r + 1) for r in reach)
        self._rows = np.exp(-2j * np.pi * np.outer(self._down, rows)).astype(np.complex64)
        self._rows_back = self._rows.conj().T.copy()
        waves = np.exp(-2j * np.pi * np.outer(columns, self._across)).astype(np.complex64)
        self._columns = waves.view(np.float32)
        self._columns_back = (waves * (twice / side**2).astype(np.float32)).view(np.float32).T.copy()

        radius2 = (2 * columns / target_cells[0]) ** 2 + (2 * rows[:, None] / target_cells[1]) ** 2
        self._penalty = (PENALTY * (1 + EDGE * radius2**2) * target_cells.prod()).astype(np.float32)
        sigma = SIGMA * np.sqrt(target_cells.prod())
        offsets = self._down * side
        label = np.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * sigma**2))
        self._label = fft.rfft2(label).real.astype(np.float32).ravel()

        self._gain = np.float32(1)
        self._gain = np.float32(1 / max(np.sqrt(features.var((1, 2)).sum()), 1e-3))
        self._prototypes = np.zeros((PROTOTYPES, channels, 2, self._label.size), np.float32)
        self._weights = np.zeros(PROTOTYPES, np.float32)
        self._taps = np.zeros((channels, len(rows), len(columns)), np.float32)
        self._seen = 0
        self.respond(features, False)
        self._power = np.zeros((channels, side, len(self._across)), np.float32)
        self.remember(np.zeros(2))
        self.fit(steps)

    def respond(self, features: np.ndarray, answer=True) -> np.ndarray:
        """The target's score at each shift from the centre of the map; zero shift is at side // 2."""
        self._sample = fft.rfft2(_prepare(features, self._taper * self._gain))
        if not answer:
            return
        spectrum = _correlate(self._sample, self._spectrum) * self._phase(np.full(2, -0.5))
        return fft.irfft2(spectrum, (self._side, self._side))

    def remember(self, shift: np.ndarray, rate: float = 1.0) -> None:
        """Keep the map last responded to, whose target lay this many cells from its centre."""
        slot = 0 if self._seen == 0 else self._slot
        if self._seen and (self._seen - 1) % MERGE == 0:
            slot = 1 + self._weights[1:].argmin()
            self._weights[slot] = 0
        self._slot = slot
        self._seen += 1
        rate = max(LEARNING_RATE * rate, 1 / self._seen if self._seen == 1 else 0)
        self._weights *= 1 - rate
        self._weights[slot] += rate
        phase = self._phase(shift + (self._side - 1) / 2)
        _blend(self._prototypes[slot], self._power, self._sample, phase, rate / self._weights[slot], rate)
        self._weights[0] = max(self._weights[0], FIRST_SHARE * self._weights.sum())
        self._weights /= self._weights.sum()

    def fit(self, steps: int) -> None:
        """Move the filter towards the best one for the prototypes."""
        # Dividing by the prototypes' power is BIT's closed-form C2; here it preconditions the descent.
        whiten = 1 / (self._power.mean(0) + PRE * self._power.mean() + 1e-6)
        residual = -self._gradient(self._taps, self._label)
        direction, before = 0, np.inf
        for _ in range(steps):
            whitened = self._to_taps(self._to_spectrum(residual) * whiten)
            size = np.vdot(residual, whitened)
            if size < 1e-12:
                break
            direction, before = whitened + direction * np.float32(size / before), size
            change = self._gradient(direction, np.zeros_like(self._label))
            length = size / np.vdot(direction, change)
            self._taps += length * direction
            residual -= length * change
        self._spectrum = self._to_spectrum(self._taps)

    def _gradient(self, taps: np.ndarray, label: np.ndarray) -> np.ndarray:
        spectrum = _error_gradient(self._prototypes, self._weights, self._to_spectrum(taps), label)
        return self._to_taps(spectrum) + self._penalty * taps

    def _to_spectrum(self, taps: np.ndarray) -> np.ndarray:
        return self._rows @ (taps @ self._columns).view(np.complex64)

    def _to_taps(self, spectrum: np.ndarray) -> np.ndarray:
        return (self._rows_back @ spectrum).view(np.float32) @ self._columns_back

    def _phase(self, shift: np.ndarray) -> np.ndarray:
        """Multiplying a spectrum by this brings the point at `shift` to the origin."""
        across, down = np.exp(2j * np.pi * shift[0] * self._across), np.exp(2j * np.pi * shift[1] * self._down)
        return np.outer(down, across).astype(np.complex64)


@njit(cache=True, fastmath=True, nogil=True)
def _prepare(features: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Each channel without its mean, faded towards the window's edge."""
    prepared = np.empty_like(features)
    fade = taper.ravel()
    for channel in range(len(features)):
        source, out = features[channel].ravel(), prepared[channel].ravel()
        total = np.float32(0)
        for i in range(len(fade)):
            total += source[i]
        mean = total / np.float32(len(fade))
        for i in range(len(fade)):
            out[i] = (source[i] - mean) * fade[i]
    return prepared


@njit(cache=True, fastmath=True, nogil=True)
def _correlate(sample: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    total = np.zeros(sample.shape[1:], np.complex64)
    out = total.ravel()
    for channel in range(len(sample)):
        x, h = sample[channel].ravel(), spectrum[channel].ravel()
        for i in range(len(out)):
            out[i] += x[i] * np.conj(h[i])
    return total


@njit(cache=True, fastmath=True, nogil=True)
def _blend(
    prototype: np.ndarray, power: np.ndarray, sample: np.ndarray, phase: np.ndarray, share: float, rate: float
) -> None:
    turn, new, pace = phase.ravel(), np.float32(share), np.float32(rate)
    for channel in range(len(sample)):
        x, mean = sample[channel].ravel(), power[channel].ravel()
        real, imaginary = prototype[channel, 0], prototype[channel, 1]
        for i in range(len(x)):
            centred = x[i] * turn[i]
            real[i] += new * (centred.real - real[i])
            imaginary[i] += new * (centred.imag - imaginary[i])
            mean[i] += pace * (centred.real**2 + centred.imag**2 - mean[i])


@njit(cache=True, fastmath=True, nogil=True)
def _error_gradient(
    prototypes: np.ndarray, weights: np.ndarray, spectrum: np.ndarray, label: np.ndarray
) -> np.ndarray:
    """sum_k weight_k X_k (X_k^H H - Y) at each frequency. Split real and imaginary parts vectorise best."""
    channels, size = prototypes.shape[1], len(label)
    split, total = np.empty((channels, 2, size), np.float32), np.zeros((channels, 2, size), np.float32)
    for channel in range(channels):
        h = spectrum[channel].ravel()
        for i in range(size):
            split[channel, 0, i], split[channel, 1, i] = h[i].real, h[i].imag
    real, imaginary = np.empty(size, np.float32), np.empty(size, np.float32)
    for k in np.flatnonzero(weights):
        x, weight = prototypes[k], weights[k]
        for i in range(size):
            real[i], imaginary[i] = -label[i], 0
        for c in range(channels):
            for i in range(size):
                real[i] += x[c, 0, i] * split[c, 0, i] + x[c, 1, i] * split[c, 1, i]
                imaginary[i] += x[c, 0, i] * split[c, 1, i] - x[c, 1, i] * split[c, 0, i]
        for i in range(size):
            real[i] *= weight
            imaginary[i] *= weight
        for c in range(channels):
            for i in range(size):
                total[c, 0, i] += x[c, 0, i] * real[i] - x[c, 1, i] * imaginary[i]
            for i in range(size):
                total[c, 1, i] += x[c, 0, i] * imaginary[i] + x[c, 1, i] * real[i]
    gradient = np.empty_like(spectrum)
    for channel in range(channels):
        out = gradient[channel].ravel().view(np.float32)
        for i in range(size):
            out[2 * i], out[2 * i + 1] = total[channel, 0, i], total[channel, 1, i]
    return gradient

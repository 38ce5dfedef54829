"""A band-limited 2-D DFT as two small matrix products.

Unlike an FFT, it costs less for a map much smaller than the period, which is what a filter is, and it runs
inside compiled code. A spectrum is (channels, 2, frequencies): real parts, then imaginary ones, a layout
that vectorises well.
"""

from __future__ import annotations

import cmath
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.matrices import gathered_product, product


class Basis(NamedTuple):
    """The DFT's matrices for one grid, with each complex number written as real ones."""

    columns: np.ndarray
    rows: np.ndarray
    rows_back: np.ndarray
    columns_back: np.ndarray


def basis(rows: np.ndarray, columns: np.ndarray, period: int, band: int) -> Basis:
    """For maps sampled at these positions, keeping frequencies below `band` (at most period / 2)."""
    across = np.exp(-2j * np.pi / period * np.outer(columns, np.arange(band)))
    down = np.exp(-2j * np.pi / period * np.outer(np.arange(1 - band, band), rows))
    first = np.hstack([across.real, across.imag])
    second = np.vstack([np.dstack([down.real, -down.imag]), np.dstack([down.imag, down.real])])
    second = second.reshape(len(second), -1)
    # Each horizontal frequency but zero also stands for its negative.
    weights = np.tile(np.minimum(np.arange(band) + 1, 2), 2) / period**2
    matrices = first, second, second.T, (first * weights).T
    return Basis(*(np.ascontiguousarray(matrix, np.float32) for matrix in matrices))


@compiled
def forward(maps: np.ndarray, waves: Basis) -> np.ndarray:
    channels, rows, columns = maps.shape
    half = product(maps.reshape(-1, columns), waves.columns)
    return _each_channel(waves.rows, half.reshape(channels, 2 * rows, -1)).reshape(channels, 2, -1)


@compiled
def inverse(spectra: np.ndarray, waves: Basis) -> np.ndarray:
    channels, (parts, columns) = len(spectra), waves.columns_back.shape
    half = _each_channel(waves.rows_back, spectra.reshape(channels, -1, parts // 2))
    return product(half.reshape(-1, parts), waves.columns_back).reshape(channels, -1, columns)


@compiled
def _each_channel(left: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """left @ channels."""
    rows, depth = left.shape
    out = np.empty((len(channels), rows, channels.shape[2]), np.float32)
    values, starts, offsets = left.ravel(), np.arange(rows) * depth, np.arange(depth)
    for channel in range(len(channels)):
        gathered_product(values, starts, offsets, channels[channel], out[channel])
    return out


@compiled
def correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum over channels of first * conj(second), as a spectrum of one channel."""
    total = np.zeros((1, 2, first.shape[2]), np.float32)
    real, imaginary = total[0, 0], total[0, 1]
    for channel in range(len(first)):
        a, b, c, d = first[channel, 0], first[channel, 1], second[channel, 0], second[channel, 1]
        for i in range(len(real)):
            real[i] += a[i] * c[i] + b[i] * d[i]
            imaginary[i] += b[i] * c[i] - a[i] * d[i]
    return total


@compiled
def add_product(total: np.ndarray, spectra: np.ndarray, factor: np.ndarray) -> None:
    """Add each channel times a spectrum of one channel to `total`."""
    c, d = factor[0, 0], factor[0, 1]
    for channel in range(len(spectra)):
        a, b, real, imaginary = spectra[channel, 0], spectra[channel, 1], total[channel, 0], total[channel, 1]
        for i in range(len(c)):
            real[i] += a[i] * c[i] - b[i] * d[i]
        for i in range(len(c)):  # as one loop, this does not vectorise
            imaginary[i] += a[i] * d[i] + b[i] * c[i]


@compiled
def recentre(x: float, y: float, period: int, band: int) -> np.ndarray:
    """The spectrum whose product with another brings the point x, y to the origin."""
    phase = np.empty((1, 2, (2 * band - 1) * band), np.float32)
    turn = 2j * np.pi / period
    across = [cmath.exp(turn * x * v) for v in range(band)]
    for u in range(2 * band - 1):
        down = cmath.exp(turn * y * (u + 1 - band))
        for v in range(band):
            phase[0, 0, u * band + v], phase[0, 1, u * band + v] = (
                (down * across[v]).real,
                (down * across[v]).imag,
            )
    return phase


@compiled
def tapered(maps: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Each channel without its mean, faded towards the edges so that they do not ring."""
    faded, fade = np.empty(maps.shape, np.float32), window.ravel()
    even = np.full(len(fade), 1 / len(fade), np.float32)
    for channel in range(len(maps)):
        source, out = maps[channel].ravel(), faded[channel].ravel()
        mean = np.dot(source, even)
        for i in range(len(fade)):
            out[i] = (source[i] - mean) * fade[i]
    return faded


def taper(side: int) -> np.ndarray:
    """The root of a Hann window, which leaves more of the surroundings to learn from."""
    profile = np.sqrt(np.hanning(side + 2)[1:-1])
    return np.outer(profile, profile).astype(np.float32)

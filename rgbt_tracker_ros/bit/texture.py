"""BIT's texture features: the fast Gabor approximation (S1) and its pooling (C1)."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.bit.gradients import gradient_cells

# taps, sigma and wavelength of the paper's five scales
GABOR_SCALES = ((7, 2.8, 3.5), (9, 3.6, 4.6), (11, 4.5, 5.6), (13, 5.4, 6.8), (15, 6.3, 7.9))


def gabor_taps(scale: int) -> np.ndarray:
    """g(1), g(2), ... of the odd one-dimensional kernel that stands for a scale's bank of 2-D filters."""
    length, sigma, wavelength = GABOR_SCALES[scale]
    t = np.arange(1, length // 2 + 1)
    return -0.5 * np.sin(2 * np.pi * t / wavelength) * np.exp(-(t**2) / (2 * sigma**2))


# The authors' binary divides by 255 once more at each scale. Against the normaliser's epsilon, that
# leaves the first scale blind to contrast, the second partly so, and the others too faint to matter.
_KERNELS = [(gabor_taps(scale) / 255.0 ** (scale + 1)).astype(np.float32) for scale in range(5)]


def texture(grey: np.ndarray, scales: int = 2) -> np.ndarray:
    """The C1 maps of an 8-bit grey patch: (scales, 12, height // 4, width // 4)."""
    return np.stack([gradient_cells(grey, kernel) for kernel in _KERNELS[:scales]])

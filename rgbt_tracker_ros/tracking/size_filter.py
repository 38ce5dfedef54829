"""How much the target has grown and stretched: DSST's one-dimensional filter, once for each."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.gradients import CELL, gradient_cells

AREA = 600
CONTEXT = 1.0
STEP = 0.1
COUNT = 9
RATE = 0.025
SIGMA = 1.0
TAPS = 1.0
AXES = ((1.0, 1.0), (1.0, -1.0))
RIDGE = 0.01


class SizeFilter:
    def __init__(self, patch: np.ndarray, target_size: np.ndarray) -> None:
        cells = np.maximum(np.round(target_size * np.sqrt(AREA / target_size.prod()) / CELL), 3).astype(int)
        self._steps = np.arange(COUNT) - COUNT // 2
        sizes = (CONTEXT * target_size * np.exp(STEP * self._steps[:, None] * np.array(AXES)[:, None])).reshape(-1, 2)
        across, down = ((np.arange(n * CELL) + 0.5) / (n * CELL) - 0.5 for n in cells)
        # The samples lie side by side in one image, so that one call resamples and describes them all.
        x, y = np.broadcast_arrays(sizes[:, 0, None] * across, down[:, None, None] * sizes[:, 1, None])
        centre = len(patch) / 2 - 0.5
        self._x, self._y = (np.float32(m + centre).reshape(len(down), -1) for m in (x, y))
        self._taper = np.hanning(COUNT + 2)[1:-1].astype(np.float32)
        self._waves = -2j * np.pi * np.fft.rfftfreq(COUNT)
        self._label = np.fft.rfft(np.fft.ifftshift(np.exp(-(self._steps**2) / (2 * SIGMA**2)))).real
        self._dft = (np.exp(np.outer(self._waves, self._steps)) * self._taper).astype(np.complex64)
        self.fine = np.linspace(-3, 3, 121)
        self._back = np.exp(-np.outer(self._waves, self.fine)) * np.where(self._waves == 0, 1, 2)[:, None] / COUNT
        self._look(patch, np.zeros(2))
        self._template = self._sample.copy()
        self._power = (abs(self._sample) ** 2).sum(-1)

    def _look(self, patch: np.ndarray, shift: np.ndarray) -> None:
        grey = patch if patch.ndim == 2 else cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
        x, y = self._x + np.float32(shift[0]), self._y + np.float32(shift[1])
        strip = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        cells = gradient_cells(strip, np.float32([TAPS / 255]))
        samples = cells.reshape(-1, len(AXES), COUNT, cells.shape[2] // (len(AXES) * COUNT)).transpose(1, 2, 0, 3)
        self._sample = self._dft @ samples.reshape(len(AXES), COUNT, -1)

    def respond(self, patch: np.ndarray, shift: np.ndarray) -> np.ndarray:
        self._look(patch, shift)
        match = (self._sample * self._template.conj()).sum(-1) * self._label / (self._power + RIDGE)
        return (match @ self._back).real

    def learn(self, steps: np.ndarray) -> None:
        phase = np.exp(-self._waves * steps[:, None]).astype(np.complex64)
        self._template += np.float32(RATE) * (self._sample * phase[..., None] - self._template)
        self._power += RATE * ((abs(self._sample) ** 2).sum(-1) - self._power)

"""The whole picture's shift from frame to frame, by phase correlation of thumbnails."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core import fourier
from rgbt_tracker_ros.core.geometry import IDENTITY, Box
from rgbt_tracker_ros.core.peaks import peaks

_SIDE = 48  # pixels of a thumbnail
_BAND = 16  # higher frequencies of so small a thumbnail are mostly aliasing
_REACH = 14  # the largest shift, in thumbnail pixels
MIN_AGREEMENT = 0.3  # of the phases; two unrelated pictures reach about 0.15

_TAPER = fourier.taper(_SIDE)
_PIXELS = fourier.basis(np.arange(_SIDE), np.arange(_SIDE), _SIDE, _BAND)
_SHIFTS = fourier.basis(np.arange(-_REACH, _REACH + 1), np.arange(-_REACH, _REACH + 1), _SIDE, _BAND)


class EgoMotion:
    def __init__(self) -> None:
        self._spectra: dict[int, np.ndarray] = {}

    def follow(self, frame: Frame) -> np.ndarray:
        """The map from the previous frame's reference pixels; none where the pictures do not agree on one."""
        before, whole = self._spectra, Box(0, 0, *frame.size)
        # A slow camera's pictures are several frames apart, so only consecutive new ones are compared.
        self._spectra = {
            camera: _spectrum(view.grey(whole, (_SIDE, _SIDE)))
            for camera, view in enumerate(frame.views)
            if view and not view.repeated and not (camera and frame.visible and frame.mapping_in_doubt)
        }
        cross = [fourier.correlate(now, before[c]) for c, now in self._spectra.items() if c in before]
        if not cross:
            return IDENTITY
        x, y, agreement = peaks(fourier.inverse(_phases(np.sum(cross, axis=0)), _SHIFTS)[0], 1, 0.0, 0.0)[
            0
        ].tolist()
        if agreement < MIN_AGREEMENT * (2 * _BAND / _SIDE) ** 2:
            return IDENTITY
        right, down = (x - _REACH) * frame.size[0] / _SIDE, (y - _REACH) * frame.size[1] / _SIDE
        return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]])


def _spectrum(thumbnail: np.ndarray) -> np.ndarray:
    return fourier.forward(fourier.tapered(thumbnail[None].astype(np.float32), _TAPER), _PIXELS)


def _phases(cross: np.ndarray) -> np.ndarray:
    return cross / (np.hypot(*cross[0]) + np.float32(1e-3))

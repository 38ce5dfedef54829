"""Where the target should be next: its own motion, with the camera's taken out."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.tracking.peaks import refine

VELOCITY_TIME = 0.4
SPREAD_MIN = 0.15
SPREAD_GAIN = 3.0
DRIFT = 1.0
FADE = 2.0
CAM = 1
CAM_MIN = 0.15
_THUMBNAIL = 64


class Motion:
    """A constant-velocity prediction that knows how wrong it has lately been."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.velocity = np.zeros(2)
        self._error2 = 0.1**2
        self._observed = 0.0
        self._unseen = 0.0

    @property
    def spread(self) -> float:
        """The prediction's likely error, in target sizes."""
        return SPREAD_MIN + SPREAD_GAIN * np.sqrt(self._error2) + DRIFT * self._unseen

    def predict(self, seconds: float, camera_shift: np.ndarray, hidden: bool) -> None:
        self._seconds = seconds
        if hidden:
            self._unseen += seconds
            self.velocity *= np.exp(-seconds / FADE)
        self.box = self.box.moved(self.velocity * min(seconds, 1.0) + camera_shift)

    def correct(self, box: Box, trust: float = 1.0) -> None:
        error = box.centre - self.box.centre
        seconds = self._seconds + self._unseen
        self._observed += seconds
        self.velocity += trust * error / max(min(self._observed + 0.05, VELOCITY_TIME), seconds)
        if not self._unseen:
            self._error2 += 0.1 * trust * (error @ error / (box.width * box.height) - self._error2)
        self._unseen = 0.0
        self.box = box


class CameraMotion:
    """The whole picture's shift from frame to frame, by phase correlation of thumbnails."""

    def __init__(self) -> None:
        self._taper = np.sqrt(cv2.createHanningWindow((_THUMBNAIL, _THUMBNAIL), cv2.CV_32F))
        self._spectra: dict[int, np.ndarray] = {}

    def shift(self, frame: Frame) -> np.ndarray:
        before, self._spectra = self._spectra, {}
        for camera, view in enumerate(frame.views):
            if view:
                thumbnail = view.grey(Box(0, 0, *frame.size), (_THUMBNAIL, _THUMBNAIL)).astype(np.float32)
                self._spectra[camera] = cv2.dft((thumbnail - cv2.mean(thumbnail)[0]) * self._taper, flags=cv2.DFT_COMPLEX_OUTPUT)
        cross = [cv2.mulSpectrums(self._spectra[c], before[c], 0, conjB=True) for c in self._spectra if c in before]
        if not cross or not CAM:
            return np.zeros(2)
        total = sum(cross).view(np.complex64)
        size = np.sqrt(abs(total))
        total /= size + 1e-3
        surface = np.fft.fftshift(cv2.idft(total.view(np.float32), flags=cv2.DFT_REAL_OUTPUT))
        row, column = divmod(int(surface.argmax()), _THUMBNAIL)
        if surface[row, column] <= CAM_MIN * size.sum():
            return np.zeros(2)
        return (refine(surface, row, column) - _THUMBNAIL // 2) * frame.size / _THUMBNAIL

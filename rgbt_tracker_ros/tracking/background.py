"""What moves against the ground in one camera's picture, by background subtraction."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import warped


class Background:
    def __init__(self, picture: np.ndarray) -> None:
        self._mean = picture.astype(np.float32)

    def subtract(self, picture: np.ndarray, motion: np.ndarray, elapsed: float) -> np.ndarray:
        """How much each pixel has changed; above 1 it has. `motion` leads from the last picture to it."""
        now = picture.astype(np.float32)
        mean = warped(self._mean, np.linalg.inv(motion), picture.shape[::-1])
        self._mean = mean + min(elapsed, 0.5) * (now - mean)
        kernel = np.ones((3, 3), np.uint8)
        return np.maximum(mean - cv2.dilate(now, kernel), cv2.erode(now, kernel) - mean) / 15

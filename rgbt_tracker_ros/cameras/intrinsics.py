"""A camera's intrinsics, from sensor_msgs/CameraInfo."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Intrinsics:
    """Focal lengths and principal point as shares of the image's sides, so they survive a resize."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    @classmethod
    def from_message(cls, info: Any) -> Intrinsics | None:
        """None for an uncalibrated camera. Binning scales both sides alike, so only the ROI matters."""
        # ROS 1 bags spell the fields in capitals.
        k, d = ([float(v) for v in getattr(info, n if hasattr(info, n) else n.upper())] for n in "kd")
        width, height = int(info.roi.width or info.width), int(info.roi.height or info.height)
        if not all(map(math.isfinite, k + d)) or min(k[0], k[4], width, height) <= 0:
            return None
        centre = (k[2] + 0.5 - info.roi.x_offset) / width, (k[5] + 0.5 - info.roi.y_offset) / height
        fisheye = info.distortion_model in ("equidistant", "fisheye")
        return cls((k[0] / width, k[4] / height), centre, tuple(d), fisheye)

    def matrix(self, size: tuple[int, int]) -> np.ndarray:
        """The camera matrix for an image of this width and height, in the coordinates of boxes."""
        (fx, fy), (cx, cy) = np.multiply(self.focal, size), np.multiply(self.centre, size)
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def undistort(self, points: ArrayLike, size: tuple[int, int]) -> np.ndarray:
        """Pixels (n, 2) as points on the plane z = 1 of the optical frame."""
        pixels = np.asarray(points, float).reshape(-1, 1, 2)
        count = 4 if self.fisheye else 14
        distortion = np.array((self.distortion + (0.0,) * count)[:count])
        undistort: Any = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        return undistort(pixels, self.matrix(size), distortion).reshape(-1, 2)

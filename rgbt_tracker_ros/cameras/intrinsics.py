"""The intrinsics that apply to a topic's images, as sensor_msgs/CameraInfo defines them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rgbt_tracker_ros.cameras.images import Size
from rgbt_tracker_ros.cameras.topics import is_rectified
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.settings import setting

GEOMETRIES = ("auto", "raw", "rectified")


@dataclass(frozen=True)
class IntrinsicsSettings:
    visible_geometry: str = setting(
        "auto",
        "Whether the visible images follow CameraInfo's K and D (raw) or its P (rectified); "
        "auto goes by the topic's name, such as image_rect.",
        choices=GEOMETRIES,
    )
    thermal_geometry: str = setting(
        "auto", "Whether the thermal images are raw or rectified.", choices=GEOMETRIES
    )

    def intrinsics(self, camera: str, topic: str | None, info: Any) -> Intrinsics | None:
        """What this CameraInfo says of the images that the camera sends on this topic."""
        geometry = self.visible_geometry if camera == "visible" else self.thermal_geometry
        rectified = is_rectified(topic or "") if geometry == "auto" else geometry == "rectified"
        return Intrinsics.from_message(info, rectified)


@dataclass(frozen=True)
class Intrinsics:
    """Focal lengths and principal point as shares of the image's sides, so they survive a resize."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    rotation: tuple[float, ...] = ()  # R by rows: from the optical frame to a rectified image's
    rectified_roi: tuple[Size, Intrinsics] | None = None  # what applies instead to images of this size

    @classmethod
    def from_message(cls, info: Any, rectified: bool = False) -> Intrinsics | None:
        """None for an uncalibrated camera."""
        k, d, roi = _field(info, "k").reshape(3, 3), _field(info, "d"), info.roi
        binning = np.maximum((info.binning_x, info.binning_y), 1)
        raw_size = np.array([roi.width or info.width, roi.height or info.height]) // binning
        window = Box(roi.x_offset, roi.y_offset, *(raw_size * binning).tolist())
        fisheye = info.distortion_model in ("equidistant", "fisheye")
        raw = cls._of_window(k, window) if np.isfinite(d).all() else None
        raw = raw and replace(raw, distortion=tuple(d.tolist()), fisheye=fisheye)
        if not rectified:
            return raw

        p, r = _field(info, "p").reshape(3, 4)[:, :3], _field(info, "r").reshape(3, 3)
        # Drivers that rectify on the camera often fill in K alone.
        p, r = p if p.any() else k, r if np.allclose(r @ r.T, np.eye(3), atol=0.01) else np.eye(3)
        ideal = cls._of_window(p, window, r)
        if not (ideal and raw and roi.do_rectify):
            return ideal
        # do_rectify asks for a window of its own in the rectified image. image_proc keeps the raw window all
        # the same, so the image's size tells which of the two it shows.
        corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * window.size
        rays = np.c_[raw.undistort(corners, window.size), np.ones(4)] @ (p @ r).T
        corners = rays[:, :2] / rays[:, 2:] + 0.5
        origin, extent = corners.min(axis=0).round(), np.ptp(corners, axis=0).round()
        own = cls._of_window(p, Box(*origin, *extent), r)
        if own is None or not _differ(raw_size, extent // binning):
            return ideal
        width, height = (extent // binning).astype(int).tolist()
        return replace(ideal, rectified_roi=((width, height), own))

    @classmethod
    def _of_window(cls, k: np.ndarray, window: Box, rotation: ArrayLike = ()) -> Intrinsics | None:
        """`window` is the part of the calibrated image that is sent, before binning."""
        if not np.isfinite([*k.flat, *window]).all() or min(k[0, 0], k[1, 1], *window.size) <= 0:
            return None
        fx, fy = (k.diagonal()[:2] / window.size).tolist()
        cx, cy = ((k[:2, 2] + 0.5 - (window.x, window.y)) / window.size).tolist()
        return cls((fx, fy), (cx, cy), rotation=tuple(np.ravel(rotation).tolist()))

    def matrix(self, size: ArrayLike) -> np.ndarray:
        """The camera matrix for an image of this width and height, in the coordinates of boxes."""
        if self.rectified_roi and not _differ(size, self.rectified_roi[0]):
            return self.rectified_roi[1].matrix(size)
        (fx, fy), (cx, cy) = np.multiply(self.focal, size), np.multiply(self.centre, size)
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def undistort(self, points: ArrayLike, size: ArrayLike) -> np.ndarray:
        """Pixels (n, 2) as points on the plane z = 1 of the optical frame."""
        pixels = np.asarray(points, float).reshape(-1, 1, 2)
        count = 4 if self.fisheye else 14
        distortion = np.array((self.distortion + (0.0,) * count)[:count])
        back = np.reshape(self.rotation, (3, 3)).T.copy() if self.rotation else np.eye(3)
        undistort: Any = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        return undistort(pixels, self.matrix(size), distortion, R=back).reshape(-1, 2)


def _field(info: Any, name: str) -> np.ndarray:
    """ROS 1 bags spell the matrices in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)


def _differ(size: ArrayLike, other: ArrayLike) -> bool:
    """By more than rounding."""
    return bool(np.abs(np.subtract(size, other)).max() > 2)

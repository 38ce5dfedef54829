"""One camera from frame to frame: its picture made usable, its health, and changes to its geometry."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.defects import Defects
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL, Size, as_image, grey, scaling, size_of
from rgbt_tracker_ros.cameras.lens import Lens
from rgbt_tracker_ros.cameras.levels import ThermalLevels, visible_white, widened
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.cameras.zoom import find_zoom
from rgbt_tracker_ros.geometry import Box

SAMPLE = (64, 48)  # the grid of pixels that stands for the whole picture, whatever its size
WINDOW = 32  # and the side of the one around the target
NOISE = {np.uint8: 4.0, np.uint16: 12.0, np.float32: 0.0}  # the deviation that a covered sensor may show
LARGEST_VALUE = 1e15  # its square still fits a float32
LENS_LAG = 0.5  # seconds by which a CameraInfo may miss the image that it describes


class Camera:
    def __init__(self, index: int) -> None:
        self.index, self.name = index, CAMERAS[index]
        self.health = Health.ABSENT
        self.fault = ""  # why it is BROKEN
        self.image: np.ndarray | None = None
        self.size: Size | None = None  # of the last image
        self.lens: Lens | None = None
        self.repeated = False
        self.noisy = False  # whether most pixels change between two pictures, as a live sensor's do
        self.changed = (
            self.moved
        ) = -math.inf  # when its picture last changed at all, and more than noise does
        self._dtype: np.dtype | None = None
        self._sample: np.ndarray | None = None
        self._window: tuple[Box, np.ndarray] | None = None
        self._unlikeness = 0.0
        self._lens_changed = -math.inf
        self._unannounced: tuple[float, np.ndarray] | None = None  # a zoom whose CameraInfo may yet come
        self._white = 0.0
        self._levels: ThermalLevels | None = None
        self._defects = Defects()
        self._adapted = 0.0

    @property
    def levels(self) -> tuple[float, float]:
        return (self._levels.low, self._levels.high) if self._levels else (0.0, self._white)

    def take(self, array: Any, lens: Lens | None, now: float) -> np.ndarray | None:
        """Look at the next image. Returns the map from its earlier pixels to the new ones if they moved."""
        self.image, self.repeated, self.fault = None, False, ""
        if array is None:
            self.health = Health.ABSENT
            return None
        try:
            image = _usable(as_image(array), self.index == THERMAL)
        except ValueError as error:
            self.health, self.fault = Health.BROKEN, str(error)
            return None
        sample = _sample(image, SAMPLE)
        if size_of(image) != self.size:
            self._defects, self._window = Defects(), None
        if image.dtype != self._dtype:
            self._dtype, self._levels, self._white = image.dtype, None, 0.0
        if self.index == THERMAL:
            sample = _without_outliers(sample)
        deviation = cv2.meanStdDev(sample)[1].item()
        if _is_blank(image, deviation):
            self.health, self._sample = Health.BLANK, None
            return self._follow_geometry(size_of(image), lens, None, now)

        self.health, self.image = Health.OK, image
        sudden = self._compare(image, sample, deviation, now)
        change = self._follow_geometry(size_of(image), lens, sample if sudden else None, now)
        self._sample = sample
        return change

    def condition(self, target: Box | None, certain: bool, now: float) -> None:
        """Set the levels and repair the image, given where in it the target last was."""
        assert self.image is not None and self._sample is not None and self.size is not None
        if not (target and target.share_inside(self.size) > 0.2):
            target, certain = Box.around(np.divide(self.size, 2), np.divide(self.size, 2)), False
        window = _window(self.image, target)
        self._window = target, window
        if self.index != THERMAL:
            self._white = max(self._white, visible_white(self._sample, self.image.dtype))
            return
        if self._levels is None:
            smooth = cv2.medianBlur(window, 3)
            self._levels = ThermalLevels(self._sample, smooth, self.image.dtype != np.float32)
        elif not self.repeated:
            self._levels.follow_scene(self._sample)
            if certain:
                self._levels.follow_target(cv2.medianBlur(window, 3), now - self._adapted)
        if not self.repeated:
            self._adapted = now
        least = 64 if self.image.dtype == np.uint8 else 0
        self.image = self._defects.repair(
            self.image, max(0.4 * (self._levels.high - self._levels.low), least)
        )

    def whole_view(self) -> View:
        """The picture with levels that suit all of it."""
        assert self.image is not None and self._sample is not None
        low, high, _, _ = cv2.minMaxLoc(self._sample)
        return View(self.image, levels=widened(low, high, self.image.dtype != np.float32))

    def _compare(self, image: np.ndarray, sample: np.ndarray, deviation: float, now: float) -> bool:
        """Note how the picture differs from the last one, and say whether it changed abruptly."""
        if self._sample is None:
            self.changed, self._unlikeness = now, 0.0
            return False
        difference = cv2.subtract(sample, self._sample)
        changes = cv2.countNonZero(difference)
        if not changes:
            # A small target can move between the sampled pixels.
            self.repeated = not self._window or np.array_equal(
                self._window[1], _window(image, self._window[0])
            )
            if not self.repeated:
                self.changed = self.moved = now
            return False
        self.changed, self.noisy = now, changes > difference.size // 4
        spread = cv2.meanStdDev(difference)[1].item()
        if spread > 0.4 * deviation or cv2.norm(difference, cv2.NORM_INF) > 6 * spread:
            self.moved = now
        usual, self._unlikeness = self._unlikeness, spread / (deviation + 1e-12)
        return self._unlikeness > max(0.45, 2 * usual)

    def _follow_geometry(
        self, size: Size, lens: Lens | None, sudden: np.ndarray | None, now: float
    ) -> np.ndarray | None:
        old_size, old_lens = self.size, self.lens
        self.size, self.lens = size, lens or old_lens
        if old_size is None:
            return None
        if old_lens and lens and lens != old_lens:
            self._lens_changed = now
            change = lens.matrix(size) @ np.linalg.inv(old_lens.matrix(old_size))
            if self._unannounced is not None and now - self._unannounced[0] < LENS_LAG:
                change = change @ np.linalg.inv(self._unannounced[1])
            self._unannounced = None
            return change
        if sudden is not None and self._sample is not None and now - self._lens_changed > LENS_LAG:
            zoom = find_zoom(self._sample, sudden, size[0] / size[1] * old_size[1] / old_size[0])
            if zoom is not None:
                self._unannounced = now, scaling((1, 1), size) @ zoom @ scaling(size, (1, 1))
                return scaling((1, 1), size) @ zoom @ scaling(old_size, (1, 1))
        return None if size == old_size else scaling(old_size, size)


def _usable(image: np.ndarray, one_channel: bool) -> np.ndarray:
    """In a type and layout that OpenCV reads in place, with every value finite."""
    if image.dtype.kind == "u" and image.dtype.itemsize <= 2:
        image = image.astype(f"u{image.dtype.itemsize}", copy=False)
    else:
        with np.errstate(over="ignore"):
            image = image.astype(np.float32, copy=False)
        if not -LARGEST_VALUE < image.min() <= image.max() < LARGEST_VALUE:
            valid = np.abs(image) < LARGEST_VALUE
            known = image[valid]
            image = np.where(valid, image, np.median(known[:: known.size // 4096 + 1]) if known.size else 0)
            image = image.astype(np.float32, copy=False)
    if image.ndim == 3:
        image = image[..., :3]
    if not (image[0].flags.c_contiguous and image.strides[0] >= image[0].nbytes and image.flags.aligned):
        image = image.copy()
    return grey(image) if one_channel else image


def _sample(image: np.ndarray, size: Size) -> np.ndarray:
    return grey(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)).astype(np.float32)


def _window(image: np.ndarray, target: Box) -> np.ndarray:
    """Twice the target's width and height."""
    x, y, width, height = target
    affine = np.array([[2 * width / WINDOW, 0, x - width / 2], [0, 2 * height / WINDOW, y - height / 2]])
    flags, border = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, affine, (WINDOW, WINDOW), flags=flags, borderMode=border).astype(np.float32)


def _without_outliers(sample: np.ndarray) -> np.ndarray:
    """One dead pixel at full scale would outweigh the whole scene."""
    low, high, _, _ = cv2.minMaxLoc(cv2.medianBlur(sample, 3))
    return sample.clip(2 * low - high, 2 * high - low)


def _is_blank(image: np.ndarray, deviation: float) -> bool:
    """Whether the picture is flat, or faint noise alone. A small target on a plain background is not."""
    if deviation > NOISE[image.dtype.type]:
        return False
    height, width = image.shape[:2]
    stride = min(4, math.ceil(math.sqrt(width * height) / 400))
    dense = cv2.resize(image, (width // stride, height // stride), interpolation=cv2.INTER_NEAREST)
    smooth = cv2.blur(grey(dense).astype(np.float32), (3, 3))
    low, high, _, _ = cv2.minMaxLoc(smooth)
    rounding = 0 if image.dtype == np.float32 else 1
    return (
        high - low <= 4 * deviation + rounding and cv2.meanStdDev(smooth)[1].item() <= 0.6 * deviation + 0.3
    )

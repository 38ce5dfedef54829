"""One camera from frame to frame: its picture made usable, its health, and changes to its geometry."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.defects import Defects
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL, Size, as_image, scaling, size_of
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.levels import scene_span, visible_white, whole_range
from rgbt_tracker_ros.cameras.palette import Switch, find_switch, inverted
from rgbt_tracker_ros.cameras.pixels import Statistics, detail_of, is_blank, sample_of, statistics_of, usable
from rgbt_tracker_ros.cameras.stacked import unstacked
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.cameras.zoom import find_zoom

DEFECTS_TIME = 0.19  # seconds between looks for new dead pixels
ZOOM_GAP = 0.3  # over more seconds than this, the robot's own approach could pass for a zoom
LENS_LAG = 0.5  # seconds by which a CameraInfo may miss the image that it describes


class Camera:
    def __init__(self, index: int) -> None:
        self.index, self.name = index, CAMERAS[index]
        self.health = Health.ABSENT
        self.fault = ""  # why it is BROKEN
        self.image: np.ndarray | None = None
        self.size: Size | None = None  # of the last image
        self.lens: Intrinsics | None = None
        self.repeated = False
        self.noisy = False  # whether most pixels change between two pictures, as a live sensor's do
        self.changed = -math.inf  # when its picture last changed at all
        self.moved = -math.inf  # and when by more than noise
        self._dtype: np.dtype | None = None
        self._sample: np.ndarray | None = None  # of the last picture that was not blank
        self._comparable = False  # whether that is the previous picture, in the same palette
        self._range = (0.0, 255.0)  # of its values
        self._detail: np.ndarray | None = None  # of a picture whose sample stands still
        self._difference = 0.0  # as in View
        self._lens_changed = -math.inf
        self._unannounced: tuple[float, np.ndarray] | None = None  # a zoom whose CameraInfo may yet come
        self._white = 0.0
        self._inverted, self._palette = False, 0
        self._defects = Defects()
        self._contrast, self._searched = 0.0, -math.inf

    @property
    def present(self) -> bool:
        """Whether the last frame had an image from this camera, be it blank."""
        return self.health not in (Health.ABSENT, Health.BROKEN)

    def copy(self) -> Camera:
        other = copy.copy(self)
        other._defects = copy.copy(self._defects)
        return other

    def take(self, array: Any, lens: Intrinsics | None, now: float) -> np.ndarray | None:
        """Look at the next image. Returns the map from its earlier pixels to the new ones if they moved."""
        self.image, self.repeated, self.fault = None, False, ""
        if array is None:
            self.health = Health.ABSENT
            return None
        try:
            image = as_image(array)
            image = usable(unstacked(image), True) if self.index == THERMAL else usable(image, False)
        except ValueError as error:
            self.health, self.fault = Health.BROKEN, str(error)
            return None
        image = inverted(image) if self._inverted else image
        sample, size = sample_of(image, self.index == THERMAL), size_of(image)
        if size != self.size:
            self._defects, self._searched = Defects(), -math.inf
        if image.dtype != self._dtype:
            self._dtype, self._white, self._searched = image.dtype, 0.0, -math.inf
        statistics = statistics_of(sample, self._sample)
        if is_blank(image, statistics.deviation):
            self.health, self._comparable = Health.BLANK, False
            return self._follow_geometry(size, lens, None, now)

        if self.index == THERMAL and statistics.mean_difference > 0.5 * statistics.deviation:
            image, sample = self._follow_palette(image, sample)
            statistics = statistics_of(sample, self._sample)
        self.health, self.image = Health.OK, image
        recent = now - self.changed < ZOOM_GAP or size != self.size or not self.noisy
        sudden = self._compare(image, statistics, now) and recent
        change = self._follow_geometry(size, lens, sample if sudden else None, now)
        self._sample, self._comparable, self._range = sample, True, whole_range(statistics, image.dtype)
        self._condition(image, sample, now)
        return change

    def view(self, from_reference: np.ndarray, revision: int) -> View:
        assert self.image is not None
        levels = self._range if self.index == THERMAL else (0.0, self._white)
        return View(
            self.image,
            from_reference,
            levels,
            revision,
            self.repeated,
            self._palette,
            self._difference,
            self._sample,
        )

    def whole_view(self) -> View:
        """The picture in its own pixels, stretched over all of its values."""
        assert self.image is not None
        return View(self.image, levels=self._range)

    def _follow_palette(self, image: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Undo a switch of polarity, so that the tracks never see it, and count other switches of palette."""
        assert self._sample is not None
        switch = find_switch(self._sample, sample)
        if switch == Switch.POLARITY:
            self._inverted, image = not self._inverted, inverted(image)
            sample = sample_of(image, True)
        elif switch == Switch.PALETTE:
            self._palette, self._comparable = self._palette + 1, False
        return image, sample

    def _condition(self, image: np.ndarray, sample: np.ndarray, now: float) -> None:
        """Find a visible image's full scale, and repair a thermal one."""
        if self.index != THERMAL:
            self._white = max(self._white, visible_white(sample, image.dtype))
            return
        if now - self._searched > DEFECTS_TIME:
            self._searched = now
            self._contrast = max(0.4 * scene_span(sample, image.dtype), 64 * (image.dtype == np.uint8))
            self._defects.search(image, self._contrast)
        self.image = self._defects.repair(image, self._contrast)

    def _compare(self, image: np.ndarray, statistics: Statistics, now: float) -> bool:
        """Note how the picture differs from the last one, and say whether it changed abruptly."""
        detail, self._detail = self._detail, None
        if not self._comparable:
            self.changed, self._difference, self._detail = now, 0.0, detail_of(image)
            return False
        _, _, deviation, changed, typical, largest = statistics
        if changed:
            self.noisy = changed > 1 / 4
        if not self.noisy and changed < 1 / 50:
            self._detail = detail_of(image)  # a small target can move between the sampled pixels
        if not changed:
            self.repeated = detail is None or self._detail is None or np.array_equal(detail, self._detail)
            if not self.repeated:
                self.changed = self.moved = now
            return False
        self.changed = now
        if typical > 0.3 * deviation or largest > 8 * typical:
            self.moved = now
        usual, self._difference = self._difference, typical / (deviation + 1e-12)
        return self._difference > max(0.2, 2.5 * usual)

    def _follow_geometry(
        self, size: Size, lens: Intrinsics | None, sudden: np.ndarray | None, now: float
    ) -> np.ndarray | None:
        """The map from the earlier pixels, if they moved. `sudden` is the sample after an abrupt change."""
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

"""How one target sees the cameras: the part of a Frame that depends on where the target is."""

from __future__ import annotations

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, size_of
from rgbt_tracker_ros.cameras.levels import ThermalLevels
from rgbt_tracker_ros.cameras.mismatch import mismatched
from rgbt_tracker_ros.cameras.pixels import window_of
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import IDENTITY, Box

LEVELS_TIME = 0.09  # seconds between looks at the thermal range around the target


class Viewpoint:
    """Stretches the thermal contrast around one target, and knows which camera the target was given in."""

    def __init__(self, anchor: int, reference: int) -> None:
        self.anchor = anchor  # the camera that stays put when the mapping changes: it knows the target
        self.mismatched: bool | None = None  # whether an assumed mapping is plainly wrong, once judged
        self._reference = reference
        self._levels: ThermalLevels | None = None
        self._tones: tuple[object, int] = (None, 0)  # the type and the palette that the levels are for
        self._since_levels = 0.0

    def see(self, frame: Frame, last: Box, certain: bool) -> Frame:
        """The frame for this target, given its last box and whether it was really seen there."""
        change = frame.change
        if self.anchor != self._reference and frame.remapping is not IDENTITY:
            change = frame.remapping @ change
        target = last if change is IDENTITY else last.mapped(change)
        visible, thermal = frame.views
        if thermal:
            levels = self._follow_levels(thermal, target, certain, frame.elapsed)
            thermal = thermal._replace(levels=levels, revision=thermal.revision * (self.anchor != THERMAL))
        if visible and visible.revision and self.anchor == VISIBLE:
            visible = visible._replace(revision=0)
        if not frame.mapping_in_doubt:
            self.mismatched = None
        elif self.mismatched is None and self.anchor == VISIBLE and certain and visible and thermal:
            self.mismatched = mismatched(visible, thermal, target)
        return frame._replace(visible=visible, thermal=None if self.mismatched else thermal, change=change)

    def _follow_levels(self, view: View, target: Box, certain: bool, elapsed: float) -> tuple[float, float]:
        assert view.grid is not None
        target, (width, height) = view.in_image(target), size_of(view.image)
        if not target.share_inside((width, height)) > 0.2:
            target, certain = Box(width / 4, height / 4, width / 2, height / 2), False
        if self._levels is None or self._tones != (view.image.dtype, view.palette):
            self._tones = view.image.dtype, view.palette
            self._levels = ThermalLevels(view.grid, window_of(view.image, target), view.image.dtype)
            return self._levels.levels
        self._levels.follow_scene(view.grid)
        self._since_levels += elapsed
        if self._since_levels > LEVELS_TIME:
            if certain:
                self._levels.follow_target(window_of(view.image, target), self._since_levels)
            self._since_levels = 0.0
        return self._levels.levels

"""Both cameras as the one picture that the segmenter sees."""

from __future__ import annotations

import math

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, grey
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.tracking.segmenter import SIDE

SHARE_TIME = 0.5  # seconds in which the mix follows the filter's weights; memories must stay comparable
OUTSIDE = 114  # the grey beyond the image's border, which the segmenter would take for more of an object


class Blend:
    """One target's mix. Thermal is inverted where a warm, dark target would otherwise cancel itself."""

    def __init__(self) -> None:
        self._thermal_share = 0.5
        self._offset = np.zeros(2)  # from where the visible camera sees the target to where the thermal does
        self._inverted = False
        self._palettes: tuple[int, int] | None = None  # that this was decided for

    def follow(self, result: Result, elapsed: float) -> None:
        """Take over what the filter knows of the cameras."""
        if result.weights.visible and result.weights.thermal:
            rate = -math.expm1(-elapsed / SHARE_TIME)
            self._thermal_share += rate * (result.weights.thermal - self._thermal_share)
        self._offset = (result.thermal_box or result.box).centre - result.box.centre

    def patch(self, frame: Frame, window: Box, target: Box) -> np.ndarray | None:
        """The window in RGB, unless no camera shows it."""
        views, places = frame.seeing(target), {VISIBLE: window, THERMAL: window.moved(self._offset)}
        if not views or not window.share_inside(frame.size):
            return None
        patches = {camera: view.sample(places[camera], (SIDE, SIDE)) for camera, view in views.items()}
        if len(views) == 2 and self._palettes != (
            palettes := (views[VISIBLE].palette, views[THERMAL].palette)
        ):
            contrasts = [_contrast(patch, target.size / window.size) for patch in patches.values()]
            self._palettes, self._inverted = palettes, math.prod(contrasts) < 0
        if self._inverted and THERMAL in patches:
            patches[THERMAL] = 255 - patches[THERMAL]
        first, *second = (
            cv2.cvtColor(patch, cv2.COLOR_GRAY2RGB if patch.ndim == 2 else cv2.COLOR_BGR2RGB)
            for patch in patches.values()
        )
        if second:
            first = cv2.addWeighted(first, 1 - self._thermal_share, second[0], self._thermal_share, 0)
        corners = (np.array([(0, 0), frame.size]) - window[:2]) * SIDE / window.size
        (left, top), (right, bottom) = corners.clip(0, SIDE).round().astype(int)
        first[:top] = first[bottom:] = first[:, :left] = first[:, right:] = OUTSIDE
        return first


def _contrast(patch: np.ndarray, share: np.ndarray) -> float:
    """How much brighter a target in the middle is than its surroundings. `share` is of the patch's sides."""
    picture, middle = grey(patch), (SIDE / 2, SIDE / 2)
    core, around = (
        cv2.getRectSubPix(picture, tuple((SIDE * share * zoom).clip(1, SIDE).astype(int).tolist()), middle)
        for zoom in (0.7, 2)
    )
    return float(core.mean() - around.mean())

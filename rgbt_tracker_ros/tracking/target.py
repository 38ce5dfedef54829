"""One target between the camera pair and a track manager: its start, its view of a frame and its result."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from rgbt_tracker_ros.cameras.camera_pair import CameraPair
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.cameras.viewpoint import Viewpoint
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State

logger = logging.getLogger(__name__)


class Manager(Protocol):
    """A TrackManager, or the IndependentTracks of a published algorithm."""

    def start(self, frame: Frame, box: Box) -> Any:
        """A new track, with a `result`, `judgements` and `given_up`. The frame has at least one view."""

    def step(self, frames: Mapping[Any, Frame]) -> Mapping[Any, Exception]:
        """Take each track through its view of the next frame, and return those that failed."""


class Target:
    def __init__(self, manager: Manager, cameras: CameraPair, frame: Frame, box: Box, index: int) -> None:
        """Start at a box in the pixels of the camera with this index."""
        anchor = index if frame.views[index] else 1 - index
        if {index, anchor} != {cameras.reference} and not cameras.aligned:
            other = CAMERAS[1 - index]
            raise ValueError(
                f"the box is in the {CAMERAS[index]} image, and nothing says where that lies in the {other} "
                f"one, which is needed; give a box in the {other} image, or run `rgbt-tracker calibrate` and "
                "set calibration"
            )
        if index != cameras.reference:
            box = box.mapped(np.linalg.inv(cameras.into_image(index)))
        self.viewpoint = Viewpoint(anchor, cameras.reference)
        frame = self.viewpoint.see(frame.at_rest(), box, True)
        if not any(view and view.covers(box) > 0 for view in frame.views):
            raise ValueError("the box is outside the view of the only camera that has a picture")
        if box.share_inside(frame.size) == 0:
            name = CAMERAS[cameras.reference]
            raise ValueError(f"the box is outside the {name} camera's view; choose one that both cameras see")
        self.track = manager.start(frame, box)
        self._has_failed = False

    def see(self, frame: Frame) -> Frame:
        return self.viewpoint.see(frame, self.track.result.box, self.track.result.state == State.TRACKING)

    def log_first(self, failure: Exception) -> None:
        """A track that fails is likely to fail on every frame, and one traceback is enough."""
        if not self._has_failed:
            logger.error("a track failed; please report it", exc_info=failure)
        self._has_failed = True

    def result(self, cameras: CameraPair, failure: Exception | None = None) -> Result:
        """The track's result, with its thermal box in the thermal image's own pixels."""
        result, thermal_box = self.track.result, None
        if cameras.reference == THERMAL or (cameras.aligned and not self.viewpoint.mismatched):
            thermal_box = (result.thermal_box or result.box).mapped(cameras.into_image(THERMAL))
        if thermal_box is not result.thermal_box:
            result = dataclasses.replace(result, thermal_box=thermal_box)
        if failure:
            return result.as_lost(f"tracking failed: {type(failure).__name__}: {failure}")
        return result.as_lost("the only pictures are frozen") if cameras.stuck else result

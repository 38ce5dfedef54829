"""The checks that a new box or a click must pass. A refusal is a ValueError with the cause and the remedy."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.camera_pair import CameraPair, CameraSettings
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL, VISIBLE, Size, camera_index
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.core.geometry import MIN_SIDE, Box, iou
from rgbt_tracker_ros.core.result import Result, State

MIN_BOX_SHARE = 0.25  # of its area inside the image
FOLLOWED = 0.7  # the IoU with a TRACKING box above which a new one is on the same object


def as_box(box: Any) -> Box:
    """Four finite numbers with a usable width and height, or a ValueError."""
    try:
        checked = Box(*(float(value) for value in ([] if isinstance(box, str | bytes) else box)))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"a box must be four numbers, x, y, width and height, not {box!r:.80}") from None
    if not all(map(math.isfinite, checked)):
        raise ValueError(f"a box must be finite, not {tuple(checked)}")
    if min(checked.width, checked.height) < MIN_SIDE:
        raise ValueError(
            f"the box is {checked.width:g}x{checked.height:g}; each side needs {MIN_SIDE} pixels or more"
        )
    return checked


def as_point(point: Any) -> tuple[float, float]:
    """Two finite numbers, or a ValueError."""
    try:
        x, y = (float(value) for value in ([] if isinstance(point, str | bytes) else point))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"a point must be two numbers, x and y, not {point!r:.80}") from None
    if not (math.isfinite(x) and math.isfinite(y)):
        raise ValueError(f"a point must be finite, not {(x, y)}")
    return x, y


class ImageGuard:
    """Notices that the caller has put another picture in an array, which is far cheaper than a copy."""

    def __init__(self, *images: Any) -> None:
        self._grids = {}
        for camera, image in enumerate(images):
            if isinstance(image, np.ndarray) and image.ndim > 1:
                grid = image[:: image.shape[0] // 8 or 1, :: image.shape[1] // 8 or 1]
                self._grids[camera] = grid, grid.copy()

    def check(self) -> None:
        """A few changes pass, since callers draw on their frames."""
        for camera, (now, then) in self._grids.items():
            if np.count_nonzero(~np.isclose(now, then, 0, 0, equal_nan=True)) > now.size / 3:
                raise ValueError(
                    f"the {CAMERAS[camera]} array has been overwritten since it was given to the tracker; "
                    "make this call before reusing it, or give the tracker a copy"
                )


def check_start(visible: Any, thermal: Any, box: Iterable[float], camera: str | None = None) -> Box:
    """The box, if it and the images can start a track; otherwise the ValueError that `init` would raise."""
    pair = CameraPair(CameraSettings())
    pair.take((visible, thermal), (None, None), 0.0)
    return check_box(pair, box, drawn_on(pair, camera))


def check_count(results: Mapping[int, Result], max_targets: int) -> None:
    """Refuse one target too many."""
    if len(results) >= max_targets:
        raise ValueError(f"there are {len(results)} targets already; remove one, or raise max_targets")


def check_unfollowed(results: Mapping[int, Result], box: Box, overlap: float = FOLLOWED) -> None:
    """Refuse a box in reference pixels on an object that is followed already."""
    for target, result in results.items():
        if result.state == State.TRACKING and iou(result.box, box) > overlap:
            raise ValueError(
                f"target {target} already follows the object in that box; remove it to start again"
            )


def drawn_on(pair: CameraPair, camera: str | None) -> int:
    """The camera of a first box: the one named, or else the visible one if this frame has it."""
    return camera_index(camera) if camera else VISIBLE if pair.cameras[VISIBLE].present else THERMAL


def check_box(pair: CameraPair, given: Iterable[float], index: int) -> Box:
    """The box, if it lies in this camera's image and the pair has a picture to start on."""
    box = as_box(given)
    width, height = size = _usable_size(pair, index, "box")
    inside = min(box.x + box.width, width) - max(box.x, 0), min(box.y + box.height, height) - max(box.y, 0)
    if min(inside) < MIN_SIDE or not box.share_inside(size) >= MIN_BOX_SHARE:
        raise ValueError(
            f"the box ({', '.join(f'{value:g}' for value in box)}) is outside the {width}x{height} "
            f"{CAMERAS[index]} image; at least {MIN_BOX_SHARE:.0%} of it, and {MIN_SIDE} pixels each way, "
            "must be inside"
        )
    return box


def check_point(pair: CameraPair, given: Iterable[float], index: int) -> np.ndarray:
    """The same for a click."""
    x, y = as_point(given)
    width, height = _usable_size(pair, index, "point")
    if not (0 <= x <= width and 0 <= y <= height):
        raise ValueError(f"the point ({x:g}, {y:g}) is outside the {width}x{height} {CAMERAS[index]} image")
    return np.array([x, y])


def _usable_size(pair: CameraPair, index: int, subject: str) -> Size:
    for camera in pair.cameras:
        if camera.health == Health.BROKEN:
            raise ValueError(f"the {camera.name} image is unusable: {camera.fault}")
    if all(camera.image is None for camera in pair.cameras):
        states = " and ".join(f"the {camera.name} image is {camera.health.value}" for camera in pair.cameras)
        raise ValueError(f"there is no picture to start on: {states}")
    camera = pair.cameras[index]
    if camera.size is None or not camera.present:
        raise ValueError(f"the {subject} is in the {camera.name} image, but this frame has none")
    return camera.size

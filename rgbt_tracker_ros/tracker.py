"""The public tracker: the cameras' stages in front of one algorithm."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, Size, camera_index
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.rig import CameraSettings, IntrinsicsPair, Rig
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, MIN_SIDE, Box
from rgbt_tracker_ros.core.result import Result, State

__all__ = ["Algorithm", "CameraSettings", "Tracker", "as_box", "check_start", "rehearse"]

FRAME_TIME = 1 / 30
STUCK_TIME = 0.5  # seconds with frozen pictures alone, after which the target is lost
MIN_BOX_SHARE = 0.25  # of its area inside the image

logger = logging.getLogger(__name__)


class Algorithm(Protocol):
    """What BIT and DFNet provide. Both boxes of a Result are in reference pixels here."""

    def start(self, frame: Frame, box: Box) -> Result:
        """Forget any earlier target and learn this one. The frame has at least one view."""

    def step(self, frame: Frame) -> Result:
        """Find the target in the next frame, which may have no view at all."""


class Tracker:
    """Follows one target. Get one from `create_tracker`."""

    def __init__(self, algorithm: Algorithm, settings: CameraSettings) -> None:
        self._algorithm, self._settings = algorithm, settings
        self._calibration = Calibration.load(Path(settings.calibration)) if settings.calibration else None
        self._lenses: IntrinsicsPair = (None, None)
        self.reset()

    @property
    def reference(self) -> int:
        """The camera whose pixels boxes are in: 0 for visible, 1 for thermal."""
        return self._rig.reference

    @property
    def size(self) -> Size:
        """The reference image's width and height."""
        return self._rig.cameras[self.reference].size or (0, 0)

    @property
    def registration(self) -> str:
        """Where the mapping between the cameras comes from: file, camera_info, images, assumed or none."""
        registration = self._rig.registration
        return registration.source if registration else "none"

    def set_intrinsics(self, visible: Intrinsics | None, thermal: Intrinsics | None) -> None:
        """Give the cameras' intrinsics for the frames that follow. A change is followed as a zoom."""
        self._lenses = visible, thermal

    def reset(self) -> None:
        """End the track."""
        self._rig = Rig(self._settings)
        self._last: Result | None = None
        self._clock = self._live_at = 0.0
        self._stamp: float | None = None
        self._logged: set[str] = set()
        self.health = (Health.ABSENT, Health.ABSENT)  # of the visible and the thermal camera
        self.advice: dict[str, str] = {}  # each fault of the images, with its remedy

    def warm_up(self) -> None:
        """Pay for compilation and device start-up now, so that the first track does not. Ends any track."""
        rehearse(self._algorithm)
        self.reset()

    def init(
        self,
        visible: np.ndarray | None,
        thermal: np.ndarray | None,
        box: Iterable[float],
        stamp: float | None = None,
        camera: str | None = None,
    ) -> Result:
        """Start a new track. An unusable input raises ValueError and leaves the current track alone.

        The box is in the reference image, unless `camera` is "thermal".
        """
        _check_stamp(stamp)
        rig = Rig(self._settings, self._calibration)
        rig.take((visible, thermal), self._lenses, 0.0)
        frame, target = rig.begin(_checked(rig, box, camera), camera_index(camera) if camera else None)
        if not any(view and view.covers(target) > 0 for view in frame.views):
            raise ValueError("the box is outside the view of the only camera that has a picture")
        if target.share_inside(frame.size) == 0:
            raise ValueError("the box is outside the visible camera's view; choose one that both cameras see")
        result = self._algorithm.start(frame, target)
        self.reset()
        self._rig, self._stamp = rig, stamp
        return self._conclude(result)

    def update(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, stamp: float | None = None
    ) -> Result:
        """Follow the target into the next frame, 1/30 s later unless `stamp` gives its time in seconds."""
        if self._last is None:
            raise ValueError("there is no track to update; call init first")
        self._take(visible, thermal, stamp)
        frame = self._rig.frame(self._last.box, self._last.state == State.TRACKING, self._clock)
        result = self._algorithm.step(frame)
        if result.state == State.TRACKING and self._nears_old_border(result.box):
            box = result.box.mapped(self._rig.into_image[self.reference])
            self._rig.rebase()
            result = self._algorithm.start(self._rig.frame(box, True, self._clock), box)
        return self._unless_stuck(self._conclude(result))

    def watch(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, stamp: float | None = None
    ) -> None:
        """Keep `health` and `advice` current while there is no track. Ends any track."""
        if self._last is not None:
            self.reset()
        self._take(visible, thermal, stamp)
        self._report()

    def _take(self, visible: Any, thermal: Any, stamp: float | None) -> None:
        _check_stamp(stamp)
        step = FRAME_TIME
        if stamp is not None:
            # After an init with no stamp, a first stamp near zero counts from it, and any other is a clock's.
            elapsed = float(stamp) - (self._clock if self._stamp is None else float(self._stamp))
            if 0 < elapsed < (1 if self._stamp is None else math.inf):
                step = min(elapsed, 3600.0)
            self._stamp = stamp
        elif self._stamp is not None:
            self._stamp += step
        self._clock += step
        self._rig.take((visible, thermal), self._lenses, self._clock)

    def _nears_old_border(self, box: Box) -> bool:
        """After a zoom out, the image reaches beyond the space in which the algorithm keeps its box."""
        into_image = self._rig.into_image[self.reference]
        if into_image is IDENTITY:
            return False
        around = Box.around(box.centre, 1.5 * box.size)
        return (
            around.mapped(into_image).share_inside(self.size) > around.share_inside(self._rig.extent) + 0.15
        )

    def _conclude(self, result: Result) -> Result:
        """Carry an algorithm's result into the images as they are now."""
        self._last, rig = result, self._rig
        self._report()
        thermal_box = None
        if rig.aligned or rig.anchor == THERMAL:
            thermal_box = _mapped(result.thermal_box or result.box, rig.into_image[THERMAL])
        into_image = rig.into_image[rig.reference]
        if into_image is IDENTITY:
            return replace(result, thermal_box=thermal_box)
        velocity = tuple((into_image[:2, :2] @ result.velocity).tolist())
        return replace(result, box=result.box.mapped(into_image), thermal_box=thermal_box, velocity=velocity)

    def _unless_stuck(self, result: Result) -> Result:
        """A stuck driver puts new stamps on an old picture, and a robot would chase that box for ever."""
        if Health.OK in self.health or Health.FROZEN not in self.health:
            self._live_at = self._clock
        stuck = self._clock - self._live_at > STUCK_TIME
        return result.as_lost("the only pictures are frozen") if stuck else result

    def _report(self) -> None:
        visible, thermal = self._rig.cameras
        self.health, self.advice = (visible.health, thermal.health), self._rig.advice()
        for key in self.advice.keys() - self._logged:
            logger.warning("%s", self.advice[key])
            self._logged.add(key)


def rehearse(algorithm: Algorithm) -> None:
    """Take an algorithm through a start, some tracking and a search."""
    noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    scene = cv2.resize(noise, (320, 240))
    rehearsal = Tracker(algorithm, CameraSettings())
    rehearsal.init(scene, scene, (140, 100, 30, 40))
    for image in (np.roll(scene, 1, 1), np.roll(scene, 2, 1), scene[::-1], scene[:, ::-1]):
        rehearsal.update(image, image)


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


def check_start(visible: Any, thermal: Any, box: Iterable[float], camera: str | None = None) -> Box:
    """The box, if it and the images can start a track; otherwise the ValueError that `init` would raise."""
    rig = Rig(CameraSettings())
    rig.take((visible, thermal), (None, None), 0.0)
    return _checked(rig, box, camera)


def _checked(rig: Rig, given: Iterable[float], drawn_on: str | None) -> Box:
    box = as_box(given)
    for camera in rig.cameras:
        if camera.health == Health.BROKEN:
            raise ValueError(f"the {camera.name} image is unusable: {camera.fault}")
    if all(camera.image is None for camera in rig.cameras):
        states = " and ".join(f"the {camera.name} image is {camera.health.value}" for camera in rig.cameras)
        raise ValueError(f"there is no picture to start on: {states}")
    default = VISIBLE if rig.cameras[VISIBLE].size else THERMAL
    camera = rig.cameras[camera_index(drawn_on) if drawn_on else default]
    if camera.size is None:
        raise ValueError(f"the box is in the {camera.name} image, but this frame has none")
    width, height = camera.size
    inside = min(box.x + box.width, width) - max(box.x, 0), min(box.y + box.height, height) - max(box.y, 0)
    if min(inside) < MIN_SIDE or not box.share_inside(camera.size) >= MIN_BOX_SHARE:
        raise ValueError(
            f"the box ({', '.join(f'{value:g}' for value in box)}) is outside the {width}x{height} "
            f"{camera.name} image; at least {MIN_BOX_SHARE:.0%} of it, and {MIN_SIDE} pixels each way, "
            "must be inside"
        )
    return box


def _check_stamp(stamp: Any) -> None:
    if stamp is not None and not (isinstance(stamp, Real) and math.isfinite(stamp)):
        raise ValueError(f"stamp must be a finite number of seconds, not {stamp!r}")


def _mapped(box: Box, affine: np.ndarray) -> Box:
    return box if affine is IDENTITY else box.mapped(affine)

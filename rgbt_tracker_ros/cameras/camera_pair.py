"""Both cameras from frame to frame: two arrays in, a Frame out. It knows nothing of any target."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera import Camera
from rgbt_tracker_ros.cameras.ego_motion import EgoMotion
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, Size
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.registration import ASSUMED, IMAGES, Registration
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.faults import Advice, Fault, Problem
from rgbt_tracker_ros.core.geometry import IDENTITY
from rgbt_tracker_ros.core.settings import setting

IntrinsicsPair = tuple[Intrinsics | None, Intrinsics | None]
STUCK_TIME = 0.5  # seconds with frozen pictures alone, after which no target can be vouched for


@dataclass(frozen=True)
class CameraSettings:
    calibration: str = setting(
        "", "A file from `rgbt-tracker calibrate` that maps one camera onto the other."
    )
    estimate_registration: bool = setting(
        True, "Estimate the cameras' mapping from the images, and replace one that they clearly contradict."
    )
    frozen_time: float = setting(
        0.3, "How long a camera may repeat one picture before it counts as frozen.", "s", low=0
    )


class CameraPair:
    """`take` judges two images. `next_frame` then gives them to the tracks, or `first_frame` to a new one."""

    def __init__(self, settings: CameraSettings, calibration: Calibration | None = None) -> None:
        self.cameras = Camera(VISIBLE), Camera(THERMAL)
        self.reference = VISIBLE  # the camera whose pixels boxes are in
        self.registration: Registration | None = None  # once both cameras' sizes are known
        self.images: tuple[Any, Any] = (None, None)  # as last taken
        self.time = 0.0  # of the images last taken, in seconds
        self._settings, self._calibration = settings, calibration
        self._ego_motion = EgoMotion()
        self._changes = [IDENTITY, IDENTITY]  # from each camera's earlier pixels to its present ones
        self._resized = False
        self._left_out = [False, False]
        self._revision = 0
        self._elapsed = self._live_at = 0.0

    @property
    def size(self) -> Size:
        """The reference image's width and height."""
        return self.cameras[self.reference].size or (0, 0)

    @property
    def aligned(self) -> bool:
        return self.registration is not None and self.registration.usable

    @property
    def stuck(self) -> bool:
        """A stuck driver puts new stamps on an old picture, and a robot would chase that box for ever."""
        return self.time - self._live_at > STUCK_TIME

    def copy(self) -> CameraPair:
        """A pair that knows the same, and can be shown other images without a trace in this one."""
        other = copy.copy(self)
        other.cameras = self.cameras[VISIBLE].copy(), self.cameras[THERMAL].copy()
        other.registration = self.registration and self.registration.copy()
        other._ego_motion = EgoMotion()
        return other

    def take(self, images: tuple[Any, Any], intrinsics: IntrinsicsPair, elapsed: float) -> None:
        """Judge the next images, which are this many seconds later."""
        self.images, self.time, self._elapsed = images, self.time + elapsed, elapsed
        self._changes, self._left_out, self._resized = [IDENTITY, IDENTITY], [False, False], False
        for camera, image, lens in zip(self.cameras, images, intrinsics, strict=True):
            size, change = camera.size, camera.take(image, lens, self.time)
            if change is not None and camera.size:
                self._changes[camera.index] = change
                self._resized |= size != camera.size
                if self.registration:
                    self.registration.move(camera.index, change, camera.size)
        for camera, other in (self.cameras, self.cameras[::-1]):
            # A scene can stand still, but a real sensor's noise does not.
            limit = camera.changed + self._settings.frozen_time
            if camera.repeated and self.time > limit and (camera.noisy or other.moved > limit):
                camera.health = Health.FROZEN
                self._left_out[camera.index] = other.changed > limit
        healths = [camera.health for camera in self.cameras]
        if Health.OK in healths or Health.FROZEN not in healths:
            self._live_at = self.time

    def next_frame(self) -> Frame:
        """The images just taken, with how the picture has moved since the last ones."""
        before = self._mapping
        self._register()
        if self.registration and self._settings.estimate_registration:
            self.registration.advance(self.whole_views, self.time)
        change, remapping = self._changes[self.reference], IDENTITY
        if (now := self._mapping) is not before and not np.array_equal(now, before):
            self._revision += 1
            remapping = (
                np.linalg.inv(now) @ before if self.reference == VISIBLE else now @ np.linalg.inv(before)
            )
        if change is not IDENTITY or remapping is not IDENTITY:
            self._ego_motion = EgoMotion()
        frame = self._frame()
        return frame._replace(motion=self._ego_motion.follow(frame), change=change, remapping=remapping)

    def first_frame(self, drawn_on: int) -> Frame:
        """The images just taken, for a box in this camera while no other track depends on the reference."""
        if self._resized:  # as when one tracker goes on to another recording
            self.registration = None
        self._register()
        both = all(camera.health == Health.OK for camera in self.cameras)
        if self.registration and self._settings.estimate_registration and both:
            visible, thermal = (camera.whole_view() for camera in self.cameras)
            self.registration.estimate_now(visible, thermal, self.time)
        # A box never goes through a mapping that has been rejected, so it may have to stay where it is.
        in_visible = self.cameras[VISIBLE].present and (drawn_on == VISIBLE or self.aligned)
        self.reference = VISIBLE if in_visible else THERMAL
        frame, self._ego_motion = self._frame(), EgoMotion()
        self._ego_motion.follow(frame)
        return frame

    def refer_to(self, camera: int) -> None:
        """Give the next frame in this camera's pixels. No track may depend on the reference."""
        if camera != self.reference:
            self.reference, self._ego_motion = camera, EgoMotion()

    def into_image(self, camera: int) -> np.ndarray:
        """From reference pixels to this camera's."""
        if camera == self.reference or self._mapping is IDENTITY:
            return IDENTITY
        return self._mapping if camera == THERMAL else np.linalg.inv(self._mapping)

    def whole_views(self) -> tuple[View, View] | None:
        """Both pictures, if they are new and so of one instant."""
        if any(camera.health != Health.OK or camera.repeated for camera in self.cameras):
            return None
        return self.cameras[VISIBLE].whole_view(), self.cameras[THERMAL].whole_view()

    def report(self, mismatched: bool) -> tuple[tuple[Health, Health], Advice]:
        """Each camera's health, and what is wrong. `mismatched`: the targets refute the assumed mapping."""
        healths, advice = [camera.health for camera in self.cameras], {}
        for camera in self.cameras:
            name = camera.name
            if camera.health == Health.BROKEN:
                advice[Fault(Problem.BROKEN, name)] = f"the {name} frame is left out: {camera.fault}"
            elif camera.health == Health.BLANK:
                advice[Fault(Problem.BLANK, name)] = f"the {name} image is blank: dark, covered or shuttered"
            elif camera.health == Health.FROZEN:
                advice[Fault(Problem.FROZEN, name)] = (
                    f"the {name} image is frozen; if no shutter explains it, check the driver"
                )
        if self.registration and self.cameras[1 - self.reference].present:
            rejected = mismatched or not self.aligned
            if rejected and healths[1 - self.reference] == Health.OK:
                healths[1 - self.reference] = Health.UNALIGNED
            advice |= self._mapping_advice(self.registration, rejected)
        return (healths[VISIBLE], healths[THERMAL]), advice

    def _mapping_advice(self, registration: Registration, rejected: bool) -> Advice:
        if registration.overruled:
            remedy = "the images contradict the calibration file, and overrule it; calibrate again"
            return {Fault(Problem.CALIBRATION_OVERRULED): remedy}
        if registration.source not in (ASSUMED, IMAGES) or not (len(set(registration.sizes)) > 1 or rejected):
            return {}
        problem, effect = Problem.MAPPING_ASSUMED, "they are assumed to show the same view"
        if registration.source == IMAGES:
            problem = Problem.MAPPING_ESTIMATED
            effect = "the mapping was estimated from them, which fails in the dark"
        elif rejected:
            problem = Problem.MAPPING_REJECTED
            effect = (
                f"the {self.cameras[1 - self.reference].name} one is left out until they can be matched, "
                f"and boxes are in the {self.cameras[self.reference].name} one"
            )
        visible, thermal = ("{}x{}".format(*size) for size in registration.sizes)
        return {
            Fault(problem): f"the visible image is {visible} and the thermal one {thermal}, with no "
            f"calibration, so {effect}; run `rgbt-tracker calibrate` and set calibration"
        }

    def _register(self) -> None:
        visible, thermal = self.cameras
        if self.registration is None and visible.size and thermal.size:
            self.registration = Registration((visible.size, thermal.size), self._calibration)
        if self.registration and visible.lens and thermal.lens:
            self.registration.offer_intrinsics(visible.lens, thermal.lens)

    @property
    def _mapping(self) -> np.ndarray:
        """From visible pixels to thermal ones."""
        return self.registration.mapping if self.registration else IDENTITY

    def _frame(self) -> Frame:
        views: list[View | None] = [None, None]
        for index, camera in enumerate(self.cameras):
            usable = camera.image is not None and not self._left_out[index]
            if usable and (index == self.reference or self.aligned):
                views[index] = camera.view(self.into_image(index), self._revision)
        doubtful = bool(self.registration and self.registration.doubtful)
        return Frame(views[VISIBLE], views[THERMAL], self.size, self._elapsed, mapping_in_doubt=doubtful)

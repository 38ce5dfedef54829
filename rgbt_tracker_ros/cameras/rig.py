"""Both cameras during one track: from two arrays to the Frame that an algorithm sees.

An algorithm works in the pixels that the reference image had when the track began. A later zoom or resize
changes only the maps from there into each image, so nothing that was learned is lost.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera import Camera
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, Size
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.mismatch import mismatched
from rgbt_tracker_ros.cameras.registration import ASSUMED, IMAGES, Registration
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import IDENTITY, Box
from rgbt_tracker_ros.core.settings import setting

IntrinsicsPair = tuple[Intrinsics | None, Intrinsics | None]


@dataclass(frozen=True)
class CameraSettings:
    calibration: str = setting(
        "", "A file from `rgbt-tracker calibrate` that maps one camera onto the other."
    )
    estimate_registration: bool = setting(
        True, "Find that mapping from the images, and replace it when they clearly contradict it."
    )
    frozen_time: float = setting(
        0.3, "How long a camera may repeat one picture before it counts as frozen.", "s", low=0
    )


class Rig:
    def __init__(self, settings: CameraSettings, calibration: Calibration | None = None) -> None:
        self.cameras = Camera(VISIBLE), Camera(THERMAL)
        self.reference = VISIBLE
        self.registration: Registration | None = None  # once both cameras' sizes are known
        self.extent: Size = (0, 0)  # of the algorithm's space
        self.into_image = [IDENTITY, IDENTITY]  # from that space, for each camera
        self._settings, self._calibration = settings, calibration
        self.anchor = VISIBLE  # the camera that stays put when the mapping changes: it knows the target
        self._revisions = [0, 0]
        self._left_out = [False, False]

    @property
    def aligned(self) -> bool:
        return self.registration is not None and self.registration.usable

    def take(self, images: tuple[Any, Any], intrinsics: IntrinsicsPair, now: float) -> None:
        """Judge the next images."""
        for camera, image, lens in zip(self.cameras, images, intrinsics, strict=True):
            change = camera.take(image, lens, now)
            if change is not None and camera.size:
                self.into_image[camera.index] = change @ self.into_image[camera.index]
                if self.registration:
                    self.registration.move(camera.index, change, camera.size)
        for camera, other in (self.cameras, self.cameras[::-1]):
            # A scene can stand still, but a real sensor's noise does not.
            limit = camera.changed + self._settings.frozen_time
            frozen = camera.repeated and now > limit and (camera.noisy or other.moved > limit)
            if frozen:
                camera.health = Health.FROZEN
            self._left_out[camera.index] = frozen and other.changed > limit

    def begin(self, box: Box, drawn_on: int | None) -> tuple[Frame, Box]:
        """The first frame, from the images just taken, and the box in the reference image."""
        self.reference = VISIBLE if self.cameras[VISIBLE].size else THERMAL
        drawn_on = self.reference if drawn_on is None else drawn_on
        self.anchor = drawn_on if self.cameras[drawn_on].image is not None else 1 - drawn_on
        self._register()
        if self.registration and self._settings.estimate_registration and (views := self.whole_views()):
            self.registration.estimate_now(*views)
        self.rebase()
        box = box if drawn_on == self.reference else box.mapped(np.linalg.inv(self.into_image[drawn_on]))
        return self._frame(box, True, 0.0), box

    def frame(self, target: Box, certain: bool, now: float) -> Frame:
        """The images just taken, given the target's last box and whether it was really seen there."""
        before = self.registration.mapping if self.registration else None
        self._register()
        if self.registration:
            if self._settings.estimate_registration:
                self.registration.advance(self.whole_views, now)
            if self.registration.mapping is not before:
                other = 1 - self.anchor
                self.into_image[other] = self._across(self.anchor) @ self.into_image[self.anchor]
                self._revisions[other] += 1
        return self._frame(target, certain, now)

    def rebase(self) -> None:
        """Make the algorithm's space the reference image as it is now."""
        self.extent = self.cameras[self.reference].size or self.extent
        self.into_image[self.reference] = IDENTITY
        if self.registration:
            self.into_image[1 - self.reference] = self._across(self.reference)

    def advice(self) -> dict[str, str]:
        """What is wrong with the images and what to do, by a key that lasts as long as the fault."""
        advice = {}
        for camera in self.cameras:
            if camera.health == Health.BROKEN:
                advice[f"{camera.name} broken"] = f"the {camera.name} frame is left out: {camera.fault}"
            elif camera.health == Health.BLANK:
                advice[f"{camera.name} blank"] = (
                    f"the {camera.name} image is blank: dark, covered or shuttered"
                )
            elif camera.health == Health.FROZEN:
                advice[f"{camera.name} frozen"] = (
                    f"the {camera.name} image is frozen; if no shutter explains it, check the driver"
                )
        registration = self.registration
        if registration and registration.overruled:
            advice["calibration"] = (
                "the images contradict the calibration file, and overrule it; calibrate again"
            )
        elif (
            registration
            and registration.source in (ASSUMED, IMAGES)
            and (len(set(registration.sizes)) > 1 or not self.aligned)
        ):
            visible, thermal = ("{}x{}".format(*size) for size in registration.sizes)
            effect = "they are assumed to show the same view"
            if registration.source == IMAGES:
                effect = "the mapping was estimated from them, which fails in the dark"
            elif not self.aligned:
                effect = f"the {self.cameras[1 - self.anchor].name} one is left out until they can be matched"
            advice[f"mapping {registration.source}"] = (
                f"the visible image is {visible} and the thermal one {thermal}, with no calibration, "
                f"so {effect}; run `rgbt-tracker calibrate` and set calibration"
            )
        return advice

    def _register(self) -> None:
        visible, thermal = self.cameras
        if self.registration is None and visible.size and thermal.size:
            self.registration = Registration((visible.size, thermal.size), self._calibration)
        if self.registration and visible.lens and thermal.lens:
            self.registration.offer_intrinsics(visible.lens, thermal.lens)

    def _across(self, camera: int) -> np.ndarray:
        """From this camera's pixels to the other's."""
        assert self.registration is not None
        mapping = self.registration.mapping
        return mapping if camera == VISIBLE else np.linalg.inv(mapping)

    def whole_views(self) -> tuple[View, View] | None:
        """Both pictures, if they are new and so of one instant."""
        if any(camera.health != Health.OK or camera.repeated for camera in self.cameras):
            return None
        return self.cameras[VISIBLE].whole_view(), self.cameras[THERMAL].whole_view()

    def _frame(self, target: Box, certain: bool, now: float) -> Frame:
        views: list[View | None] = [None, None]
        for index, camera in enumerate(self.cameras):
            if camera.image is None or self._left_out[index]:
                continue
            if index != self.anchor and not self.aligned:
                camera.health = Health.UNALIGNED
                continue
            into_image = self.into_image[index]
            camera.condition(target if into_image is IDENTITY else target.mapped(into_image), certain, now)
            views[index] = View(
                camera.image, into_image, camera.levels, self._revisions[index], camera.repeated
            )
        visible, thermal = views
        registration = self.registration
        if (
            registration
            and registration.unjudged
            and self.anchor == VISIBLE
            and certain
            and visible
            and thermal
        ):
            registration.mismatched = mismatched(visible, thermal, target)
            if registration.mismatched:
                self.cameras[THERMAL].health, thermal = Health.UNALIGNED, None
        return Frame(visible, thermal, self.extent, now)

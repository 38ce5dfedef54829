"""The public tracker: the camera pair in front of a track manager, and the targets by id."""

from __future__ import annotations

import contextlib
import copy
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera_pair import CameraPair, CameraSettings, IntrinsicsPair
from rgbt_tracker_ros.cameras.images import Size, camera_index
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.stream import Timeline
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.faults import Advice, Fault
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.tracking import click
from rgbt_tracker_ros.tracking.acquisition import Acquisition
from rgbt_tracker_ros.tracking.evidence_log import EvidenceLog
from rgbt_tracker_ros.tracking.proposals import Proposal, Proposer
from rgbt_tracker_ros.tracking.refusals import (
    ImageGuard,
    as_box,
    check_box,
    check_count,
    check_point,
    check_unfollowed,
    drawn_on,
)
from rgbt_tracker_ros.tracking.target import Manager, Target
from rgbt_tracker_ros.tracking.track import Judgement

FRAME_TIME = 1 / 30
MAX_DETECTIONS = 300  # in one frame

Image = np.ndarray | None
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackerSettings(CameraSettings):
    max_targets: int = setting(16, "The most targets that are followed at once.", low=1, high=256)
    acquire: str = setting(
        "never",
        "With proposals, tracks start automatically on moving or warm objects.",
        choices=("never", "proposals"),
    )
    evidence_log: str = setting("", "A file that the verifier's evidence is appended to, as JSON lines.")


class Tracker:
    """Follows any number of targets. Get one from `create_tracker`.

    A refusal is a ValueError, and leaves every track as it was.
    """

    def __init__(self, manager: Manager, settings: TrackerSettings) -> None:
        self._manager = manager
        calibration = Calibration.load(Path(settings.calibration)) if settings.calibration else None
        self._cameras = CameraPair(settings, calibration)
        self._intrinsics: IntrinsicsPair = (None, None)
        self._frame: Frame | None = None  # the one last given
        self._guard = ImageGuard()  # of its arrays
        self._stamp: float | None = None  # its time on the caller's clock
        self._timeline = Timeline()
        self._last_id = 0
        self._detections: list[Box] = []  # for the next frame
        self._logged: set[Fault] = set()
        self._proposer = Proposer()
        self._evidence_log = EvidenceLog(settings.evidence_log) if settings.evidence_log else None
        self.acquires = settings.acquire == "proposals"
        self.max_targets = settings.max_targets
        self.health = (Health.ABSENT, Health.ABSENT)  # of the visible and the thermal camera
        self.faults: Advice = {}  # each fault of the images, with its remedy
        self.reset()

    @property
    def reference(self) -> int:
        """The camera whose pixels boxes are in: 0 for visible, 1 for thermal."""
        return self._cameras.reference

    @property
    def size(self) -> Size:
        """The reference image's width and height."""
        return self._cameras.size

    @property
    def registration(self) -> str:
        """Where the mapping between the cameras comes from: file, camera_info, images, assumed or none."""
        registration = self._cameras.registration
        return registration.source if registration else "none"

    @property
    def advice(self) -> dict[str, str]:
        """`faults`, by name."""
        return {str(fault): remedy for fault, remedy in self.faults.items()}

    @property
    def primary(self) -> int | None:
        """The id of the selected target, or else of the oldest."""
        return self._selected if self._selected in self._targets else next(iter(self._targets), None)

    @property
    def searching(self) -> bool:
        """Whether any target is still followed or searched for."""
        return not all(target.track.given_up for target in self._targets.values())

    @property
    def tracks(self) -> dict[int, Any]:
        """The manager's own track of each target, for fitting its models."""
        return {key: target.track for key, target in self._targets.items()}

    @property
    def judgements(self) -> dict[int, Sequence[Judgement]]:
        """For each target, the candidates of the last frame with the verifier's evidence and verdict."""
        return {key: target.track.judgements for key, target in self._targets.items()}

    def set_intrinsics(self, visible: Intrinsics | None, thermal: Intrinsics | None) -> None:
        """Give the cameras' intrinsics for the frames that follow. A change is followed as a zoom."""
        self._intrinsics = visible, thermal

    def reset(self) -> None:
        """End every track. What is known of the cameras is kept."""
        self._targets: dict[int, Target] = {}
        self._selected: int | None = None
        self._acquisition, self._acquired = Acquisition(), set[int]()
        self.results: dict[int, Result] = {}  # of every target, oldest first

    def warm_up(self) -> None:
        """Pay for compilation and device start-up now, so that the first track does not."""
        noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
        scene = cv2.resize(noise, (320, 240))
        tracker = Tracker(self._manager, TrackerSettings())
        tracker.init(scene, scene, (140, 100, 30, 40))
        for image in (np.roll(scene, 1, 1), np.roll(scene, 2, 1), scene[::-1], scene[:, ::-1]):
            tracker.update(image, image)
        tracker = Tracker(self._manager, TrackerSettings())
        for image in (scene, cv2.rectangle(scene.copy(), (100, 100, 60, 20), (255, 255, 255), cv2.FILLED)):
            for _ in range(3):
                tracker.watch(image, image)
            tracker.propose()

    def init(
        self,
        visible: Image,
        thermal: Image,
        box: Iterable[float],
        stamp: float | None = None,
        camera: str | None = None,
    ) -> Result:
        """End every track, and start one. The box is in the reference image, unless `camera` is "thermal"."""
        stamp, cameras = _as_stamp(stamp), self._cameras.copy()
        cameras.take((visible, thermal), self._intrinsics, copy.copy(self._timeline).step(stamp, FRAME_TIME))
        index = drawn_on(cameras, camera)
        checked = check_box(cameras, box, index)
        frame = cameras.first_frame(index)
        target = Target(self._manager, cameras, frame, checked, index)
        self.reset()
        self._cameras, self._frame, self._stamp, self._timeline = cameras, frame, stamp, Timeline()
        self._timeline.step(stamp or 0.0, FRAME_TIME)
        self._guard = ImageGuard(visible, thermal)
        self._proposer.note(frame)
        self._keep(target)
        return self.results[self._last_id]

    def watch(self, visible: Image, thermal: Image, stamp: float | None = None) -> None:
        """Take every track into the next frame, 1/30 s later unless `stamp` gives its time in seconds."""
        stamp = _as_stamp(stamp)
        # After frames with no stamp, a first stamp near zero counts from `init`, and any other is a clock's.
        elapsed = self._timeline.step(stamp, FRAME_TIME, 1.0 if self._stamp is None else math.inf)
        self._stamp = self._stamp if stamp is None else stamp
        self._cameras.take((visible, thermal), self._intrinsics, min(elapsed, 3600.0))
        if not self._targets and (visible is not None or thermal is not None):
            self._cameras.refer_to(drawn_on(self._cameras, None))
        frame = self._frame = self._cameras.next_frame()
        self._guard = ImageGuard(visible, thermal)
        self._proposer.note(frame)
        frame = frame._replace(detections=self._detections, proposals=self._proposer.boxes)
        self._detections = []
        views = {each.track: each.see(frame) for each in self._targets.values()}
        if self.acquires:
            views = {
                each.track: self._acquisition.offer(views[each.track], each)
                for each in self._targets.values()
            }
        failures = self._manager.step(views)
        self.results = {
            key: each.result(self._cameras, failures.get(each.track)) for key, each in self._targets.items()
        }
        self._report()
        if self._evidence_log:
            self._evidence_log.append(self._stamp, self.judgements)
        if failures and len(failures) == len(self._targets):
            raise next(iter(failures.values()))
        for target in self._targets.values():
            if failure := failures.get(target.track):
                target.log_first(failure)
        if self.acquires:
            self._acquire(frame)

    def update(self, visible: Image, thermal: Image, stamp: float | None = None) -> Result:
        """`watch` the next frame, and return the primary target's result."""
        if self._targets or self.acquires:
            self.watch(visible, thermal, stamp)
        if (primary := self.primary) is None:
            remedy = "use watch and results until one is acquired" if self.acquires else "call init first"
            raise ValueError(f"there is no track to update; {remedy}")
        return self.results[primary]

    def propose(self) -> list[Proposal]:
        """What moves against the ground or stands out warm in the frame last given, best first."""
        self._last_frame("look at")
        return self._proposer.propose()

    def box_at(
        self, x: float, y: float, camera: str | None = None, earlier: tuple[Image, Image] | None = None
    ) -> Box:
        """The box of the object at a point of the frame last given. Both are in the image that `add` takes.

        For a click that comes late, `earlier` has the visible and the thermal image that it was made on.
        """
        frame, cameras = self._last_frame("click on"), self._cameras.copy()
        if earlier:
            cameras.take(earlier, self._intrinsics, FRAME_TIME)
        index = drawn_on(cameras, camera) if camera or not self._targets else self.reference
        point = check_point(cameras, (x, y), index)
        if earlier or index != self.reference or not self._targets:
            frame = cameras.first_frame(index)
        into_image = cameras.into_image(index)
        across, down, _ = np.linalg.solve(into_image, [*point, 1])
        find = getattr(self._manager, "box_at", click.box_at)  # a segmenter takes the click as its prompt
        box = find(click.around(frame, across, down), across, down)
        if box is None:
            raise ValueError(
                f"nothing at ({x:g}, {y:g}) stands apart from its surroundings; "
                "click the middle of the object, or draw a box around it"
            )
        return box.limited(frame.size).mapped(into_image)

    def add(
        self,
        box: Iterable[float],
        camera: str | None = None,
        earlier: Iterable[tuple[Image, Image, float]] = (),
        replace: bool = False,
    ) -> int:
        """Follow one more target, from a box on the frame last given, and return its id.

        For a box that comes late, `earlier` has the visible image, the thermal image and the stamp of the
        frame that it was drawn on, and then of any frames between that one and the last. With `replace`,
        the other tracks end once the box has been accepted.
        """
        frame, cameras, earlier = self._last_frame("add a target on"), self._cameras.copy(), iter(earlier)
        if not replace:
            check_count(self.results, self.max_targets)
        first = next(earlier, None)
        if first:
            cameras.take(first[:2], self._intrinsics, FRAME_TIME)
        alone = replace or not self._targets
        index = drawn_on(cameras, camera) if camera or alone else self.reference
        checked = check_box(cameras, box, index)
        if alone:
            frame = cameras.first_frame(index)
        elif first:
            frame = cameras.next_frame()
        target = Target(self._manager, cameras, frame, checked, index)
        if first:
            last = *self._cameras.images, self._stamp
            frame = self._catch_up(target, cameras, first[2], chain(earlier, [last]))
        if alone:
            self.reset()
            if cameras.reference != self.reference:
                self._proposer.note(frame.at_rest())
            self._cameras, self._frame = cameras, frame
        else:
            check_unfollowed(self.results, target.track.result.box)
        return self._keep(target)

    def suggest(self, boxes: Iterable[Iterable[float]], camera: str | None = None) -> None:
        """Offer a detector's boxes for the next frame, in the reference image or in `camera`'s.

        They are only candidates: one on a target corrects its box, and a lost one is sought among the rest.
        """
        index = camera_index(camera) if camera else self.reference
        if index == self.reference or self._cameras.aligned:
            into_reference, self._detections = np.linalg.inv(self._cameras.into_image(index)), []
            for box in islice(boxes, MAX_DETECTIONS):
                with contextlib.suppress(ValueError):
                    self._detections.append(as_box(box).mapped(into_reference).limited(self.size))

    def remove(self, id: int) -> None:
        """Stop following this target."""
        result = self.results[self._known(id)]
        if self.acquires and result.state != State.LOST:
            self._acquisition.dismiss(result.box)
        del self._targets[id]
        self._acquired.discard(id)
        self.results = {key: result for key, result in self.results.items() if key != id}

    def select(self, id: int) -> None:
        """Make this target the primary one."""
        self._selected = self._known(id)

    def _known(self, id: Any) -> int:
        if isinstance(id, bool) or not isinstance(id, int | np.integer) or id not in self._targets:
            known = ", ".join(map(str, self._targets))
            raise ValueError(
                f"there is no target {id!r}; " + (f"choose from {known}" if known else "add one first")
            )
        return int(id)

    def _last_frame(self, purpose: str) -> Frame:
        if self._frame is None:
            raise ValueError(f"there is no frame to {purpose}; call watch or init first")
        self._guard.check()
        return self._frame

    def _acquire(self, frame: Frame) -> None:
        for key in [key for key in self._acquired if self._targets[key].track.given_up]:
            self.remove(key)
        targets = self._targets.values()
        self._acquisition.follow(frame, self._proposer.propose(), targets)
        if len(targets) < self.max_targets and (box := self._acquisition.new_box(frame, targets)):
            with contextlib.suppress(ValueError):  # no camera with a picture sees it
                target = Target(self._manager, self._cameras, frame, box, self.reference)
                self._acquired.add(self._keep(target))

    def _catch_up(
        self, target: Target, cameras: CameraPair, stamp: float, frames: Iterable[tuple[Image, Image, Any]]
    ) -> Frame:
        """Take one target alone through frames that the others have seen, and return the last."""
        timeline = Timeline()
        timeline.step(stamp, FRAME_TIME)
        for visible, thermal, later in frames:
            cameras.take((visible, thermal), self._intrinsics, timeline.step(later, FRAME_TIME))
            frame = cameras.next_frame()
            for error in self._manager.step({target.track: target.see(frame)}).values():
                raise error
        return frame

    def _keep(self, target: Target) -> int:
        self._last_id += 1
        self._targets[self._last_id] = target
        self.results = self.results | {self._last_id: target.result(self._cameras)}
        self._report()
        return self._last_id

    def _report(self) -> None:
        mismatched = any(target.viewpoint.mismatched for target in self._targets.values())
        self.health, self.faults = self._cameras.report(mismatched)
        for fault in self.faults.keys() - self._logged:
            logger.warning("%s", self.faults[fault])
            self._logged.add(fault)


def _as_stamp(stamp: Any) -> float | None:
    if stamp is not None and not (isinstance(stamp, float | Real) and math.isfinite(stamp)):
        raise ValueError(f"stamp must be a finite number of seconds, not {stamp!r}")
    return None if stamp is None else float(stamp)

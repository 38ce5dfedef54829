"""The public tracker: the camera pair in front of a track manager, and the targets by id."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera_pair import CameraPair, CameraSettings, IntrinsicsPair
from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL, Size, camera_index
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.stream import Timeline
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.cameras.viewpoint import Viewpoint
from rgbt_tracker_ros.core.faults import Advice, Fault
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.tracking.refusals import as_box, check_box, check_room, check_start, drawn_on
from rgbt_tracker_ros.tracking.track import Judgement

__all__ = ["Tracker", "TrackerSettings", "as_box", "check_room", "check_start"]

FRAME_TIME = 1 / 30
MAX_DETECTIONS = 300  # in one frame

Image = np.ndarray | None
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackerSettings(CameraSettings):
    max_targets: int = setting(16, "The most targets that are followed at once.", low=1, high=256)
    evidence_log: str = setting("", "A file that the verifier's evidence is appended to, as JSON lines.")


class Manager(Protocol):
    """A TrackManager, or the IndependentTracks of a published algorithm."""

    def start(self, frame: Frame, box: Box) -> Any:
        """A new track, with a `result`, `judgements` and `given_up`. The frame has at least one view."""

    def step(self, frames: Mapping[Any, Frame]) -> Mapping[Any, Exception]:
        """Take each track through its view of the next frame, and return those that failed."""


@dataclass
class _Target:
    viewpoint: Viewpoint
    track: Any

    def see(self, frame: Frame) -> Frame:
        return self.viewpoint.see(frame, self.track.result.box, self.track.result.state == State.TRACKING)


class Tracker:
    """Follows any number of targets. Get one from `create_tracker`.

    A refusal is a ValueError, and leaves every track as it was.
    """

    def __init__(self, manager: Manager, settings: TrackerSettings) -> None:
        self._manager, self._settings = manager, settings
        calibration = Calibration.load(Path(settings.calibration)) if settings.calibration else None
        self._cameras = CameraPair(settings, calibration)
        self._intrinsics: IntrinsicsPair = (None, None)
        self._frame: Frame | None = None  # the one last given
        self._stamp: float | None = None  # its time on the caller's clock
        self._timeline = Timeline()
        self._last_id = 0
        self._detections: list[Box] = []  # for the next frame
        self._logged: set[Fault] = set()
        self.max_targets = settings.max_targets
        self.health = (Health.ABSENT, Health.ABSENT)  # of the visible and the thermal camera
        self.faults: Advice = {}  # each fault of the images, with its remedy
        self.reset()
        self._log_evidence()  # so that a file that cannot be written is refused now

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
    def judgements(self) -> dict[int, Sequence[Judgement]]:
        """For each target, the candidates of the last frame with the verifier's evidence and verdict."""
        return {key: target.track.judgements for key, target in self._targets.items()}

    def set_intrinsics(self, visible: Intrinsics | None, thermal: Intrinsics | None) -> None:
        """Give the cameras' intrinsics for the frames that follow. A change is followed as a zoom."""
        self._intrinsics = visible, thermal

    def reset(self) -> None:
        """End every track. What is known of the cameras is kept."""
        self._targets: dict[int, _Target] = {}
        self._selected: int | None = None
        self.results: dict[int, Result] = {}  # of every target, oldest first

    def warm_up(self) -> None:
        """Pay for compilation and device start-up now, so that the first track does not."""
        noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
        scene = cv2.resize(noise, (320, 240))
        tracker = Tracker(self._manager, TrackerSettings())
        tracker.init(scene, scene, (140, 100, 30, 40))
        for image in (np.roll(scene, 1, 1), np.roll(scene, 2, 1), scene[::-1], scene[:, ::-1]):
            tracker.update(image, image)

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
        target = self._start(cameras, frame, checked, index)
        self.reset()
        self._cameras, self._frame, self._stamp, self._timeline = cameras, frame, stamp, Timeline()
        self._timeline.step(stamp or 0.0, FRAME_TIME)
        self._keep(target)
        return self.results[self._last_id]

    def watch(self, visible: Image, thermal: Image, stamp: float | None = None) -> None:
        """Take every track into the next frame, 1/30 s later unless `stamp` gives its time in seconds."""
        stamp = _as_stamp(stamp)
        # After frames with no stamp, a first stamp near zero counts from `init`, and any other is a clock's.
        elapsed = self._timeline.step(stamp, FRAME_TIME, 1.0 if self._stamp is None else math.inf)
        self._stamp = self._stamp if stamp is None else stamp
        self._cameras.take((visible, thermal), self._intrinsics, min(elapsed, 3600.0))
        frame = self._frame = self._cameras.next_frame()
        if self._detections:
            frame, self._detections = frame._replace(detections=self._detections), []
        failures = self._manager.step({each.track: each.see(frame) for each in self._targets.values()})
        self.results = {
            key: self._result_of(target, failures.get(target.track)) for key, target in self._targets.items()
        }
        self._report()
        self._log_evidence()
        if failures and len(failures) == len(self._targets):
            raise next(iter(failures.values()))

    def update(self, visible: Image, thermal: Image, stamp: float | None = None) -> Result:
        """`watch` the next frame, and return the primary target's result."""
        if (primary := self.primary) is None:
            raise ValueError("there is no track to update; call init first")
        self.watch(visible, thermal, stamp)
        return self.results[primary]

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
        if self._frame is None:
            raise ValueError("there is no frame to add a target on; call watch or init first")
        earlier = iter(earlier)
        first, cameras, frame = next(earlier, None), self._cameras.copy(), self._frame
        if first:
            cameras.take(first[:2], self._intrinsics, FRAME_TIME)
        alone = replace or not self._targets
        index = drawn_on(cameras, camera) if camera or alone else self.reference
        checked = check_box(cameras, box, index)
        if alone:
            frame = cameras.first_frame(index)
        elif first:
            frame = cameras.next_frame()
        target = self._start(cameras, frame, checked, index)
        if first:
            last = *self._cameras.images, self._stamp
            frame = self._catch_up(target, cameras, first[2], chain(earlier, [last]))
        if alone:
            self.reset()
            self._cameras, self._frame = cameras, frame
        else:
            check_room(self.results, target.track.result.box, self.max_targets)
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
        del self._targets[self._known(id)]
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

    def _start(self, cameras: CameraPair, frame: Frame, box: Box, index: int) -> _Target:
        """A target at a box in this camera's pixels."""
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
        viewpoint = Viewpoint(anchor, cameras.reference)
        frame = viewpoint.see(frame.at_rest(), box, True)
        if not any(view and view.covers(box) > 0 for view in frame.views):
            raise ValueError("the box is outside the view of the only camera that has a picture")
        if box.share_inside(frame.size) == 0:
            name = CAMERAS[cameras.reference]
            raise ValueError(f"the box is outside the {name} camera's view; choose one that both cameras see")
        return _Target(viewpoint, self._manager.start(frame, box))

    def _catch_up(
        self, target: _Target, cameras: CameraPair, stamp: float, frames: Iterable[tuple[Image, Image, Any]]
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

    def _keep(self, target: _Target) -> int:
        self._last_id += 1
        self._targets[self._last_id] = target
        self.results = self.results | {self._last_id: self._result_of(target)}
        self._report()
        return self._last_id

    def _result_of(self, target: _Target, failure: Exception | None = None) -> Result:
        """A track's result, with its thermal box in the thermal image's own pixels."""
        cameras, result = self._cameras, target.track.result
        thermal_box = None
        if cameras.reference == THERMAL or (cameras.aligned and not target.viewpoint.mismatched):
            thermal_box = (result.thermal_box or result.box).mapped(cameras.into_image(THERMAL))
        if thermal_box is not result.thermal_box:
            result = dataclasses.replace(result, thermal_box=thermal_box)
        if failure:
            return result.as_lost(f"tracking failed: {type(failure).__name__}: {failure}")
        return result.as_lost("the only pictures are frozen") if cameras.stuck else result

    def _report(self) -> None:
        mismatched = any(target.viewpoint.mismatched for target in self._targets.values())
        self.health, self.faults = self._cameras.report(mismatched)
        for fault in self.faults.keys() - self._logged:
            logger.warning("%s", self.faults[fault])
            self._logged.add(fault)

    def _log_evidence(self) -> None:
        if not self._settings.evidence_log:
            return
        with Path(self._settings.evidence_log).expanduser().open("a", encoding="utf-8") as file:
            for key, judgements in self.judgements.items():
                for box, evidence, verdict in judgements:
                    row = {"stamp": self._stamp, "id": key, "box": box} | evidence._asdict()
                    print(json.dumps(row | {"confidence": verdict.confidence}, default=float), file=file)


def _as_stamp(stamp: Any) -> float | None:
    if stamp is not None and not (isinstance(stamp, Real) and math.isfinite(stamp)):
        raise ValueError(f"stamp must be a finite number of seconds, not {stamp!r}")
    return None if stamp is None else float(stamp)

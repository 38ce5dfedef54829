"""The stages joined: messages and boxes in, results and status out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from rgbt_tracker_ros.cameras.images import CAMERAS, camera_index
from rgbt_tracker_ros.cameras.pairing import MatcherFactory, NearestMatcher, Pair
from rgbt_tracker_ros.cameras.status import Health, Status
from rgbt_tracker_ros.core.faults import Fault, Problem
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.pipeline.box_camera import BoxCamera
from rgbt_tracker_ros.pipeline.decoder import PairDecoder
from rgbt_tracker_ros.pipeline.detections import Detection, DetectionFilter, DetectionSettings
from rgbt_tracker_ros.pipeline.follower import Follower, Output
from rgbt_tracker_ros.pipeline.intake import Intake, IntakeSettings
from rgbt_tracker_ros.pipeline.roster import Request, Roster
from rgbt_tracker_ros.tracker import Tracker
from rgbt_tracker_ros.tracking.refusals import as_box, as_point, check_count, check_start, check_unfollowed

SUGGESTION_AGE = 0.3  # seconds; an older detection no longer says where its object is


@dataclass(frozen=True)
class PipelineSettings(DetectionSettings, IntakeSettings):
    catch_up_frames: int = setting(
        30, "The most frames that are tracked to bring a box on an old frame up to date.", low=0
    )


class Pipeline:
    """A ValueError from a method that takes a box or an id leaves every track alone."""

    def __init__(
        self,
        tracker: Tracker,
        settings: PipelineSettings | None = None,
        topics: tuple[str, str] = ("the visible camera", "the thermal camera"),
        make_matcher: MatcherFactory = NearestMatcher,
    ) -> None:
        self._settings = settings or PipelineSettings()
        self.intake = intake = Intake(self._settings, topics, make_matcher)
        self.roster = roster = Roster()
        self.box_camera = BoxCamera(intake)
        self._detections = DetectionFilter()
        self._follower = Follower(tracker, intake, roster, self.box_camera)
        self.receive, self.receive_together = intake.receive, intake.receive_together
        self.receive_info, self.poll, self.flush = intake.receive_info, intake.poll, intake.flush
        self.remove, self.select, self.reset = roster.remove, roster.select, roster.reset

    @property
    def tracker(self) -> Tracker:
        """May be replaced between two calls of `process`, while there is no track."""
        return self._follower.tracker

    @tracker.setter
    def tracker(self, tracker: Tracker) -> None:
        self._follower.use(tracker)

    def configure(self, settings: PipelineSettings) -> None:
        self._settings = settings
        self.intake.configure(settings)

    def start(self, box: Iterable[float], camera: str | None = None, stamp: int = 0) -> int:
        """Replace every target with this one, on the frame with this stamp (0: the newest). Returns its id.

        The next `process` learns the target and catches up.
        """
        return self.roster.ask(self._request(box, camera, stamp, replaces=True))

    def add(self, box: Iterable[float], camera: str | None = None, stamp: int = 0) -> int:
        """Like `start`, but beside the other targets. `roster.verdict` has the tracker's last word."""
        request = self._request(box, camera, stamp, replaces=False)
        assert request.pair and request.camera
        current = request.pair.number >= self._follower.processed
        comparable = current and camera_index(request.camera) == self.tracker.reference

        def check(others: dict[int, Result]) -> None:
            check_count(others, self.tracker.max_targets)
            if comparable:  # or else only the tracker can tell whether the box is on one of them
                check_unfollowed(others, request.box)

        return self.roster.ask(request, check)

    def click(self, point: Iterable[float], camera: str | None = None, stamp: int = 0) -> int:
        """Like `add`, for the object at a point. It is selected once it has started.

        Only the tracker can tell that there is nothing there: see `roster.verdict` and `Output.refusals`.
        """
        box, camera = Box(*as_point(point), 0, 0), self.box_camera.choose(camera)
        request = Request(box, camera, self.intake.find(camera, stamp), replaces=False, selects=True)
        return self.roster.ask(request, lambda others: check_count(others, self.tracker.max_targets))

    def start_when_ready(self, box: Iterable[float], camera: str | None = None) -> int:
        """Like `start`, on the first pair that allows it. Until then, `Output.refusals` says why not."""
        return self._ask_in_advance(as_box(box), camera, replaces=True)

    def add_when_ready(self, box: Iterable[float], camera: str | None = None) -> int:
        return self._ask_in_advance(as_box(box), camera, replaces=False)

    def click_when_ready(self, point: Iterable[float], camera: str | None = None) -> int:
        """Like `add_when_ready`, for the object at a point."""
        return self._ask_in_advance(Box(*as_point(point), 0, 0), camera, replaces=False)

    def start_from_detections(
        self, detections: Iterable[Detection], camera: str | None = None, stamp: int = 0, frame_id: str = ""
    ) -> int | None:
        """Start on the best detection that passes the filter, and return its id.

        While a target is followed or searched for, they go to the tracker as candidates instead.
        """
        boxes = self._detections.best_first(detections, self._settings)
        replace_lost = self._settings.replace_lost
        vacant = self.roster.is_vacant(replace_lost)
        if not boxes or (replace_lost and not vacant):
            return None
        try:
            newest = self.intake.find("visible", 0)
            camera = self.box_camera.choose(camera, frame_id, newest)
            pair = self.intake.find(camera, stamp)
            if vacant:
                request = Request(_first_usable(boxes, camera, pair), camera, pair, replaces=True)
                return self.roster.ask_if_vacant(request, replace_lost)
            if newest.time - pair.time <= SUGGESTION_AGE:
                self._follower.suggestions.append((boxes, camera))
        except ValueError as error:
            if vacant:
                self.roster.start_error = f"a detection could not start a track: {error}"
        return None

    def process(self, pair: Pair, propose: bool = False) -> Output:
        """Track into this pair. Pairs may be skipped; one given twice is tracked once.

        With `propose`, the output has proposals.
        """
        return self._follower.process(pair, self._settings.catch_up_frames, propose)

    def status(self, now: int) -> Status:
        timing, decoder, tracker = self.intake.timing(now), self._follower.decoder, self.tracker
        advice = timing.advice | self._detections.faults | self.box_camera.faults
        if self.roster.start_error:
            advice[Fault(Problem.NOT_STARTED)] = self.roster.start_error
        cameras = []
        for index, camera in enumerate(timing.cameras):
            health = camera.health
            if error := decoder.errors[index]:
                advice[Fault(Problem.BROKEN, CAMERAS[index])] = f"{self.intake.topics[index]}: {error}"
            if health != Health.ABSENT and (error or tracker.health[index] != Health.OK):
                health = Health.BROKEN if error else tracker.health[index]
            cameras.append(replace(camera, health=health, broken=decoder.broken[index]))
        visible, thermal = cameras
        newest = self.intake.newest
        return Status(
            visible,
            thermal,
            timing.pairs,
            self._follower.dropped,
            newest.skew if newest else None,
            timing.offset,
            tracker.registration,
            advice | tracker.faults,
        )

    def _request(self, box: Iterable[float], camera: str | None, stamp: int, replaces: bool) -> Request:
        camera = self.box_camera.choose(camera)
        pair = self.intake.find(camera, stamp)
        return Request(_first_usable([box], camera, pair), camera, pair, replaces)

    def _ask_in_advance(self, box: Box, camera: str | None, replaces: bool) -> int:
        camera_index(camera or "visible")
        return self.roster.ask(Request(box, camera, None, replaces))


def _first_usable(boxes: Iterable[Iterable[float]], camera: str, pair: Pair) -> Box:
    """The first box that can start a track on this pair, which is decoded once, on the caller's thread."""
    decoder = PairDecoder()
    images, reasons = decoder.decode(pair), []
    for box in boxes:
        try:
            return check_start(*images, box, camera)
        except ValueError as error:
            reasons.append(str(error))
    raise ValueError("; ".join([reasons[0], *filter(None, decoder.errors)]))

"""The tracking thread's job: give the tracker a pair, and bring its tracks into line with the roster."""

from __future__ import annotations

import logging
from collections import deque
from dataclasses import dataclass, field, replace

from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.pipeline.box_camera import BoxCamera
from rgbt_tracker_ros.pipeline.decoder import Images, PairDecoder
from rgbt_tracker_ros.pipeline.intake import Intake
from rgbt_tracker_ros.pipeline.roster import Request, Roster
from rgbt_tracker_ros.tracker import Tracker
from rgbt_tracker_ros.tracking.proposals import Proposal
from rgbt_tracker_ros.tracking.refusals import check_unfollowed

CLICKED = 0.4  # the IoU from which the box of a click, which is rough, is on a followed object

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    """What to publish for one pair. Its header is `pair.lead.message.header`."""

    pair: Pair
    images: Images = (None, None)  # decoded; possibly views of the messages
    results: dict[int, Result] = field(default_factory=dict)  # by id, oldest first
    id: int = 0  # of the primary target; 0 while idle
    reference: int = 0  # the camera whose pixels boxes are in
    size: tuple[int, int] = (0, 0)  # of the reference image
    refusals: dict[int, str] = field(default_factory=dict)  # why each box could not start on this pair
    proposals: list[Proposal] | None = None  # if they were asked for; in the reference image

    @property
    def result(self) -> Result | None:
        """The primary target's."""
        return self.results.get(self.id)

    def as_lost(self, reason: str) -> Output:
        results = {i: result.as_lost(reason) for i, result in self.results.items()}
        return replace(self, results=results, proposals=self.proposals and [])


class Follower:
    """The only code that changes the tracker, so it needs no lock."""

    def __init__(self, tracker: Tracker, intake: Intake, roster: Roster, box_camera: BoxCamera) -> None:
        self.decoder = PairDecoder()
        self.processed = -1  # the newest pair's number
        self.dropped = 0  # pairs that were skipped
        # A detector's newest boxes and their camera. Any thread may append.
        self.suggestions: deque[tuple[list[Box], str]] = deque(maxlen=1)
        self._intake, self._roster, self._box_camera = intake, roster, box_camera
        self.use(tracker)

    def use(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self._tracks: dict[int, int] = {}  # the tracker's id for each of the roster's, which outlive it
        self._watched = -1

    def process(self, pair: Pair, catch_up_frames: int, propose: bool) -> Output:
        due = self._roster.take_due(pair)
        self.dropped += max(0, pair.number - self.processed - 1)
        self.processed = max(self.processed, pair.number)
        self._end_unwanted()
        images, refusals = self.decoder.decode(pair), dict[int, str]()
        # The boxes start after a failure too, so that a track that always fails can be replaced.
        try:
            if pair.number > self._watched:
                self._watched = pair.number
                self.tracker.set_intrinsics(*pair.intrinsics)
                if self.suggestions:
                    self.tracker.suggest(*self.suggestions.pop())
                self.tracker.watch(*images, pair.time)
                for acquired in sorted(self.tracker.results.keys() - self._tracks.values()):
                    self._tracks[self._roster.admit()] = acquired
        finally:
            for target_id, request in due.items():
                try:
                    self._tracks[target_id] = self._start(request, pair, catch_up_frames)
                except (ValueError, MemoryError) as error:
                    refusals[target_id] = "; ".join([str(error), *filter(None, self.decoder.errors)])
                except Exception as error:  # the other targets go on
                    log.exception("an unexpected error; please report it")
                    refusals[target_id] = f"{type(error).__name__}: {error}"
            results, primary = self._roster.settle(self._results(), refusals, self.tracker.searching)
        if primary and self.tracker.primary != self._tracks[primary]:
            self.tracker.select(self._tracks[primary])
        reference, size = self.tracker.reference, self.tracker.size
        proposals = self.tracker.propose() if propose else None
        return Output(pair, images, results, primary, reference, size, refusals, proposals)

    def _results(self) -> dict[int, Result]:
        tracked = self.tracker.results
        return {target_id: tracked[own] for target_id, own in self._tracks.items() if own in tracked}

    def _end_unwanted(self) -> None:
        self._tracks = {target_id: self._tracks[target_id] for target_id in self._roster.followed}
        for own in self.tracker.results.keys() - self._tracks.values():
            self.tracker.remove(own)

    def _start(self, request: Request, present: Pair, catch_up_frames: int) -> int:
        camera = request.camera
        if request.pair is None:
            camera = self._box_camera.choose(camera, unattended_on=present)
        box, decoder = request.box, PairDecoder()
        late = request.pair if request.pair and request.pair.number != present.number else None
        if request.is_click:
            box = self.tracker.box_at(box.x, box.y, camera, decoder.decode(late) if late else None)
        others = self._results()
        if late:
            missed = self._intake.between(late, present)
            count = min(len(missed), catch_up_frames)
            spaced = [missed[step * (len(missed) + 1) // (count + 1) - 1] for step in range(1, count + 1)]
            earlier = ((*decoder.decode(pair), pair.time) for pair in (late, *spaced))
            own = self.tracker.add(box, camera, earlier, replace=request.replaces)
        else:
            own = self.tracker.add(box, camera, replace=request.replaces)
        if request.is_click:
            try:
                check_unfollowed(others, self.tracker.results[own].box, CLICKED)
            except ValueError:
                self.tracker.remove(own)
                raise
        return own

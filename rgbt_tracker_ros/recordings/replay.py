"""Play a recording through the pipeline that the live node runs, dropping no frame."""

from __future__ import annotations

import dataclasses
import logging
import time
from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import NamedTuple

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.cameras.status import Status
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.faults import Fault, Problem
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.pipeline import Output, Pipeline, PipelineSettings
from rgbt_tracker_ros.recordings.labels import STAMP_TOLERANCE, Labels
from rgbt_tracker_ros.recordings.read_ahead import decode_ahead, read_ahead
from rgbt_tracker_ros.recordings.recording import MessageRecording, Recording
from rgbt_tracker_ros.recordings.sequences import LabelledSequence
from rgbt_tracker_ros.recordings.videos import VideoPair
from rgbt_tracker_ros.tracker import Tracker

ADVICE_EVERY = 15  # frames
MAX_START_GAP = 0.5  # s between the stamp of a starting box and the frame that it is used on

log = logging.getLogger(__name__)


class Start(NamedTuple):
    # A box or a point. None only marks the first frame, for a tracker that acquires its targets.
    place: Box | tuple[float, float] | None
    at: float = 0  # a frame's number, or its stamp in seconds if `stamped`
    stamped: bool = False
    camera: str | None = None  # whose image the box is in; by default the first that the recording has
    source: object = "the command"  # of the box, for messages


class Step(NamedTuple):
    number: int
    stamp: float  # seconds
    results: dict[int, Result]  # under the ids of their starts, the oldest first
    latency: float  # seconds from the pair to its results
    output: Output
    pair: Pair  # with both cameras, whichever the tracker saw

    @property
    def primary(self) -> int:
        """The oldest target's id, or 0 while there is none."""
        return next(iter(self.results), 0)


def start_on_label(
    sequence: LabelledSequence, recording: Recording, labels: Labels, camera: str | None = None
) -> Start:
    """The first label, for this camera's image."""
    if camera == "thermal" and labels.boxes.shape[1] == 1 and all(recording.cameras):
        frames = islice(recording.frames(), 100)
        sizes = ({v.shape[:2], t.shape[:2]} for _, _, v, t in frames if v is not None and t is not None)
        if len(next(sizes, ())) > 1:
            raise ValueError(
                f"{labels.source} is in visible pixels, so it does not fit a thermal image of another size"
            )
    return Start(sequence.first_box(labels, camera), labels.first[0], labels.stamped, camera, labels.source)


class Replay:
    """Gives a step for every frame from the first start on. With `only`, the tracker sees that camera alone.

    A target that cannot start is listed in `refusals`, and the others go on. If none can, that is raised.
    Acquired targets are numbered after the starts.
    """

    def __init__(
        self,
        recording: Recording,
        tracker: Tracker,
        settings: PipelineSettings,
        starts: Mapping[int, Start],
        only: str | None = None,
    ) -> None:
        self.refusals: dict[int, str] = {}
        self.recording, self._tracker, self.only = recording, tracker, only
        self._waiting = {target: self._with_camera(start) for target, start in starts.items()}
        self._ids: dict[int, int] = {}  # the pipeline's, for each target that is followed
        self._new_ids, self._newest = count(max(starts) + 1), 0  # ours; the last that the pipeline gave
        self._acquiring = False
        # No box comes late, so no frames need keeping.
        settings = dataclasses.replace(settings, buffer_time=0.0)
        topics = getattr(recording, "topics", None)
        self._pipeline = Pipeline(tracker, settings, topics) if topics else Pipeline(tracker, settings)
        # A camera that was never recorded, or that comes from files, cannot fall silent.
        live = isinstance(recording, MessageRecording)
        self._no_faults = {
            Fault(Problem.SILENT, name)
            for name, has in zip(CAMERAS, recording.cameras, strict=True)
            if not (has and live)
        }
        self._advised: set[Fault] = set()

    def status(self, pair: Pair) -> Status:
        """What a node's diagnostics would say on the step that was given last."""
        status = self._pipeline.status(pair.lead.arrival)
        if not isinstance(self.recording, MessageRecording):  # files have no timing that could fail
            visible, thermal = (
                dataclasses.replace(camera, health=health)
                for camera, health in zip((status.visible, status.thermal), self._tracker.health, strict=True)
            )
            status = dataclasses.replace(status, visible=visible, thermal=thermal)
        advice = {fault: text for fault, text in status.advice.items() if fault not in self._no_faults}
        return dataclasses.replace(status, advice=advice)

    def stop(self, target: int) -> None:
        """End this target's track. The replay ends with the last one."""
        self._pipeline.roster.remove(self._ids.pop(target))

    def __iter__(self) -> Iterator[Step]:
        first = min(0 if start.stamped else int(start.at) for start in self._waiting.values())
        begun, previous = False, -1
        for number, pair in self._pairs(first):
            new, previous = number != previous, number
            if new:
                self._start_due(number, pair)
            if (begun or self._ids or self._acquiring) and (new or self.only != "visible"):
                step = self._process(number, pair)
                begun = begun or bool(step.results) or self._acquiring
                if begun and new:
                    yield step
            if not (self._waiting or self._ids or self._acquiring):
                break
        for target, start in self._waiting.items():
            where = f"the stamp {start.at:.3f} s" if start.stamped else f"frame {start.at}"
            self.refusals[target] = (
                f"{self.recording.path} ends before {where}, where {start.source} starts; "
                f"it has {len(self.recording)} frames"
            )
        if not begun:
            raise ValueError(next(iter(self.refusals.values())))

    def _with_camera(self, start: Start) -> Start:
        only, recording = self.only, self.recording
        if only and start.camera not in {None, only}:
            raise ValueError(
                f"the box is in the {start.camera} image, but the tracker sees only the {only} one"
            )
        camera = only or start.camera or CAMERAS[recording.cameras.index(True)]
        if not recording.cameras[CAMERAS.index(camera)]:
            raise ValueError(f"{recording.path} has no {camera} camera")
        return start._replace(camera=camera)

    def _start_due(self, number: int, pair: Pair) -> None:
        stamp = pair.lead.stamp / SECOND
        for target, start in list(self._waiting.items()):
            early = stamp < start.at - STAMP_TOLERANCE if start.stamped else number < start.at
            if early or pair.shots[CAMERAS.index(start.camera)] is None:
                continue
            del self._waiting[target]
            if start.stamped and stamp > start.at + MAX_START_GAP:
                self.refusals[target] = (
                    f"{self.recording.path} has no frame near {start.at:.3f} s, where {start.source} "
                    f"starts; the next is at {stamp:.3f} s"
                )
                continue
            if start.place is None:
                self._acquiring = True
                continue
            pipeline = self._pipeline
            add = pipeline.add_when_ready if isinstance(start.place, Box) else pipeline.click_when_ready
            try:
                self._ids[target] = self._newest = add(start.place, start.camera)
            except ValueError as error:
                self.refusals[target] = str(error)

    def _process(self, number: int, pair: Pair) -> Step:
        whole = pair
        if self.only:
            shots = (pair.shots[0], None) if self.only == "visible" else (None, pair.shots[1])
            pair = dataclasses.replace(pair, shots=shots)
        began = time.perf_counter()
        output = self._pipeline.process(pair)
        latency = time.perf_counter() - began
        for target, own_id in list(self._ids.items()):
            if own_id in output.refusals:
                self.refusals[target] = (
                    f"{self.recording.path}, frame {number}: a track could not be started: "
                    f"{output.refusals[own_id]}"
                )
                self.stop(target)
            elif own_id not in output.results:  # acquired, and given up
                del self._ids[target]
        for acquired in [own_id for own_id in output.results if own_id > self._newest]:
            self._ids[next(self._new_ids)] = self._newest = acquired
        undecoded = any(shot and image is None for shot, image in zip(pair.shots, output.images, strict=True))
        if not self.only and (undecoded or number % ADVICE_EVERY == ADVICE_EVERY - 1):
            self._log_advice(number, whole)
        results = {target: output.results[own_id] for target, own_id in self._ids.items()}
        return Step(number, whole.lead.stamp / SECOND, results, latency, output, whole)

    def _log_advice(self, number: int, pair: Pair) -> None:
        """Each fault once."""
        self._advised.update(self._tracker.faults)  # which the tracker logs itself
        advice = self.status(pair).advice
        for fault in sorted(advice.keys() - self._advised, key=str):
            log.warning("%s, frame %d: %s", self.recording.path, number, advice[fault])
        self._advised.update(advice)

    def _pairs(self, first: int) -> Iterator[tuple[int, Pair]]:
        """Numbered pairs. Those before `first` may be left out. One that repeats a number gives no step."""
        recording, pipeline = self.recording, self._pipeline
        if not isinstance(recording, MessageRecording):
            frames = recording.instants if isinstance(recording, VideoPair) else recording.frames
            for number, stamp, visible, thermal in read_ahead(frames(first)):
                yield number, pipeline.receive_together(visible, thermal, round(stamp * SECOND))
            return
        fault = None
        try:
            for camera, is_info, message, arrival in decode_ahead(recording.messages(), self._looks_at):
                if is_info:
                    pipeline.receive_info(camera, message)
                else:
                    yield from ((pair.number, pair) for pair in pipeline.receive(camera, message, arrival))
        except ValueError as error:
            fault = error  # a cut bag's last frames are still waiting for their partners
        yield from ((pair.number, pair) for pair in pipeline.flush())
        if fault:
            raise fault

    def _looks_at(self, camera: str) -> bool:
        return bool(self._ids or self._acquiring) and self.only in (None, camera)

"""Play a recording through the pipeline that the live node runs, dropping no frame."""

from __future__ import annotations

import dataclasses
import logging
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple, TypeVar

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.pipeline import Output, Pipeline, PipelineSettings
from rgbt_tracker_ros.recordings.labels import STAMP_TOLERANCE, Labels
from rgbt_tracker_ros.recordings.recording import MessageRecording, Recording
from rgbt_tracker_ros.recordings.sequences import LabelledSequence
from rgbt_tracker_ros.recordings.videos import VideoPair
from rgbt_tracker_ros.tracker import Tracker

T = TypeVar("T")
READ_AHEAD = 4  # messages or frames
ADVICE_EVERY = 15  # frames
MAX_START_GAP = 0.5  # s between the stamp of a starting box and the frame that it is used on

log = logging.getLogger(__name__)


class Start(NamedTuple):
    box: Box
    at: float = 0  # a frame's number, or its stamp in seconds if `stamped`
    stamped: bool = False
    camera: str | None = None  # whose image the box is in; by default the first that the recording has
    source: object = "the command"  # of the box, for messages


class Step(NamedTuple):
    number: int
    stamp: float  # seconds
    result: Result
    latency: float  # seconds from the pair to its result
    output: Output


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


def replay(
    recording: Recording, tracker: Tracker, settings: PipelineSettings, start: Start, only: str | None = None
) -> Iterator[Step]:
    """A step for every frame from the start on. With `only`, the tracker sees that camera alone."""
    if only and start.camera not in {None, only}:
        raise ValueError(f"the box is in the {start.camera} image, but the tracker sees only the {only} one")
    camera = CAMERAS.index(only or start.camera or CAMERAS[recording.cameras.index(True)])
    if not recording.cameras[camera]:
        raise ValueError(f"{recording.path} has no {CAMERAS[camera]} camera")
    # No box comes late, so no frames need keeping.
    settings = dataclasses.replace(settings, buffer_time=0.0)
    topics = getattr(recording, "topics", None)
    pipeline = Pipeline(tracker, settings, topics) if topics else Pipeline(tracker, settings)
    tracker.warm_up()
    started, advised = False, set[str]()
    previous = -1
    for number, pair in _pairs(recording, pipeline, 0 if start.stamped else int(start.at)):
        stamp, arrival = pair.lead.stamp / SECOND, pair.lead.arrival
        if not started:
            early = stamp < start.at - STAMP_TOLERANCE if start.stamped else number < start.at
            if early or pair.shots[camera] is None:
                continue
            if start.stamped and stamp > start.at + MAX_START_GAP:
                raise ValueError(
                    f"{recording.path} has no frame near {start.at:.3f} s, where {start.source} starts; "
                    f"the next is at {stamp:.3f} s"
                )
            pipeline.start_when_ready(start.box, CAMERAS[camera])
            started = True
        if only:
            if pair.shots[camera] is None and number == previous:
                continue
            shots = (pair.shots[0], None) if camera == 0 else (None, pair.shots[1])
            pair = dataclasses.replace(pair, shots=shots)
        began = time.perf_counter()
        output = pipeline.process(pair)
        latency = time.perf_counter() - began
        undecoded = any(shot and image is None for shot, image in zip(pair.shots, output.images, strict=True))
        if not only and (undecoded or number % ADVICE_EVERY == ADVICE_EVERY - 1):
            advised.update(tracker.advice)  # which the tracker logs itself
            _log_advice(
                recording,
                {str(f): text for f, text in pipeline.status(arrival).advice.items()},
                advised,
                number,
            )
        if output.result is None:
            raise ValueError(f"{recording.path}, frame {number}: {pipeline.roster.start_error}")
        if number != previous:
            yield Step(number, stamp, output.result, latency, output)
        previous = number
    if not started:
        where = f"the stamp {start.at:.3f} s" if start.stamped else f"frame {start.at}"
        raise ValueError(
            f"{recording.path} ends before {where}, where {start.source} starts; "
            f"it has {len(recording)} frames"
        )


def _pairs(recording: Recording, pipeline: Pipeline, first: int) -> Iterator[tuple[int, Pair]]:
    """Numbered pairs. Those before `first` may be left out. One that repeats a number gives no step."""
    if not isinstance(recording, MessageRecording):
        frames = recording.instants(first) if isinstance(recording, VideoPair) else recording.frames(first)
        for number, stamp, visible, thermal in _read_ahead(frames):
            yield number, pipeline.receive_together(visible, thermal, round(stamp * SECOND))
        return
    fault = None
    try:
        for camera, is_info, message, arrival in _read_ahead(recording.messages()):
            if is_info:
                pipeline.receive_info(camera, message)
            else:
                yield from ((pair.number, pair) for pair in pipeline.receive(camera, message, arrival))
    except ValueError as error:
        fault = error  # a cut bag's last frames are still waiting for their partners
    yield from ((pair.number, pair) for pair in pipeline.flush())
    if fault:
        raise fault


def _read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Read in another thread while the caller tracks. A fault is raised in its place in the order."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(READ_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item


def _log_advice(recording: Recording, advice: dict[str, str], advised: set[str], number: int) -> None:
    """Each fault once. A camera that was never recorded, or that comes from files, cannot fall silent."""
    live = isinstance(recording, MessageRecording)
    advised |= {
        f"{name} silent" for name, has in zip(CAMERAS, recording.cameras, strict=True) if not (has and live)
    }
    for key in sorted(advice.keys() - advised):
        log.warning("%s, frame %d: %s", recording.path, number, advice[key])
    advised.update(advice)

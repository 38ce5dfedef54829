"""Run trackers over labelled sequences in parallel, keeping each finished run for a later resume."""

from __future__ import annotations

import hashlib
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.core.files import WriteError, atomic_path
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import attributes
from rgbt_tracker_ros.evaluation.outcome import Outcome
from rgbt_tracker_ros.evaluation.result_files import write_results
from rgbt_tracker_ros.evaluation.trace import trace_of, write_csv
from rgbt_tracker_ros.recordings import LabelledSequence, Labels, Recording
from rgbt_tracker_ros.recordings.folders import IMAGE_SUFFIXES
from rgbt_tracker_ros.recordings.labels import STAMP_TOLERANCE
from rgbt_tracker_ros.recordings.layouts import BAG_SUFFIXES
from rgbt_tracker_ros.recordings.replay import MAX_START_GAP, Step, replay, start_on_label
from rgbt_tracker_ros.recordings.videos import VIDEO_SUFFIXES

HELD, SLIPPED = 0.4, 0.1  # IoU: a track is lost when it falls from above the first to below the second
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | BAG_SUFFIXES | {".zstd"}
MAX_LOSSES = 3  # pictures for each run


@dataclass(frozen=True)
class Job:
    contender: Contender
    sequence: LabelledSequence
    benchmark: str
    output: Path
    max_frames: int | None = None

    def path(self, suffix: str) -> Path:
        folder = self.output / ".resume" if suffix == ".npz" else self.output
        return folder / self.contender.folder / f"{self.sequence.name}{suffix}"


def run_all(jobs: Sequence[Job], workers: int) -> dict[str, list[Outcome]]:
    """Each tracker's outcomes, in the order of the jobs."""
    from joblib import Parallel, delayed
    from joblib.externals.loky import BrokenProcessPool
    from tqdm import tqdm

    for path, count in Counter(job.path(".csv") for job in jobs).items():
        if count > 1:
            raise ValueError(f"two runs would both write {path}; name each tracker and sequence once")
    for contender in {job.contender.label: job.contender for job in jobs}.values():
        contender.create()  # a missing library or weight file stops everything now, with one message
    parallel = Parallel(min(workers, len(jobs)), return_as="generator", batch_size=1)
    runs: dict[str, list[Outcome]] = {}
    try:
        outcomes = tqdm(
            parallel(delayed(run)(job) for job in jobs), total=len(jobs), unit="run", disable=None
        )
        for job, outcome in zip(jobs, outcomes, strict=True):
            runs.setdefault(job.contender.label, []).append(outcome)
    except BrokenProcessPool as error:
        raise OSError(
            "a worker was killed, perhaps for memory; run again with fewer --jobs to resume"
        ) from error
    return runs


def run(job: Job) -> Outcome:
    """A failure is returned in the outcome, so that the other runs go on."""
    outcome = Outcome(job.sequence.name, job.benchmark, attributes(job.sequence, job.benchmark))
    try:
        recording, labels = job.sequence.load()
        outcome.labels = labels
        fingerprint = _fingerprint(job, labels)
        trace, outcome.losses = _resume(job, fingerprint) or _track(job, recording, labels, fingerprint)
        last = trace["stamp" if labels.stamped else "frame"].max()
        if len(trace) == job.max_frames:
            labels = labels[labels.keys <= last + STAMP_TOLERANCE]
        elif labels.keys[-1] > last + MAX_START_GAP:
            raise ValueError(
                f"{labels.source} goes on to {labels.keys[-1]}, but {recording.path} ends at {last}"
            )
        outcome.match(trace, labels, recording.path)
    except WriteError:  # no fault of the tracker's, and the other runs would meet it too
        raise
    except (ValueError, OSError) as error:
        outcome.error = str(error)
    except Exception as error:  # a tracker's own fault, such as running out of GPU memory
        outcome.error = f"{type(error).__name__}: {error}"
    return outcome


def _track(
    job: Job, recording: Recording, labels: Labels, fingerprint: str
) -> tuple[np.ndarray, dict[int, bytes]]:
    contender = job.contender
    origin = BENCHMARKS[job.benchmark].origin
    start = start_on_label(job.sequence, recording, labels, contender.only)
    start = start._replace(box=start.box.moved(-origin))
    steps = replay(recording, contender.create(), contender.pipeline, start, contender.only)
    losses: dict[int, bytes] = {}

    def rows() -> Iterator[tuple[int, float, Result, float]]:
        for count, step in enumerate(_picture_losses(steps, labels, losses), 1):
            result = replace(step.result, box=step.result.box.moved(origin))
            append(step.number, step.stamp, result)
            yield step.number, step.stamp, result, step.latency
            labelled = (step.stamp if labels.stamped else step.number) < labels.keys[-1]
            # VTUAV's toolkit wants rows for the frames after the last label too.
            if count == job.max_frames or not (labelled or job.benchmark == "vtuav"):
                return

    with write_csv(job.path(".csv")) as append:
        trace = trace_of(rows())
    if job.benchmark != "own" and not labels.stamped:
        boxes = np.pad(trace["box"], ((trace["frame"][0] - labels.keys[0], 0), (0, 0)), "edge")
        write_results(job.output, contender.folder, job.sequence.name, job.benchmark, boxes)
    pictures = {f"loss{frame}": np.frombuffer(jpeg, np.uint8) for frame, jpeg in losses.items()}
    with atomic_path(job.path(".npz")) as scratch:  # last, as it marks the run finished
        np.savez(scratch, fingerprint=fingerprint, trace=trace, **pictures)  # type: ignore[arg-type]
    return trace, losses


def _picture_losses(steps: Iterable[Step], labels: Labels, losses: dict[int, bytes]) -> Iterator[Step]:
    """Pass the steps on, adding a picture to `losses` wherever the track slips off a target in view."""
    held = True
    for step in steps:
        row = labels.row_at(step.number, step.stamp)
        if row is not None and labels.present[row] and len(losses) < MAX_LOSSES:
            overlap = (
                0 if step.result.state == State.LOST else np.nanmax(iou(step.result.box, labels.boxes[row]))
            )
            if held and overlap < SLIPPED:
                picture = draw(
                    *step.output.images, {1: step.result}, truth=Box(*labels.boxes[row, 0]), panel=(360, 270)
                )
                losses[step.number] = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[
                    1
                ].tobytes()
            held = overlap >= (SLIPPED if held else HELD)
        yield step


def _resume(job: Job, fingerprint: str) -> tuple[np.ndarray, dict[int, bytes]] | None:
    if not job.path(".csv").exists() or (job.benchmark != "own" and not job.path(".txt").exists()):
        return None
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(job.path(".npz")) as kept,
    ):
        if kept["fingerprint"] == fingerprint:
            return kept["trace"], {int(k[4:]): kept[k].tobytes() for k in kept.files if k.startswith("loss")}
    return None


def _fingerprint(job: Job, labels: Labels) -> str:
    """Changes with whatever could change the boxes: settings, the files that they name, data and code."""
    contender, path = job.contender, job.sequence.path
    named = [Path(value) for value in contender.settings.values() if isinstance(value, str) and value]
    media = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in MEDIA_SUFFIXES)
    files = [file for file in (path, *media, *named) if file.is_file()]
    inputs = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    facts = contender, job.benchmark, job.max_frames, job.sequence.topics, inputs, _code_digest()
    return hashlib.sha256(repr(facts).encode() + labels.keys.tobytes() + labels.boxes.tobytes()).hexdigest()


@cache
def _code_digest() -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for pattern in ("*.py", "*.safetensors") for file in package.rglob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

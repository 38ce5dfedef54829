"""Run trackers over labelled recordings in parallel, with each recording's targets in one tracker."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.core.files import WriteError
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import attributes
from rgbt_tracker_ros.evaluation.outcome import Outcome, has_identities, score_together
from rgbt_tracker_ros.evaluation.result_files import write_results
from rgbt_tracker_ros.evaluation.resume import Run, fingerprint_of
from rgbt_tracker_ros.evaluation.trace import trace_of, write_csv
from rgbt_tracker_ros.recordings import LabelledSequence, Labels, Recording
from rgbt_tracker_ros.recordings.labels import STAMP_TOLERANCE
from rgbt_tracker_ros.recordings.mot import write_mot
from rgbt_tracker_ros.recordings.replay import MAX_START_GAP, Replay, Start, Step, start_on_label

HELD, SLIPPED = 0.4, 0.1  # IoU: a track is lost when it falls from above the first to below the second
MAX_LOSSES = 3  # pictures for each run
JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 75]


@dataclass(frozen=True)
class Job:
    """One tracker on one recording."""

    contender: Contender
    targets: Mapping[int, LabelledSequence]  # by id
    benchmark: str
    output: Path
    max_frames: int | None = None
    separately: bool = False  # each target has a tracker to itself

    @property
    def first(self) -> LabelledSequence:
        return next(iter(self.targets.values()))

    @property
    def mot_path(self) -> Path:
        return self.output / self.contender.folder / "mot" / f"{self.first.recording_name}.txt"

    def path(self, target: LabelledSequence, suffix: str) -> Path:
        folder = self.output / ".resume" if suffix == ".npz" else self.output
        return folder / self.contender.folder / f"{target.name}{suffix}"


@dataclass
class _Log:
    """One target's results so far."""

    labels: Labels
    start: Start
    rows: list[tuple[int, float, Result, float]] = field(default_factory=list)
    losses: dict[int, bytes] = field(default_factory=dict)
    error: str = ""
    held: bool = True

    def picture_loss(self, step: Step, target: int) -> None:
        """Keep a picture wherever the track slips off a target in view."""
        labels, result = self.labels, step.results[target]
        row = labels.row_at(step.number, step.stamp)
        if row is None or not labels.present[row] or len(self.losses) == MAX_LOSSES:
            return
        overlap = 0 if result.state == State.LOST else np.nanmax(iou(result.box, labels.boxes[row]))
        if self.held and overlap < SLIPPED:
            truth = Box(*labels.boxes[row, 0])
            picture = draw(*step.output.images, step.results, target, references=[truth], panel=(360, 270))
            self.losses[step.number] = cv2.imencode(".jpg", picture, JPEG_OPTIONS)[1].tobytes()
        self.held = overlap >= (SLIPPED if self.held else HELD)


def run_all(jobs: Sequence[Job], workers: int) -> dict[str, list[Outcome]]:
    """Each tracker's outcomes, in the order of the jobs."""
    from joblib import Parallel, delayed
    from joblib.externals.loky import BrokenProcessPool
    from tqdm import tqdm

    for path, count in Counter(
        job.path(target, ".csv") for job in jobs for target in job.targets.values()
    ).items():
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
        for job, finished in zip(jobs, outcomes, strict=True):
            runs.setdefault(job.contender.label, []).extend(finished)
    except BrokenProcessPool as error:
        raise OSError(
            "a worker was killed, perhaps for memory; run again with fewer --jobs to resume"
        ) from error
    return runs


def run(job: Job) -> list[Outcome]:
    """A failure is returned in its outcome, so that the other runs go on."""
    outcomes = {
        n: Outcome(t.name, job.benchmark, attributes(t, job.benchmark)) for n, t in job.targets.items()
    }
    recording, logs = None, {}
    try:
        for target, outcome in outcomes.items():
            with outcome.noting_errors():
                recording, labels = job.targets[target].load(recording)
                outcome.labels = labels
                start = start_on_label(job.targets[target], recording, labels, job.contender.only)
                assert isinstance(start.place, Box)
                box = start.place.moved(-BENCHMARKS[job.benchmark].origin)
                logs[target] = _Log(labels, start._replace(place=box))
        if recording is not None and logs:
            for target, finished in _resume_or_track(job, recording, logs).items():
                with outcomes[target].noting_errors():
                    _match(job, outcomes[target], logs[target].labels, finished)
    except WriteError:  # no fault of the tracker's, and the other runs would meet it too
        raise
    except Exception as error:  # a tracker's own fault, such as running out of GPU memory
        cause = str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
        for outcome in outcomes.values():
            outcome.error = outcome.error or cause
    score_together(job.first.recording_name, list(outcomes.values()))
    return list(outcomes.values())


def _match(job: Job, outcome: Outcome, labels: Labels, finished: Run) -> None:
    if finished.error:
        raise ValueError(finished.error)
    trace, outcome.losses = finished.trace, finished.losses
    last = trace["stamp" if labels.stamped else "frame"].max()
    if len(trace) == job.max_frames:
        labels = labels[labels.keys <= last + STAMP_TOLERANCE]
    elif labels.keys[-1] > last + MAX_START_GAP:
        raise ValueError(f"{labels.source} goes on to {labels.keys[-1]}, but {job.first.path} ends at {last}")
    outcome.match(trace, labels, job.first.path)


def _resume_or_track(job: Job, recording: Recording, logs: Mapping[int, _Log]) -> dict[int, Run]:
    labels = [log.labels for log in logs.values()]
    options = job.benchmark, job.max_frames, job.separately, job.first.topics, list(logs)
    fingerprint = fingerprint_of(job.contender, job.first.path, labels, *options)
    marks = {target: job.path(job.targets[target], ".npz") for target in logs}
    kept = {target: run for target in logs if (run := Run.load(marks[target], fingerprint))}
    suffixes = [".csv"] if job.benchmark == "own" else [".csv", ".txt"]
    files = [job.path(job.targets[n], suffix) for n in kept if not kept[n].error for suffix in suffixes]
    writes_mot = has_identities(labels)
    if len(kept) == len(logs) and all(map(Path.exists, files + [job.mot_path] * writes_mot)):
        return kept

    for together in [{target: log} for target, log in logs.items()] if job.separately else [logs]:
        _track(job, recording, together)
    # Files are written only now, so that a worker that is killed leaves no partial ones.
    runs = {target: Run(trace_of(log.rows), log.losses, log.error) for target, log in logs.items()}
    for target, log in logs.items():
        if not log.error:
            _write_target(job, target, log, runs[target].trace)
    if writes_mot:
        _write_together(job.mot_path, logs)
    for target, finished in runs.items():  # last, as it marks the run finished
        finished.save(marks[target], fingerprint)
    return runs


def _track(job: Job, recording: Recording, logs: Mapping[int, _Log]) -> None:
    """Each target is followed from its first label to its last."""
    contender, origin = job.contender, BENCHMARKS[job.benchmark].origin
    starts = {target: log.start for target, log in logs.items()}
    replay = Replay(recording, contender.create(), contender.pipeline, starts, contender.only)
    try:
        for step in replay:
            for target, result in step.results.items():
                log = logs[target]
                log.picture_loss(step, target)
                log.rows.append(
                    (step.number, step.stamp, replace(result, box=result.box.moved(origin)), step.latency)
                )
                labelled = (step.stamp if log.labels.stamped else step.number) < log.labels.keys[-1]
                # VTUAV's toolkit wants rows for the frames after the last label too.
                if len(log.rows) == job.max_frames or not (labelled or job.benchmark == "vtuav"):
                    replay.stop(target)
    except ValueError:
        if len(replay.refusals) < len(logs):
            raise
    remedy = " (--separately runs a tracker for each target)" * (len(logs) > 1)
    for target, refusal in replay.refusals.items():
        logs[target].error = refusal + remedy


def _write_target(job: Job, target: int, log: _Log, trace: np.ndarray) -> None:
    sequence = job.targets[target]
    with write_csv(job.path(sequence, ".csv")) as append:
        for number, stamp, result, _ in log.rows:
            append(number, stamp, {target: result})
    if job.benchmark != "own" and not log.labels.stamped:
        boxes = np.pad(trace["box"], ((trace["frame"][0] - log.labels.keys[0], 0), (0, 0)), "edge")
        write_results(job.output, job.contender.folder, sequence.name, job.benchmark, boxes)


def _write_together(path: Path, logs: Mapping[int, _Log]) -> None:
    frames: dict[int, dict[int, Result]] = defaultdict(dict)
    for target, log in logs.items():
        for number, _, result, _ in log.rows:
            frames[number][target] = result
    with write_mot(path) as append:
        for number in sorted(frames):
            append(number, frames[number])

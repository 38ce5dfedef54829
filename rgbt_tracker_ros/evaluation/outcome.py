"""One tracker's run on one sequence, with its rows matched to the labels."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from rgbt_tracker_ros.evaluation.identities import Identities, first_tracks, score_identities
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.trace import lost_trace, rows_at
from rgbt_tracker_ros.recordings.labels import Labels

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """Either `error` says why the run failed, or `matched` has the trace's row for each label."""

    sequence: str
    benchmark: str
    attributes: tuple[str, ...] = ()
    labels: Labels | None = None
    trace: np.ndarray | None = None
    matched: np.ndarray | None = None
    losses: dict[int, bytes] = field(default_factory=dict)  # a JPEG picture by frame number
    error: str = ""
    together: tuple[str, Identities] | None = None  # its recording, and the figures of all targets in that

    def match(self, trace: np.ndarray, labels: Labels, source: object) -> None:
        """Take this trace, or raise ValueError if it does not fit the labels. `source` names it."""
        self.labels = labels
        if not labels.unit and ((trace["box"][:, :2] + trace["box"][:, 2:]) > 150).any(1).mean() > 0.5:
            raise labels.doubt_of_unit()  # results that lie far beyond 100 speak for percent
        key = "stamp" if labels.stamped else "frame"
        if (trace[key] >= 0).all():
            self.matched, self.labels = _match_by_key(trace, key, labels, source)
        elif labels.stamped:
            raise ValueError(f"{source} has no stamp column, which the labels in {labels.source} need")
        else:
            self.matched, self.labels = _match_by_row(trace, labels, self.benchmark, source)
        self.trace = trace

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """A fault in this target's files fails it alone."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.error = str(error)


def _match_by_row(
    trace: np.ndarray, labels: Labels, benchmark: str, source: object
) -> tuple[np.ndarray, Labels]:
    """A benchmark's result file has a row for every frame, from the first labelled one."""
    rows = labels.keys - labels.keys[0]
    expected = rows[-1] + 1
    cuts_surplus = BENCHMARKS[benchmark].lasher or len(rows) < expected  # as with sparse labels
    if len(trace) != expected and not (cuts_surplus and len(trace) > expected):
        misfit = f"{source} has {len(trace)} rows, but {labels.source} covers {expected} frames"
        if abs(len(trace) - expected) > 1:
            raise ValueError(f"{misfit}; it needs one row for each")
        log.warning("%s; scoring the rows that both have", misfit)
    shared = rows < len(trace)
    return trace[rows[shared]], labels[shared]


def _match_by_key(trace: np.ndarray, key: str, labels: Labels, source: object) -> tuple[np.ndarray, Labels]:
    """A label on a frame that the tracker dropped meets the result before it, as a robot would."""
    keys = np.sort(trace[key])
    rows, covered = rows_at(trace, labels.keys, labels.stamped)
    if not (covered & labels.present).any():
        raise ValueError(
            f"no box in {labels.source} ({key}s {labels.keys[0]} to {labels.keys[-1]}) falls within "
            f"{source} ({key}s {keys[0]} to {keys[-1]})"
        )
    if left_out := (labels.present & ~covered).sum():
        log.warning(
            "%d of the %d boxes in %s lie before or after the track in %s, and are not scored",
            *(left_out, labels.present.sum(), labels.source, source),
        )
    return rows[covered], labels[covered]


def score_together(recording: str, outcomes: Sequence[Outcome]) -> None:
    """Give the outcomes of one recording's targets, each with a trace of its own, their joint figures."""
    targets = [outcome.labels for outcome in outcomes if outcome.labels]
    if not has_identities(targets):
        return
    tracks, followed = {}, {}
    for track, outcome in enumerate(outcomes):
        if outcome.trace is not None and outcome.labels:
            tracks[track], followed[track] = outcome.trace.copy(), outcome.labels
            if not outcome.labels.stamped and (outcome.trace["frame"] < 0).any():  # a row for every frame
                tracks[track]["frame"] = outcome.labels.keys[0] + np.arange(len(outcome.trace))
    identities = score_identities(targets, tracks, followed)
    for outcome in outcomes:
        outcome.together = recording, identities


def match_tracks(
    tracks: Mapping[int, np.ndarray],
    recording: str,
    outcomes: Sequence[Outcome],
    source: object,
    complete: bool,
) -> None:
    """Give each target the track that first lies on it, and all of them their joint figures.

    A `complete` source covers the whole recording, with no rows where it has no box.
    """
    everything = np.concatenate(list(tracks.values()))
    targets = []
    followed: dict[int, Labels] = {}
    labelled = [(outcome, outcome.labels) for outcome in outcomes if outcome.labels]
    firsts = first_tracks([labels for _, labels in labelled], tracks)
    for (outcome, labels), track in zip(labelled, firsts, strict=True):
        with outcome.noting_errors():
            key = "stamp" if labels.stamped else "frame"
            if not (everything[key] >= 0).all():
                raise ValueError(f"{source} has no {key} column, which the labels in {labels.source} need")
            # Wherever the tracker ran and this track did not, it has missed the target.
            keys = labels.keys if complete else np.unique(everything[key])
            trace = lost_trace(np.full(len(keys), -1))
            if track is not None:
                rows, covered = rows_at(tracks[track], keys, labels.stamped)
                trace[covered] = rows[covered]
            trace[key] = keys
            outcome.match(trace, labels, source)
            if track is not None:
                followed.setdefault(track, outcome.labels or labels)
        targets.append(outcome.labels or labels)
    if has_identities(targets):
        usable = tracks if any(outcome.trace is not None for outcome in outcomes) else {}
        identities = score_identities(targets, usable, followed)
        for outcome in outcomes:
            outcome.together = recording, identities


def has_identities(targets: Sequence[Labels]) -> bool:
    return len(targets) > 1 or any(labels.exhaustive for labels in targets)

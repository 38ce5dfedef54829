"""One tracker's run on one sequence, with its rows matched to the labels."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field

import numpy as np

from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.recordings.labels import Labels

MAX_STAMP_GAP = 0.02  # s by which a frame may come after its label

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

    def match(self, trace: np.ndarray, labels: Labels, source: object) -> None:
        """Take this trace, or raise ValueError if it does not fit the labels. `source` names it."""
        self.labels = labels
        if not labels.unit and np.nanmedian((trace["box"][:, :2] + trace["box"][:, 2:]).max(1)) > 150:
            raise labels.doubt_of_unit()  # results that lie far beyond 100 speak for percent
        key = "stamp" if labels.stamped else "frame"
        if (trace[key] >= 0).all():
            self.matched, self.labels = _match_by_key(trace, key, labels, source)
        elif labels.stamped:
            raise ValueError(f"{source} has no stamp column, which the labels in {labels.source} need")
        else:
            self.matched, self.labels = _match_by_row(trace, labels, self.benchmark, source)
        self.trace = trace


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
    trace = trace[trace[key].argsort(kind="stable")]
    keys, slack = trace[key], 0.0
    if labels.stamped:
        period = np.median(np.diff(keys)) if len(keys) > 1 else np.inf
        slack = min(period / 2, MAX_STAMP_GAP)
    covered = (labels.keys >= keys[0] - slack) & (labels.keys <= keys[-1] + slack)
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
    labels = labels[covered]
    return trace[keys.searchsorted(labels.keys + slack, "right") - 1], labels

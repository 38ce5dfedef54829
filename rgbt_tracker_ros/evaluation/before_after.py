"""Whether a newly trained model beats the old one on footage that it was not trained on."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, score
from rgbt_tracker_ros.evaluation.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner import Job, run_all
from rgbt_tracker_ros.recordings import LabelledSequence

RUNS = 12  # are aimed at, so each of a few targets is started several times
RUN_FRAMES = 200  # at most
LEAST_CHANGE = 0.01  # that is worth a new model


@dataclass(frozen=True)
class Change:
    """One measure of the old and the new model, on the same runs or episodes."""

    measure: str
    old: np.ndarray
    new: np.ndarray
    sign: int = 1  # -1 where lower is better

    @property
    def gain(self) -> float:
        return self.sign * float(np.mean(self.new - self.old))

    @property
    def error(self) -> float:
        """The gain's standard error."""
        count = len(self.old)
        return float(np.std(self.new - self.old, ddof=1)) / math.sqrt(count) if count > 1 else math.inf

    def __str__(self) -> str:
        spread = f" (standard error of the change {self.error:.3f})" * (len(self.old) > 1)
        return f"{self.measure}: {self.old.mean():.3f} old, {self.new.mean():.3f} new{spread}"


def verdict(changes: Sequence[Change]) -> str:
    """The first measure must gain clearly, and no other may lose."""
    if any(change.gain < -LEAST_CHANGE for change in changes) or changes[0].gain < LEAST_CHANGE:
        return "The new weights are no better than the old ones on the held-out part. Keep the old ones."
    if changes[0].gain < 2 * changes[0].error:
        return (
            "The new weights are no better than the old ones, as far as the held-out part can tell: "
            "a gain of this size may be chance. Keep the old ones, or label more footage."
        )
    return "The new weights are better than the old ones on the held-out part."


def track_with_both(old: Contender, new: Contender, sequences: Sequence[LabelledSequence]) -> Change:
    """The success of each run. Runs start at evenly spaced labels, as in OTB's temporal robustness test."""
    parts: list[LabelledSequence] = []
    for sequence in sequences:
        _, labels = sequence.load()
        keys = labels.keys[labels.present]
        starts = np.linspace(0, len(keys) - 1, math.ceil(RUNS / len(sequences)), False)
        for start in np.unique(starts.astype(int)) if len(keys) > 1 else ():
            name = f"{len(parts)}.{sequence.name}"
            parts.append(replace(sequence, name=name, span=(keys[start], labels.keys[-1])))
    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            Job(each, {1: part}, "own", Path(folder), RUN_FRAMES) for each in (old, new) for part in parts
        ]
        runs = run_all(jobs, workers=1)
    failures = [outcome.error for outcome in runs.get(old.label, ()) if outcome.error]
    if len(failures) == len(parts):
        raise ValueError(
            f"nothing held out can be tracked: {next(iter(failures), 'no target has two labels')}"
        )
    before, after = (np.array(list(map(_success, outcomes))) for outcomes in runs.values())
    return Change(f"success of {old.name} in {len(parts)} held-out runs", before, after)


def _success(outcome: Outcome) -> float:
    if outcome.matched is None or outcome.labels is None:
        return 0.0
    return score(outcome.matched, outcome.labels, BENCHMARKS["own"]).success

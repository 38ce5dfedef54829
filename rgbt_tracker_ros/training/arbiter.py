"""Fits the arbiter: tracks labelled video with the segmenter, and learns which box was the better one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.recordings import LabelledSequence
from rgbt_tracker_ros.tracker import Tracker
from rgbt_tracker_ros.tracking.arbiter import BACKING, SHAPES, Arbiter, column, mixed
from rgbt_tracker_ros.tracking.opinions import Opinions
from rgbt_tracker_ros.tracking.verifier import Model
from rgbt_tracker_ros.training.verifier import PRIOR_RUNS, Run, logistic, play

ON_TARGET = 0.1  # the least IoU
DECAYS = {"preference": 0.004, "confidence": 0.015}

# Which way each value may count, if at all. Without that, a few dozen videos would be learned by heart.
FOR_THE_MASK = [
    "lost",
    "outline_error",
    "drift",
    "quality",
    "unanimity",
    "smaller",
    "recent_quality",
    "usual_quality",
]
FOR_THE_FILTER = ["confidence", "first_score", "first_colour", "presence", "recent_first_score", "mask_drift"]
FOR_THE_FILTER += ["jump", "gap", "larger", "recent_overlap", "youth"]
REASSURING = ["confidence", "recent_confidence", "quality", "recent_quality", "likeness", "usually_seen"]
REASSURING += ["overlap", "recent_overlap", "youth"]
WORRYING = ["lost", "gap"]


class Examples(NamedTuple):
    """The frames of one run."""

    opinions: np.ndarray
    boxes: np.ndarray  # the filter's and the mask's
    truth: np.ndarray  # zeros while the target is out of sight


class _Run(Run):
    def note(self, box: Box | None, seen: float) -> None:
        (track,) = self.tracker.tracks.values()
        if track.opinions and not 0.1 < seen < 0.4:  # a glimpse is neither right nor wrong
            truth = box if box and seen > 0.1 else (0, 0, 0, 0)
            self.rows.append((*track.opinions, *track.boxes[0], *track.boxes[1], *truth))


def collect(
    sequences: Sequence[LabelledSequence], create: Callable[[], Tracker], runs: int, rng: np.random.Generator
) -> Iterator[Examples]:
    """For each target, one run as it was recorded and then spoilt ones."""
    for _, rows in play(sequences, create, runs, rng, _Run):
        yield Examples(rows[:, :-12], rows[:, -12:-4].reshape(-1, 2, 4), rows[:, -4:])


def fit(examples: Sequence[Examples], prior: Model | None = None) -> Model:
    """Each run counts alike. A few runs move a `prior` less than many do."""
    rows, boxes, truth = map(np.concatenate, zip(*examples, strict=True))
    shares = np.concatenate([np.full(len(each.truth), 1 / len(each.truth)) for each in examples])
    model = dict(prior or {name: np.zeros(shape) for name, shape in SHAPES.items()})
    if not prior:
        low, high = np.percentile(rows, (1, 99), axis=0)
        model |= {"low": low, "high": np.maximum(high, low + 1e-3)}
    arbiter = Arbiter(model)

    def refit(
        name: str, inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray, signs: list[int]
    ) -> None:
        decay = max(DECAYS[name], PRIOR_RUNS / len(examples) if prior else 0)
        if weights.any():
            model[name] = logistic(
                inputs, wanted.astype(float), weights, model[name].astype(float), decay, signs
            )

    # A frame counts by how much the choice matters in it.
    gain = (iou(boxes[:, 1], truth) - iou(boxes[:, 0], truth)) * column(rows, "seen")
    refit(
        "preference", arbiter.inputs(rows), gain > 0, shares * abs(gain), _signs(FOR_THE_MASK, FOR_THE_FILTER)
    )
    mix = arbiter.judge_all(rows)[1]
    signs = [1] * len(BACKING) + _signs(REASSURING, WORRYING)
    refit(
        "confidence",
        arbiter.backed_inputs(rows, mix),
        iou(mixed(boxes, mix), truth) >= ON_TARGET,
        shares,
        signs,
    )
    return model


def _signs(positive: Sequence[str], negative: Sequence[str]) -> list[int]:
    return [(name in positive) - (name in negative) for name in Opinions._fields]

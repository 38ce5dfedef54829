"""What happened in a run, with one sample for each picture of its video."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.status import Health, Status
from rgbt_tracker_ros.core.faults import Fault
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.evaluation.trace import visible_weight
from rgbt_tracker_ros.recordings.replay import Step

# `agreement` is the IoU with the second tracker's box. It and `visible_weight` may be NaN.
SAMPLE = np.dtype(
    [("box", "f", 4), ("state", "f"), ("confidence", "f"), ("visible_weight", "f"), ("agreement", "f")]
)


class Span(NamedTuple):
    start: int  # samples
    stop: int


def spans(values: np.ndarray | list, first: int = 0) -> Iterator[tuple[Span, object]]:
    """Each stretch of equal values, which count their samples from `first`."""
    for value, stretch in groupby(values):
        span = Span(first, first + sum(1 for _ in stretch))
        yield span, value
        first = span.stop


@dataclass
class Track:
    first: int  # sample
    reasons: list[str] = field(default_factory=list)  # for each sample
    states: Counter[State] = field(default_factory=Counter)  # of every frame
    _values: array = field(default_factory=lambda: array("f"))

    @property
    def samples(self) -> np.ndarray:
        return np.frombuffer(self._values, SAMPLE)

    def add(self, sample: int, result: Result, other: Result | None) -> None:
        """Of the frames in one sample, the first gives the box and the worst gives the rest."""
        self.states[result.state] += 1
        weight, agreement = visible_weight(result), _agreement(result, other)
        if sample == self.first + len(self.reasons):
            self._values.extend((*result.box, result.state, result.confidence, weight, agreement))
            self.reasons.append(result.reason)
            return
        last = self.samples[-1]
        if result.state > last["state"]:
            last["state"], self.reasons[-1] = result.state, result.reason
        last["confidence"] = min(last["confidence"], result.confidence)
        last["agreement"] = np.fmin(last["agreement"], agreement)


def _agreement(first: Result, second: Result | None) -> float:
    if second is None:
        return math.nan
    if State.LOST in (first.state, second.state):
        return 0.0 if State.TRACKING in (first.state, second.state) else math.nan
    return float(iou(first.box, second.box))


class Timeline:
    def __init__(self, rate: float, frames: int, most_samples: int) -> None:
        """`frames` is how many are expected. A sample stands for `stride` of them."""
        self.stride = max(math.ceil(frames / most_samples), 1)
        self.rate = rate / self.stride  # samples a second
        self.count = 0  # of frames
        self.numbers: list[int] = []  # of each sample's first frame
        self.stamps: list[float] = []
        self.tracks: dict[int, Track] = {}
        self.health: tuple[list[Health], list[Health]] = [], []
        self.healths: tuple[Counter[Health], Counter[Health]] = Counter(), Counter()  # of every frame
        self.advice: dict[Fault, tuple[int, str]] = {}  # each fault's first sample, and its remedy
        self._most_samples, self._next = most_samples, 0

    def add(self, step: Step, others: Mapping[int, Result], status: Status) -> bool:
        """Returns whether this frame begins a sample."""
        begins = self.count == self._next
        if begins:
            self.numbers.append(step.number)
            self.stamps.append(step.stamp)
            # A bag has more frames than expected where only its thermal camera ran.
            self._next += max(self.stride, self.count // self._most_samples + 1)
        self.count += 1
        sample = len(self.numbers) - 1
        for target, result in step.results.items():
            if target not in self.tracks:
                self.tracks[target] = Track(sample)
            self.tracks[target].add(sample, result, others.get(target))
        for name, history, tally in zip(CAMERAS, self.health, self.healths, strict=True):
            health = getattr(status, name).health
            tally[health] += 1
            if begins:
                history.append(health)
            elif health != Health.OK:
                history[-1] = health
        for fault, remedy in status.advice.items():
            self.advice.setdefault(fault, (sample, remedy))
        return begins

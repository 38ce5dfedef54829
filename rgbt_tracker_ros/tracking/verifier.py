"""The one place that judges whether a candidate is the target, and how much to learn from it.

Two logistic regressions weigh the evidence. The *match* is the probability that a candidate is what the track
has been learning, and steers the track. The *confidence* is the probability that it is the target, which is
lower if the track may have gone astray before, and decides the state. A false alarm thus costs no target.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.tracking.evidence import Evidence
from rgbt_tracker_ros.tracking.localizer import Update

INPUTS = len(Evidence._fields)
SITUATIONS = 3  # each has weights of its own: the track is confirmed, it is in doubt, or it looks elsewhere
SHAPES = {"low": (INPUTS,), "high": (INPUTS,), "weights": (SITUATIONS, INPUTS + 1, 2)}
_CONFIRMED, _ELSEWHERE = (Evidence._fields.index(name) for name in ("confirmed", "elsewhere"))

Model = dict[str, np.ndarray]  # of those shapes


class Steering(NamedTuple):
    match: float
    follow: bool
    confirmed: bool
    look_again: bool


class Verdict(NamedTuple):
    match: float
    confidence: float
    follow: bool  # move the track to it
    look_again: bool  # for a re-detection that is not followed
    claim: bool  # say TRACKING
    update: Update  # what to learn if it is followed


@dataclass(frozen=True)
class Thresholds:
    """What is done at which probability. An ablation is a copy with one of them replaced."""

    claim: float = 0.4  # of the confidence
    # of the match
    keep: float = 0.8  # to stay confirmed. It is high, as a doubt costs little and learning an occluder much
    reconfirm: float = 0.7
    follow: float = 0.25  # in doubt
    adopt: float = 0.05  # to follow a re-detection, still in doubt
    look_again: float = 0.015
    # and what needs no probability
    far_prior: float = 0.6  # the odds of a candidate far from the prediction, or of a track in doubt
    min_inside: float = 0.3  # of the box
    hold: float = 0.55  # the score at which a track in doubt stays on what it follows
    clear: float = 0.8  # the score from which a view is learned in full
    familiar: float = 0.65  # the long-term score from which the long-term filter learns it at its full rate
    margin: float = 0.15  # by which a candidate must beat a look-alike that claims it


class Verifier:
    def __init__(self, model: Model, thresholds: Thresholds = Thresholds()) -> None:
        self.model, self.thresholds = model, thresholds

    @classmethod
    def load(cls, path: str = "", tracker: str = "bit") -> Verifier:
        """From this file, or with no path the package's own for this tracker."""
        return cls(load_arrays(Path(path or Path(__file__).with_name(f"{tracker}_verifier.npz")), SHAPES))

    def rank(self, score: float, nearness: float, claim: float, confirmed: bool) -> float:
        """How strongly a track prefers a candidate, before it has been measured."""
        limits = self.thresholds
        prior = (limits.far_prior + (1 - limits.far_prior) * nearness) * (
            1 if confirmed else limits.far_prior
        )
        return (score - 2 * limits.margin * claim) * prior

    def judge(self, evidence: Evidence, rival_match: float = 0.0) -> Verdict:
        """`rival_match` is that of the candidate which the track has at present."""
        limits, e = self.thresholds, evidence
        match, confidence = probabilities(self.model, np.array([evidence], float))[0].tolist()
        match, follow, confirmed, look_again = (
            self.steer(e, match, rival_match)
            if e.inside >= limits.min_inside
            else Steering(0.0, False, False, False)
        )
        clear = confirmed and e.long_term_score >= limits.familiar
        familiar = confirmed and e.long_term_score >= limits.familiar * e.maturity
        weight = min(max(e.score, 0.0) / limits.clear, 1.0) ** 2
        # The first frame of a doubt is a reason to stop learning, and not yet to stop saying TRACKING.
        credible = confirmed or (e.confirmed and follow and match >= 0.5)
        confidence = confidence if credible else min(confidence, match)
        claim = credible and confidence >= limits.claim
        return Verdict(
            match, confidence, follow, look_again, claim, Update(weight, confirmed, familiar, clear)
        )

    def steer(self, evidence: Evidence, match: float, rival_match: float) -> Steering:
        limits, e = self.thresholds, evidence
        if e.claim and not e.confirmed and e.long_term_score < e.claim + limits.margin:
            match = min(match, 0.5) * e.path_nearness  # nothing tells it from the look-alike
        confirmed = match >= (limits.keep if e.confirmed else limits.reconfirm)
        if e.elsewhere:
            confirmed &= e.second_look
            follow = e.second_look and match >= max(limits.adopt, 2 * rival_match) and e.score >= limits.hold
        else:
            follow = match >= limits.follow and not e.confirmed
            follow |= e.following and match > 0 and e.score >= limits.hold
        return Steering(match, follow or confirmed, confirmed, match >= limits.look_again)


def inputs_of(model: Model, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's situation, and its values from -1 to 1 over the fitted range: nothing is extrapolated."""
    return _inputs(model["low"], model["high"], evidence)


def probabilities(model: Model, evidence: np.ndarray) -> np.ndarray:
    """The match and the confidence for each row of evidence."""
    return _probabilities(model["weights"], *inputs_of(model, evidence))


@compiled
def _inputs(low: np.ndarray, high: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    situations, inputs = np.empty(len(evidence), np.int64), np.ones((len(evidence), INPUTS + 1))
    for row, values in enumerate(evidence):
        situations[row] = 2 if values[_ELSEWHERE] else 0 if values[_CONFIRMED] else 1
        for i in range(INPUTS):
            inputs[row, i] = min(max(2 * (values[i] - low[i]) / (high[i] - low[i]) - 1, -1), 1)
    return situations, inputs


@compiled
def _probabilities(weights: np.ndarray, situations: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    found = np.empty((len(inputs), 2))
    for row, output in np.ndindex(found.shape):
        odds = 0.0
        for i in range(INPUTS + 1):
            odds += inputs[row, i] * weights[situations[row], i, output]
        found[row, output] = 0.5 + 0.5 * np.tanh(odds / 2)
    return found

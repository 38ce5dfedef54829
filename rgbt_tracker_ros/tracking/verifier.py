"""The one place that judges whether a candidate is the target, and how much to learn from it.

Two logistic regressions weigh the evidence. The *match* is the probability that a candidate is what the track
has been learning, and steers the track. The *confidence* is the probability that it is the target, which is
lower if the track may have gone astray before. To be confirmed, a candidate must also clear fixed scores:
the match alone is too slow to doubt an occluder that slides in.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.tracking.evidence import Evidence
from rgbt_tracker_ros.tracking.localizer import CLEAR, Update

INPUTS = len(Evidence._fields)
SITUATIONS = 3  # each has weights of its own: the track is confirmed, it is in doubt, or it looks elsewhere
SHAPES = {"low": (INPUTS,), "high": (INPUTS,), "weights": (SITUATIONS, INPUTS + 1, 2)}
A_SECOND = math.log1p(10)  # of doubt or persistence
_CONFIRMED, _ELSEWHERE = (Evidence._fields.index(name) for name in ("confirmed", "elsewhere"))

Model = dict[str, np.ndarray]  # of those shapes


class Verdict(NamedTuple):
    match: float
    confidence: float
    follow: bool  # move the track to it
    look_again: bool  # for a re-detection that is not followed
    claim: bool  # say TRACKING
    update: Update  # what to learn if it is followed


@dataclass(frozen=True)
class Thresholds:
    """What is done at which probability or score. An ablation is a copy with one of them replaced."""

    # probabilities
    possible: float = 0.08  # the match from which a re-detection gets a second look
    likely: float = 0.3  # the match from which a candidate is followed, and may be confirmed
    claim: float = 0.5  # the confidence from which the state is TRACKING
    sure: float = 0.8  # to risk learning an occluder, or to take whatever else is seen for another object
    # scores
    least: float = 0.27  # to stay confirmed
    good: float = 0.5  # to be followed whatever the match, and to be confirmed again on the target's path
    familiar: float = 0.63  # to be confirmed again anywhere else, and to be learned at the full rate
    margin: float = 0.18  # by which a candidate must beat another
    plunge: float = 0.5  # the share of its recent score that a target keeps, unless it has vanished
    # the rest
    far_prior: float = 0.6  # the odds of a candidate far from the prediction, or of a track in doubt
    near: float = 0.2  # the nearness to the target's path below which reaching a candidate is a jump
    present: float = 2.0  # the presence that a candidate needs after a jump
    moving: float = 0.5  # the speed from which something is no part of the scenery
    min_inside: float = 0.3  # of the box
    gap: float = 0.5  # seconds out of sight, after which a new look may be a stranger's
    path_time: float = 4.0  # seconds in which the path fades


class Verifier:
    def __init__(self, model: Model, thresholds: Thresholds = Thresholds()) -> None:
        self.model, self.thresholds = model, thresholds

    @classmethod
    def load(cls, path: str = "") -> Verifier:
        """From this file, or with no path the package's own."""
        return cls(load_arrays(Path(path or Path(__file__).with_name("verifier.npz")), SHAPES))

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
        if e.inside < limits.min_inside:
            match = 0.0
        # What has moved against the ground for a second, under an unbroken track, is no occluder or stranger.
        unbroken = e.persistence >= A_SECOND and _seconds(e.doubt) - _seconds(e.persistence) < limits.gap
        renewed = unbroken and e.speed >= limits.moving and e.score >= limits.good and not e.claim
        look_alike = e.claim > 0 and e.long_term_score < e.claim + limits.margin  # nothing tells them apart
        # When a target is hidden, the best that is left is a neighbour.
        refused = e.path_nearness < limits.near and (look_alike or (e.confirmed and e.score < limits.good))
        confirmed = not refused and match >= limits.likely and (renewed or self._clears_the_scores(e))
        if look_alike and (refused or not (confirmed or e.confirmed)):
            match = min(match, limits.claim) * e.path_nearness
        follow = confirmed or (not refused and self._is_worth_following(e, match, rival_match))
        look_again = match >= limits.possible or e.long_term_score >= limits.good
        if not confirmed:
            match = min(match, limits.claim)
            confidence = min(confidence, match)
        familiar = confirmed and e.long_term_score >= limits.familiar * e.maturity
        weight = min(max(e.score, 0.0) / CLEAR, 1.0) ** 2
        clear = confirmed and e.long_term_score >= limits.familiar and confidence >= limits.sure
        update = Update(weight, confirmed, familiar, clear, confirmed and renewed)
        return Verdict(
            match, confidence, follow, look_again, confirmed and confidence >= limits.claim, update
        )

    def _is_worth_following(self, e: Evidence, match: float, rival_match: float) -> bool:
        limits = self.thresholds
        hasty = e.path_nearness < limits.near and e.doubt < A_SECOND
        if e.elsewhere:
            enough = (
                limits.possible if e.score >= limits.good else limits.sure if e.following else limits.likely
            )
            better = match >= max(enough, min(2 * rival_match, limits.sure))
            return better and e.second_look and not (hasty and e.distractor_score > 0)
        held = e.following and match > 0 and e.score >= limits.good
        return held or match >= (limits.sure if e.confirmed or (hasty and not e.following) else limits.likely)

    def _clears_the_scores(self, e: Evidence) -> bool:
        limits = self.thresholds
        if not e.confirmed and e.path_nearness < limits.near and e.presence < limits.present:
            return False  # any edge of the right size can satisfy a filter
        if e.elsewhere:
            to_beat = e.score_to_beat + limits.margin if e.following else 0.0
            return e.second_look and e.long_term_score >= max(self._needed(e), to_beat)
        least = max(limits.least, limits.plunge * min(e.recent_score, 1.0))
        if e.confirmed:  # a classifier's vote carries an unbroken track through a change of looks
            return e.score >= least and e.long_term_score + max(e.vote, 0.0) >= limits.least
        return e.score >= least and e.long_term_score >= self._needed(e)

    def _needed(self, e: Evidence) -> float:
        """The long-term score that confirms the target again."""
        limits, seconds = self.thresholds, _seconds(e.doubt)
        elsewhere = max(
            limits.familiar + (limits.margin + e.distractor_score) * math.exp(-seconds),
            e.distractor_score + limits.margin,
        )
        on_path = 0.0 if e.claim else e.path_nearness * math.exp(-seconds / limits.path_time)
        return elsewhere + on_path * (limits.good - elsewhere)


def _seconds(duration: float) -> float:
    """Of a duration as the evidence has it."""
    return math.expm1(duration) / 10


def inputs_of(model: Model, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's situation, and its scaled values."""
    return _inputs(model["low"], model["high"], evidence)


def probabilities(model: Model, evidence: np.ndarray) -> np.ndarray:
    """The match and the confidence for each row of evidence."""
    return _probabilities(model["weights"], *inputs_of(model, evidence))


@compiled
def scaled(low: np.ndarray, high: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each value from -1 to 1 over the fitted range, so that nothing is extrapolated, and then a 1."""
    inputs = np.ones((len(rows), len(low) + 1))
    for row, i in np.ndindex(rows.shape):
        inputs[row, i] = min(max(2 * (rows[row, i] - low[i]) / (high[i] - low[i]) - 1, -1), 1)
    return inputs


@compiled
def _inputs(low: np.ndarray, high: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    situations = np.empty(len(evidence), np.int64)
    for row, values in enumerate(evidence):
        situations[row] = 2 if values[_ELSEWHERE] else 0 if values[_CONFIRMED] else 1
    return situations, scaled(low, high, evidence)


@compiled
def _probabilities(weights: np.ndarray, situations: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    found = np.empty((len(inputs), 2))
    for row, output in np.ndindex(found.shape):
        odds = 0.0
        for i in range(INPUTS + 1):
            odds += inputs[row, i] * weights[situations[row], i, output]
        found[row, output] = 0.5 + 0.5 * np.tanh(odds / 2)
    return found

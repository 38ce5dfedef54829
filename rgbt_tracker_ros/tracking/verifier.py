"""The one place that judges whether a candidate is the target, and how much to learn from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from rgbt_tracker_ros.tracking.localizer import Update


class Evidence(NamedTuple):
    """All that a verdict rests on. A score is 1 for the target's usual one, and about 0.2 for clutter."""

    # the candidate
    score: float  # against the target's latest looks
    long_term_score: float
    peak: float  # the part of the score that is the filter's own
    vote: float  # the classifier's part
    inside: float  # the share of its box that is in the image
    nearness: float  # to the prediction, from 0 to 1
    path_nearness: float  # to where the target was heading when it was last confirmed
    near_distractor: bool  # a known distractor should be nearer to it than the target should
    # the track
    updates: int  # frames learned so far
    following: bool  # it followed a candidate on the last frame
    confirmed: bool  # that candidate was known to be the target
    doubt_time: float  # seconds since that was so
    recent_score: float
    distractor_score: float  # the long-term score of the best distractor seen lately
    prediction_error: float  # lately, in target sizes
    # a re-detection
    looks: int = 0  # how often it has been looked at; 0 for the track's own candidate
    earlier_score: float = 0.0  # its long-term score at the look before
    score_to_beat: float = 0.0  # the long-term score of what the track follows meanwhile


class Verdict(NamedTuple):
    follow: bool  # move the track to it; for a re-detection, look at it again
    update: Update  # whether it is the target, and what to learn if it is followed
    confidence: float
    lean: bool = False  # although it is not followed, it is a hint of where the target is


@dataclass(frozen=True)
class Verifier:
    """Hand-set rules. An ablation is a copy with one constant replaced."""

    # scores
    lean: float = 0.2  # of a faint peak that a hidden target's prediction leans towards
    keep: float = 0.3  # to go on following
    resume: float = 0.45  # to follow again after a gap
    clear: float = 0.8  # from which a candidate counts in full
    plunge: float = 0.5  # the share of its recent score that a target keeps, unless it has vanished
    glimpse: float = math.inf  # the least peak that is a better guess than an erratic target's prediction
    # long-term scores
    doubt: float = 0.25  # below which the thing followed is no longer known to be the target
    familiar: float = 0.65  # from which the long-term model learns at its full rate
    on_path: float = 0.5  # that confirms the target again where it was heading
    elsewhere: float = 0.62  # that confirms it anywhere else
    leap: float = 0.2  # added at first: a target that has only just vanished cannot be far away
    margin: float = 0.15  # by which a candidate off the path must beat every distractor
    beat: float = 0.25  # by which a re-detection must beat an unconfirmed match
    second_look: float = 0.35  # that earns a re-detection another look
    improvement: float = 0.03  # that earns it one more: each look centres and sizes a true one better
    # the rest
    far_prior: float = 0.6  # the odds of a candidate far from the prediction against one on it
    min_inside: float = 0.3  # of the box
    erratic: float = 0.06  # the prediction error, in target sizes, that makes coasting pointless
    youth: int = 20  # frames in which every look is familiar
    leap_time: float = 1.0  # seconds in which the leap fades
    path_time: float = 4.0  # and the path

    def rank(self, score: float, nearness: float) -> float:
        """How strongly a track prefers a candidate, before it has been measured."""
        return score * (self.far_prior + (1 - self.far_prior) * nearness)

    def judge(self, evidence: Evidence) -> Verdict:
        follow, confirmed = self._redetected(evidence) if evidence.looks else self._followed(evidence)
        if evidence.inside < self.min_inside:
            follow = confirmed = False
        familiar = evidence.long_term_score >= self.familiar or evidence.updates + 1 < self.youth
        weight = min(max(evidence.score, 0.0) / self.clear, 1.0) ** 2
        return Verdict(
            follow,
            Update(weight, confirmed, confirmed and familiar, evidence.score >= self.familiar),
            min(max((min(evidence.score, 1.0) + min(evidence.long_term_score, 1.0)) / 2, 0.0), 1.0),
            lean=evidence.score * evidence.nearness >= self.lean,
        )

    def _followed(self, e: Evidence) -> tuple[bool, bool]:
        if e.following:
            least = max(self.keep, self.plunge * min(e.recent_score, 1.0))
        else:
            least = self.resume if e.nearness > 0.5 else self._needed(e)
        if e.score < least:
            erratic = e.following and e.prediction_error > self.erratic
            return erratic and e.peak * e.nearness**0.5 >= self.glimpse, False
        if e.confirmed:  # the classifier's vote carries an unbroken track through a change of looks
            return True, e.long_term_score + max(e.vote, 0.0) >= self.doubt
        return True, e.long_term_score >= self._needed(e)

    def _redetected(self, e: Evidence) -> tuple[bool, bool]:
        to_beat = e.score_to_beat + self.beat if e.following else 0.0
        if e.looks > 1 and e.long_term_score >= max(self._needed(e), to_beat):
            return True, True
        least = e.earlier_score + self.improvement if e.looks > 1 else self.second_look
        return e.long_term_score >= max(least, to_beat - self.beat), False

    def _needed(self, e: Evidence) -> float:
        """The long-term score that confirms the target again."""
        leap = self.leap * math.exp(-e.doubt_time / self.leap_time)
        elsewhere = max(self.elsewhere + leap, e.distractor_score + self.margin)
        on_path = 0.0 if e.near_distractor else e.path_nearness * math.exp(-e.doubt_time / self.path_time)
        return elsewhere + on_path * (self.on_path - elsewhere)

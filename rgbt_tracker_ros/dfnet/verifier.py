"""`dfnet`'s verifier. Its confidence is fitted, but rules steer the track.

Deep features score other objects of the target's kind highly, and a fitted match followed them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from rgbt_tracker_ros.tracking.evidence import Evidence
from rgbt_tracker_ros.tracking.verifier import Model, Steering, Verifier


@dataclass(frozen=True)
class Rules:
    """An ablation is a copy with one of these replaced."""

    # scores
    lean: float = 0.2  # of a faint peak that a hidden target's prediction leans towards
    keep: float = 0.3  # to go on following
    resume: float = 0.45  # to follow again after a gap
    plunge: float = 0.5  # the share of its recent score that a target keeps, unless it has vanished
    glimpse: float = 0.15  # the least peak that is a better guess than an erratic target's prediction
    # long-term scores
    doubt: float = 0.25  # below which the thing followed is no longer known to be the target
    on_path: float = 0.5  # that confirms the target again where it was heading
    elsewhere: float = 0.62  # that confirms it anywhere else
    leap: float = 0.2  # added at first: a target that has only just vanished cannot be far away
    beat: float = 0.25  # by which a re-detection must beat an unconfirmed match
    second_look: float = 0.35  # that earns a re-detection another look
    # the rest
    erratic: float = 0.06  # the prediction error, in target sizes, that makes coasting pointless
    path_time: float = 4.0  # seconds in which the path fades


class RuleVerifier(Verifier):
    def __init__(self, model: Model, rules: Rules = Rules()) -> None:
        super().__init__(model)
        self._rules = rules

    def steer(self, evidence: Evidence, match: float, rival_match: float) -> Steering:
        rules, e = self._rules, evidence
        if e.elsewhere:
            to_beat = e.score_to_beat + rules.beat if e.following else 0.0
            found = e.second_look and e.long_term_score >= max(self._needed(e), to_beat)
            again = e.long_term_score >= max(rules.second_look, to_beat - rules.beat)
            return Steering(match, found, found, again)
        if e.following:
            least = max(rules.keep, rules.plunge * min(e.recent_score, 1.0))
        else:
            least = rules.resume if e.nearness > 0.5 else self._needed(e)
        if e.score < least:
            erratic, peak = e.following and e.prediction_error > rules.erratic, e.score - e.colour - e.vote
            follow = erratic and peak * e.nearness**0.5 >= rules.glimpse
            return Steering(0.3 * (e.score * e.nearness >= rules.lean), follow, False, False)
        # The classifier's vote carries an unbroken track through a change of looks.
        spare = (
            e.long_term_score + max(e.vote, 0.0) - rules.doubt
            if e.confirmed
            else e.long_term_score - self._needed(e)
        )
        return Steering(match if spare >= 0 else min(match, 0.3), True, spare >= 0, False)

    def _needed(self, e: Evidence) -> float:
        """The long-term score that confirms the target again."""
        rules, seconds = self._rules, math.expm1(e.doubt) / 10
        elsewhere = max(
            rules.elsewhere + rules.leap * math.exp(-seconds), e.distractor_score + self.thresholds.margin
        )
        on_path = 0.0 if e.claim else e.path_nearness * math.exp(-seconds / rules.path_time)
        return elsewhere + on_path * (rules.on_path - elsewhere)

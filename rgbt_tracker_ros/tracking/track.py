"""One target's track. It follows its best guess, but says TRACKING only while that is confirmed."""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, iou, rotation
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.tracking.assignment import SAME_OBJECT
from rgbt_tracker_ros.tracking.distractors import DETECTED, MOST, NOTABLE, Distractors
from rgbt_tracker_ros.tracking.evidence import FULL_PRESENCE, Evidence
from rgbt_tracker_ros.tracking.localizer import Candidate, Localizer, Query
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.own_velocity import OwnVelocity
from rgbt_tracker_ros.tracking.redetection import Redetector
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.verifier import Verdict, Verifier

SURVEY_TIME = 1.2  # seconds between two looks elsewhere while the target is in sight; fewer at first
SEARCH_TIME = 0.09  # and while something unconfirmed is followed
APART = 0.1  # the IoU below which two boxes are two objects
STILL = 0.3  # the usual speed below which a box counts as standing still
STRAYED = 0.01  # the nearness to the target's path below which a box is no prediction of it
RECENT_TIME, USUAL_TIME = 0.1, 1.0  # seconds that the running means in the evidence reach back
# What the candidate has, of which the evidence also has a running mean, and that mean's first value.
USUAL = {"first_score": 1.0, "presence": 4.0, "first_presence": 8.0, "first_outline_error": 0.04}


class Judgement(NamedTuple):
    """One candidate as the verifier saw it, for logs and for fitting."""

    box: Box
    evidence: Evidence
    verdict: Verdict


class Track:
    """Each frame takes `predict` and `correct`, then `look_elsewhere` and `reconsider`, then `conclude`."""

    def __init__(
        self, frame: Frame, box: Box, localizer: Localizer, verifier: Verifier, settings: TrackingSettings
    ) -> None:
        self._localizer, self._verifier, self._settings = localizer, verifier, settings
        self._model, weights = localizer.start(frame, box)
        self._motion, self._redetector, self._distractors = Motion(box), Redetector(frame, box), Distractors()
        self._own_velocity = OwnVelocity(box)
        self._path: Motion | None = None  # in doubt: the prediction from the last confirmed frame on
        self._following, self._hidden_by_track = True, False
        self._age = self._doubt_time = self._persistence = self._claimed_at = 0.0
        self._survey_due, self._search_due = 0.1, 0.0
        self._recent_score, self._usual_speed, self._usual = 1.0, 0.0, USUAL.copy()
        self._candidate: Candidate | None = None  # this frame's best
        self._verdict: Verdict | None = None  # on it
        self.judgements: list[Judgement] = []  # of this frame
        self.result = Result(box, State.TRACKING, 1.0, weights, thermal_box=box)

    @property
    def confirmed(self) -> bool:
        return self._path is None

    @property
    def given_up(self) -> bool:
        return self._doubt_time > self._settings.give_up_time

    @property
    def claim(self) -> Candidate | None:
        """The object that this track has taken in this frame."""
        return self._candidate if self._following else None

    def predict(self, frame: Frame) -> Query | None:
        """Move on to this frame, and say where to look."""
        self._candidate, self._verdict, self.judgements = None, None, []
        if self.given_up:
            return None
        self._age += frame.elapsed
        self._doubt_time += frame.elapsed
        if frame.change is not IDENTITY:
            self._localizer.lose_sight(self._model)
        for motion in filter(None, (self._motion, self._path)):
            motion.predict(frame)
        self._distractors.predict(frame, fade=self.confirmed)
        box = self._motion.box
        self._redetector.predict(frame, box)
        if self.confirmed and self._localizer.relearn(frame, self._model, box, self._motion.angle):
            self._redetector = Redetector(frame, box)
        hint = max(frame.detections, key=lambda detection: iou(detection, box).item(), default=None)
        hint = hint if hint and iou(hint, box) > SAME_OBJECT else None
        return Query(frame, self._model, box, self._motion.angle, hint=hint)

    def rank(self, candidate: Candidate) -> float:
        if candidate.query.long_term:
            return candidate.score
        claim = self._distractors.claim(candidate.box, self._motion.box)
        return self._verifier.rank(
            candidate.score, self._motion.nearness(candidate.box), claim, self.confirmed
        )

    def correct(self, candidate: Candidate | None, taken: bool) -> None:
        """Act on the best candidate near the prediction. `taken`: another track has the best of all."""
        verdict = self._judge(candidate) if candidate else None
        self._candidate, self._verdict, self._hidden_by_track = candidate, verdict, taken
        if verdict and verdict.update.confirmed:
            self._path, self._doubt_time = None, 0.0
        else:
            self._path = self._path or copy.copy(self._motion)
        if candidate and verdict and verdict.follow:
            self._follow(candidate, verdict)
        else:
            self._following = False
            self._localizer.lose_sight(self._model)
            if candidate and verdict and self._doubt_time < self._settings.coast_time:
                self._motion.lean(candidate.box, verdict.match * self._motion.nearness(candidate.box))
        if candidate and verdict:
            candidate.features = None  # it has been learned from, and with DFNet's they take megabytes
            self._distractors.correct(self._others(candidate), may_start=verdict.update.clear)

    def _others(self, candidate: Candidate) -> list[tuple[Box, float]]:
        """What its window holds besides the target, and what else a detector finds while that is known."""
        others = list(candidate.neighbours)
        if not self._following:
            return [*others, (candidate.box, candidate.long_term_score)]
        detected = candidate.query.frame.detections if self.confirmed else ()
        nearest = sorted(detected, key=lambda box: abs(box.position - candidate.box.position))[: MOST + 1]
        others += [(box, DETECTED) for box in nearest]
        return [(box, score) for box, score in others if score >= NOTABLE and iou(box, candidate.box) < APART]

    def look_elsewhere(self, frame: Frame) -> Query | None:
        """One more window: in doubt, to find the target; now and then otherwise, to meet its look-alikes."""
        here, place = self._candidate, None
        if here and self._verdict and self.confirmed:
            self._redetector.forget_leads()
            if self._verdict.update.clear:
                self._redetector.learn(frame, here.box)
            if self._verdict.update.clear and self._age >= self._survey_due:
                self._survey_due = self._age + min(SURVEY_TIME, 0.3 + self._age / 2)
                place = self._redetector.propose(frame, here.box, elsewhere=True)
        elif (here or self._hidden_by_track) and not (self._following and self._age < self._search_due):
            self._search_due = self._age + SEARCH_TIME
            expected = (self._path or self._motion).box
            place = self._redetector.next_place(frame, expected, self._alternative(expected))
        return place and Query(
            frame, self._model, place, self._motion.angle, long_term=True, survey=self.confirmed
        )

    def _alternative(self, expected: Box) -> Box | None:
        """A neighbour that is more like the target, or the path that the track has lately left."""
        if here := self._candidate:
            for box, score in here.neighbours:
                if score > here.long_term_score:
                    return box
        strayed = iou(expected, self._motion.box) == 0 and self._doubt_time < 3 * self._settings.coast_time
        return expected if strayed else None

    def reconsider(self, there: Candidate | None, taken: bool) -> None:
        """Act on the best candidate in that other window."""
        here = self._candidate
        if there is None:
            return
        if here and self.confirmed:
            if iou(there.box, here.box) < APART:
                self._distractors.correct([(there.box, there.long_term_score)], may_start=True)
            return
        verdict = self._judge(there)
        if (
            here
            and self._following
            and iou(there.box, here.box) > SAME_OBJECT
            and not verdict.update.confirmed
        ):
            return
        if verdict.follow:
            self._localizer.roll_back(self._model)
            self._candidate, self._verdict = there, verdict
            self._motion, self._following = Motion(there.box, there.query.angle), False
            if verdict.update.confirmed:
                self._path, self._doubt_time = None, 0.0
            self._follow(there, verdict)
        elif verdict.look_again:
            self._redetector.look_again(there.box, verdict.match)
            self._search_due = 0.0

    def conclude(self, frame: Frame) -> None:
        candidate, box, settings = self._candidate, self._motion.box, self._settings
        left = box.share_inside(frame.size) < self._verifier.thresholds.min_inside
        # A robot may steer by a coasting box, so that must not jump to an unconfirmed find.
        strayed = self._path is not None and self._path.nearness(box) < STRAYED
        box = box.mapped(rotation(self._motion.angle, box.position))
        if candidate and self._following:
            box = candidate.outline or box
        state, reason = State.COASTING, self._doubt(left)
        confidence = self._verdict.confidence if self._verdict else 0.0
        if self.given_up:
            state, confidence = State.LOST, 0.0
            reason = f"gave up after {settings.give_up_time:g} s; start a new track"
        elif self._verdict and self._verdict.claim:
            state, reason, self._claimed_at = State.TRACKING, "", self._age
        elif left or strayed or self._age - self._claimed_at >= settings.coast_time:
            state, confidence, reason = State.LOST, 0.0, reason if self.confirmed else f"{reason}; searching"
        if candidate:
            weights = candidate.weights
        else:
            cameras = frame.seeing(box) if self._hidden_by_track or self.given_up else {}
            visible, thermal = ((camera in cameras) / max(len(cameras), 1) for camera in (0, 1))
            weights = Weights(visible, thermal, self.result.weights.layers)
        thermal_box = self._localizer.thermal_box(self._model, box)
        velocity, predicted = self._motion.velocities
        own = self._own_velocity.update(frame, self._motion.box if self.claim else None, predicted)
        velocities = [(0.0, 0.0)] * 2 if state == State.LOST else [velocity, own]
        self.result = Result(box, state, confidence, weights, reason, thermal_box, *velocities)

    def _doubt(self, left: bool) -> str:
        if self.confirmed:
            return "the track may have moved onto something else"
        if self._following:
            return "the best match is not enough like the target"
        if self._hidden_by_track and not left:
            return "another target hides it"
        if self._candidate is None and not self._hidden_by_track:
            return "no camera has a usable picture of the target"
        return "the target left the image" if left else "the target is hidden"

    def _judge(self, candidate: Candidate) -> Verdict:
        box, path, elsewhere = candidate.box, self._path or self._motion, candidate.query.long_term
        evidence = Evidence(
            score=candidate.score,
            long_term_score=candidate.long_term_score,
            first_score=candidate.first_score,
            colour=candidate.colour,
            first_colour=candidate.first_colour,
            vote=candidate.vote,
            presence=candidate.presence,
            outline_error=candidate.outline_error,
            first_presence=candidate.first_presence,
            first_outline_error=candidate.first_outline_error,
            rival_score=candidate.rival_score,
            inside=box.share_inside(candidate.query.frame.size),
            nearness=self._motion.nearness(box),
            path_nearness=path.nearness(box),
            claim=self._distractors.claim(box, path.box),
            following=self._following,
            confirmed=self.confirmed,
            doubt=0.0 if self.confirmed else math.log1p(10 * self._doubt_time),
            persistence=math.log1p(10 * self._persistence) if self._following and not elsewhere else 0.0,
            maturity=1 - math.exp(-self._age),
            distractor_score=self._distractors.score,
            prediction_error=self._motion.error,
            speed=math.log1p(self._motion.speed),
            abandoned=math.exp(-self._usual_speed / STILL) * (FULL_PRESENCE - self._usual["first_presence"]),
            recent_score=self._recent_score,
            elsewhere=elsewhere,
            second_look=elsewhere and self._redetector.looking_again,
            score_to_beat=self.claim.long_term_score if elsewhere and self.claim else 0.0,
            **{f"usual_{name}": mean for name, mean in self._usual.items()},
        )
        verdict = self._verifier.judge(evidence, self._verdict.match if self._verdict else 0.0)
        self.judgements.append(Judgement(candidate.outline or box, evidence, verdict))
        return verdict

    def _follow(self, candidate: Candidate, verdict: Verdict) -> None:
        self._motion.correct(candidate.box, verdict.update.weight)
        self._localizer.learn(candidate, verdict.update)
        elapsed = candidate.query.frame.elapsed
        self._recent_score -= math.expm1(-elapsed / RECENT_TIME) * (candidate.score - self._recent_score)
        rate = -math.expm1(-elapsed / USUAL_TIME)
        self._usual_speed += rate * (math.log1p(self._motion.speed) - self._usual_speed)
        for name, mean in self._usual.items():
            self._usual[name] += rate * (getattr(candidate, name) - mean)
        self._persistence = self._persistence + elapsed if self._following and not self.confirmed else 0.0
        self._following = True

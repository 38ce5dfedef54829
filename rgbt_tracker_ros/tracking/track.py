"""One target's track. It follows its best guess, but says TRACKING only while that is confirmed."""

from __future__ import annotations

import copy
from typing import NamedTuple

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, iou
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.tracking.distractors import Distractors
from rgbt_tracker_ros.tracking.localizer import Candidate, Localizer, Query
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.redetection import Redetector
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.verifier import Evidence, Verdict, Verifier

TEMPLATE_EVERY, SURVEY_EVERY = 4, 16  # frames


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
        self._path: Motion | None = None  # in doubt: the prediction from the last confirmed frame on
        self._following = True
        self._doubt_time = 0.0
        self._frames = self._updates = 0
        self._recent_score = 0.0
        self._candidate: Candidate | None = None  # this frame's best
        self._confidence = 1.0
        self._redetection: tuple[Box, float, int] | None = None  # awaits another look: box, score, looks
        self._hidden_by_track = False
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
        self._candidate, self.judgements = None, []
        if self.given_up:
            return None
        self._frames += 1
        self._doubt_time += frame.elapsed
        if frame.change is not IDENTITY:
            self._redetection = None
            self._localizer.lose_sight(self._model)
            self._redetector.move(frame.change)
            self._distractors.move(frame.change)
        for motion in filter(None, (self._motion, self._path)):
            motion.predict(frame)
        self._distractors.move(frame.motion)
        if self.confirmed:
            self._distractors.fade(frame.elapsed)
        return Query(frame, self._model, self._motion.box)

    def rank(self, candidate: Candidate) -> float:
        if candidate.query.long_term:
            return candidate.score
        return self._verifier.rank(candidate.score, self._motion.nearness(candidate.box))

    def correct(self, candidate: Candidate | None, taken: bool) -> None:
        """Act on the best candidate near the prediction. `taken`: another track has the best of all."""
        self._candidate, self._hidden_by_track = candidate, taken
        verdict = self._judge(candidate) if candidate else None
        if verdict and verdict.update.confirmed:
            self._confirm()
        else:
            self._path = self._path or copy.deepcopy(self._motion)
        if candidate and verdict and verdict.follow:
            self._follow(candidate, verdict)
            return
        self._following = False
        self._localizer.lose_sight(self._model)
        if candidate and verdict and verdict.lean and self._doubt_time < self._settings.coast_time:
            self._motion.lean(candidate.box, 0.3)

    def look_elsewhere(self, frame: Frame) -> Query | None:
        """One more window: in doubt, to find the target; now and then otherwise, to meet its look-alikes."""
        here, place = self._candidate, None
        if here and self.confirmed:
            self._redetection, place = None, self._survey(frame, here)
        elif self._redetection:
            place = self._redetection[0]
        elif (
            here
            and here.distractor_score > max(self._verifier.resume, here.long_term_score)
            and self._frames % 2
        ):
            place = here.distractor  # on every other turn only, or it would hold up the search
        elif here or self._hidden_by_track:
            place = self._redetector.propose(frame, self._motion.box, elsewhere=False)
        return Query(frame, self._model, place, long_term=True) if place else None

    def reconsider(self, there: Candidate | None, taken: bool) -> None:
        """Act on the best candidate in that other window."""
        here, earlier, self._redetection = self._candidate, self._redetection, None
        if there is None:
            return
        if here and self.confirmed:
            inside = there.box.share_inside(there.query.frame.size) >= self._verifier.min_inside
            if inside and iou(there.box, here.box) < 0.2:
                self._distractors.note(there.long_term_score, there.box, here.box)
            return
        _, earlier_score, looks = earlier or (None, 0.0, 0)
        verdict = self._judge(there, looks + 1, earlier_score, here.long_term_score if here else 0.0)
        if verdict.update.confirmed:
            self._localizer.roll_back(self._model)
            self._candidate, self._motion, self._following = there, Motion(there.box), False
            self._confirm()
            self._follow(there, verdict)
        elif verdict.follow:
            self._redetection = there.box, there.long_term_score, looks + 1

    def conclude(self, frame: Frame) -> None:
        candidate, box, settings = self._candidate, self._motion.box, self._settings
        left = box.share_inside(frame.size) < self._verifier.min_inside
        if candidate and self._following:
            box = candidate.outline or candidate.box
        state, confidence, reason = State.TRACKING, self._confidence, ""
        if self.given_up:
            state, confidence = State.LOST, 0.0
            reason = f"gave up after {settings.give_up_time:g} s; start a new track"
        elif not self.confirmed and (left or self._doubt_time >= settings.coast_time):
            state, confidence, reason = State.LOST, 0.0, f"{self._doubt(left)}; searching"
        elif not self.confirmed:
            state, reason = State.COASTING, self._doubt(left)
            confidence = 0.2 * (1 - self._doubt_time / settings.coast_time)
        if candidate:
            weights = candidate.weights
        else:
            cameras = frame.seeing(box) if self._hidden_by_track or self.given_up else {}
            visible, thermal = ((camera in cameras) / max(len(cameras), 1) for camera in (0, 1))
            weights = Weights(visible, thermal, self.result.weights.layers)
        thermal_box = self._localizer.thermal_box(self._model, box)
        velocities = [(0.0, 0.0)] * 2 if state == State.LOST else self._motion.velocities
        self.result = Result(box, state, confidence, weights, reason, thermal_box, *velocities)

    def _doubt(self, left: bool) -> str:
        if self._following:
            return "the best match is not enough like the target"
        if self._hidden_by_track and not left:
            return "another target hides it"
        if self._candidate is None and not self._hidden_by_track:
            return "no camera has a usable picture of the target"
        return "the target left the image" if left else "the target is hidden"

    def _judge(
        self, candidate: Candidate, looks: int = 0, earlier_score: float = 0.0, score_to_beat: float = 0.0
    ) -> Verdict:
        box, path = candidate.box, self._path or self._motion
        evidence = Evidence(
            score=candidate.score,
            long_term_score=candidate.long_term_score,
            peak=candidate.peak,
            vote=candidate.vote,
            inside=box.share_inside(candidate.query.frame.size),
            nearness=self._motion.nearness(box),
            path_nearness=path.nearness(box),
            near_distractor=self._distractors.explain(box, path.box),
            updates=self._updates,
            following=self._following,
            confirmed=self.confirmed,
            doubt_time=self._doubt_time,
            recent_score=self._recent_score,
            distractor_score=self._distractors.score,
            prediction_error=self._motion.error,
            looks=looks,
            earlier_score=earlier_score,
            score_to_beat=score_to_beat,
        )
        verdict = self._verifier.judge(evidence)
        self.judgements.append(Judgement(box, evidence, verdict))
        return verdict

    def _confirm(self) -> None:
        self._path, self._doubt_time = None, 0.0

    def _follow(self, candidate: Candidate, verdict: Verdict) -> None:
        self._motion.correct(candidate.box, verdict.update.weight)
        self._localizer.learn(candidate, verdict.update)
        self._updates += 1
        self._recent_score = (
            (self._recent_score + candidate.score) / 2 if self._following else candidate.score
        )
        self._following, self._confidence = True, verdict.confidence

    def _survey(self, frame: Frame, target: Candidate) -> Box | None:
        """Meet look-alikes while the target is in plain sight: later, nothing tells them from it."""
        if target.long_term_score < self._verifier.clear:
            return None
        if target.distractor:
            self._distractors.note(target.distractor_score, target.distractor, target.box)
        if self._frames % TEMPLATE_EVERY == 1:
            self._redetector.learn(frame, target.box)
        due = self._frames % SURVEY_EVERY == 3
        return self._redetector.propose(frame, target.box, elsewhere=True) if due else None

"""The loop that `bit` and `dfnet` share: predict, look, judge, learn, and look elsewhere when in doubt."""

from __future__ import annotations

from rgbt_tracker_ros.cameras.images import THERMAL
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.camera_motion import CameraMotion
from rgbt_tracker_ros.tracking.identity import Identity
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.search import Search
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.sighting import CLEAR, Sighting
from rgbt_tracker_ros.tracking.target_model import TargetModel

# Evidence, where 1 is the target's usual response and clutter gives about 0.2.
LEAN = 0.2  # the strength of a faint peak that a hidden target's prediction leans towards
KEEP = 0.3  # the strength to go on following
RESUME = 0.45  # the strength to follow again after a gap
PLUNGE = 0.5  # the share of its recent strength that a target keeps from frame to frame, unless it vanished
DOUBT = 0.25  # the likeness below which the thing followed is no longer known to be the target
BEAT = 0.25  # by which a place elsewhere must beat an unproven match, for the track to move there
LEAD = 0.35  # the likeness of a place elsewhere that earns it a second look

MIN_INSIDE = 0.3  # of the box
TEMPLATE_EVERY, SURVEY_EVERY = 4, 16  # frames


class TrackingLoop:
    """Follows its best guess on weak evidence, but says TRACKING only while that guess is proven."""

    def __init__(self, appearance: Appearance, settings: TrackingSettings) -> None:
        self._appearance, self._settings = appearance, settings

    def start(self, frame: Frame, box: Box) -> Result:
        self._model = TargetModel(self._appearance, frame, box)
        self._motion, self._identity = Motion(box), Identity()
        self._search, self._camera = Search(frame, box), CameraMotion()
        self._camera.shift(frame)
        self._stamp = frame.stamp
        self._following = True
        self._frames = 0
        self._lead: Box | None = None  # a promising place that awaits another look
        self._lead_likeness = 0.0
        self._recent = 0.0  # the strength over the last few frames
        return self._result(frame, box, State.TRACKING, 1.0, None)

    def step(self, frame: Frame) -> Result:
        seconds, self._stamp = frame.stamp - self._stamp, frame.stamp
        if self._identity.doubt_time > self._settings.give_up_time:
            reason = f"gave up after {self._settings.give_up_time:g} s; start a new track"
            return self._result(frame, self._motion.box, State.LOST, 0.0, None, reason)
        self._frames += 1
        camera_shift = self._camera.shift(frame)
        self._motion.predict(seconds, camera_shift, frame.size)
        self._identity.advance(seconds, camera_shift, frame.size)

        sighting = self._model.look(frame, self._motion.box, self._motion.nearness)
        if sighting and self._is_worth_following(frame, sighting):
            if self._is_known(sighting):
                self._identity.prove()
            else:
                self._identity.doubt(self._motion)
            self._follow(frame, sighting)
        elif sighting and self._beats_the_prediction(frame, sighting):
            self._identity.doubt(self._motion)
            self._follow(frame, sighting)
        else:
            self._coast(sighting)
        if sighting and self._identity.proven:
            self._survey(frame, sighting)
        elif sighting:
            sighting = self._recover(frame, sighting) or sighting

        if not (sighting and self._identity.proven):
            return self._report_doubt(frame, sighting)
        confidence = (min(sighting.strength, 1.0) + min(sighting.likeness, 1.0)) / 2
        return self._result(frame, sighting.outline, State.TRACKING, confidence, sighting)

    def _is_worth_following(self, frame: Frame, sighting: Sighting) -> bool:
        if sighting.box.share_inside(frame.size) < MIN_INSIDE:
            return False
        if self._following:
            return sighting.strength >= max(KEEP, PLUNGE * min(self._recent, 1.0))
        on_path = self._motion.nearness(sighting.box) > 0.5
        return sighting.strength >= (RESUME if on_path else self._identity.needed(sighting.box))

    def _is_known(self, sighting: Sighting) -> bool:
        """The classifier's yes carries an unbroken track through a change of looks."""
        if self._identity.proven:
            return sighting.likeness + max(sighting.vote, 0.0) >= DOUBT
        return sighting.likeness >= self._identity.needed(sighting.box)

    def _beats_the_prediction(self, frame: Frame, sighting: Sighting) -> bool:
        return (
            self._following
            and self._motion.erratic
            and sighting.peak * self._motion.nearness(sighting.box) ** 0.5 >= self._appearance.glimpse
            and sighting.box.share_inside(frame.size) >= MIN_INSIDE
        )

    def _follow(self, frame: Frame, sighting: Sighting) -> None:
        self._motion.correct(sighting.box, sighting.lesson.trust)
        self._model.learn(frame, sighting, self._identity.proven)
        self._recent = (self._recent + sighting.strength) / 2 if self._following else sighting.strength
        self._following = True

    def _coast(self, sighting: Sighting | None) -> None:
        self._following = False
        self._identity.doubt(self._motion)
        self._model.lose_sight()
        coasting = self._identity.doubt_time < self._settings.coast_time
        if sighting and coasting and sighting.strength * self._motion.nearness(sighting.box) >= LEAN:
            self._motion.lean(sighting.box, 0.3)

    def _survey(self, frame: Frame, target: Sighting) -> None:
        """Meet look-alikes while the target is in plain sight: later, nothing tells them from it."""
        self._lead = None
        if target.likeness < CLEAR:
            return
        self._identity.note_rival(target.rival_likeness, target.rival, target.box)
        if self._frames % TEMPLATE_EVERY == 1:
            self._search.learn(frame, target.box)
        if self._frames % SURVEY_EVERY == 3:
            other = self._examine(frame, self._search.propose(frame, target.box, elsewhere=True))
            if other and iou(other.box, target.box) < 0.2:
                self._identity.note_rival(other.likeness, other.box, target.box)

    def _recover(self, frame: Frame, here: Sighting) -> Sighting | None:
        """Look at one other place. The sighting there, if the track has moved to it."""
        lead, self._lead = self._lead, None
        # A rival gets only every other turn, or a look-alike close by would hold up the search.
        rival = here.rival if here.rival_likeness > max(RESUME, here.likeness) and self._frames % 2 else None
        place = lead or rival or self._search.propose(frame, self._motion.box, elsewhere=False)
        if not (there := self._examine(frame, place)):
            return None
        to_beat = here.likeness + BEAT if self._following else 0.0
        if lead and there.likeness >= max(self._identity.needed(there.box), to_beat):
            self._model.roll_back()
            self._motion, self._following = Motion(there.box), False
            self._identity.prove()
            self._follow(frame, there)
            return there
        # Each look at a lead centres and sizes it better, so a true one keeps improving.
        if there.likeness >= max(self._lead_likeness + 0.03 if lead else LEAD, to_beat - BEAT):
            self._lead, self._lead_likeness = there.box, there.likeness
        return None

    def _examine(self, frame: Frame, place: Box | None) -> Sighting | None:
        there = self._model.look(frame, place) if place else None
        return there if there and there.box.share_inside(frame.size) >= MIN_INSIDE else None

    def _report_doubt(self, frame: Frame, sighting: Sighting | None) -> Result:
        box, waited = self._motion.box, self._identity.doubt_time
        left = box.share_inside(frame.size) < MIN_INSIDE
        if sighting is None:
            reason = "no camera has a usable picture of the target"
        elif self._following:
            box, reason = sighting.outline, "the best match is not enough like the target"
        else:
            reason = "the target left the image" if left else "the target is hidden"
        if left or waited >= self._settings.coast_time:
            return self._result(frame, box, State.LOST, 0.0, sighting, f"{reason}; searching")
        confidence = 0.2 * (1 - waited / self._settings.coast_time)
        return self._result(frame, box, State.COASTING, confidence, sighting, reason)

    def _result(
        self,
        frame: Frame,
        box: Box,
        state: State,
        confidence: float,
        sighting: Sighting | None,
        reason: str = "",
    ) -> Result:
        if sighting:
            visible, thermal = sighting.shares
        else:
            cameras = self._model.cameras(frame, box)
            visible, thermal = ((camera in cameras) / max(len(cameras), 1) for camera in (0, 1))
        weights = Weights(visible, thermal, self._appearance.layer_weights())
        velocity = (0.0, 0.0) if state == State.LOST else self._motion.velocity
        return Result(box, state, confidence, weights, reason, self._model.box_in(THERMAL, box), velocity)

"""The loop that `bit` and `dfnet` share: predict, look, judge, learn, and look elsewhere when in doubt."""

from __future__ import annotations

import math

from rgbt_tracker_ros.cameras.images import THERMAL
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box, iou
from rgbt_tracker_ros.result import Result, State, Weights
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.camera_motion import CameraMotion
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.search import Search
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.target_model import CLEAR, Sighting, TargetModel

# The evidence that each decision takes, where 1 is the target's usual response and clutter gives about 0.2.
LEAN = 0.2  # to let a hidden target's prediction lean towards a faint peak
KEEP = 0.3  # to go on tracking
RESUME = 0.45  # to end a brief gap at the predicted place, or to give a lead elsewhere a second look
TAKE_BACK = 0.65  # to end a long gap, or to accept the target elsewhere
MARGIN = 0.15  # by which it must then beat every look-alike
PLUNGE = 0.5  # the share of its recent strength that a target keeps from frame to frame, unless it vanished

LONG_GAP = 2.0  # seconds
RIVAL_MEMORY = 8.0  # seconds
LEAD_LOOKS = 4  # frames spent on one lead
MIN_INSIDE = 0.3  # of the box
TEMPLATE_EVERY, SURVEY_EVERY = 3, 12  # frames


class TrackingLoop:
    def __init__(self, appearance: Appearance, settings: TrackingSettings) -> None:
        self._appearance, self._settings = appearance, settings

    def start(self, frame: Frame, box: Box) -> Result:
        self._model = TargetModel(self._appearance, frame, box)
        self._motion, self._search, self._camera = Motion(box), Search(frame, box), CameraMotion()
        self._camera.shift(frame)
        self._stamp = self._seen = frame.stamp
        self._hidden = False
        self._frames = self._lead_looks = 0
        self._lead: Box | None = None  # a promising place that awaits its second look
        self._recent = 0.0  # the target's strength over the last few frames
        self._rival = 0.0  # the likeness of the best look-alike seen lately
        return self._result(frame, box, State.TRACKING, 1.0, None)

    def step(self, frame: Frame) -> Result:
        seconds, self._stamp = frame.stamp - self._stamp, frame.stamp
        if self._hidden and self._unseen > self._settings.give_up_time:
            reason = f"gave up after {self._settings.give_up_time:g} s; start a new track"
            return self._result(frame, self._motion.box, State.LOST, 0.0, None, reason)
        self._frames += 1
        self._motion.predict(seconds, self._camera.shift(frame), frame.size)
        sighting = self._model.look(frame, self._motion.box, self._motion.spread)
        if sighting is None:
            self._miss(None)
            return self._report_hidden(frame, None)

        if self._is_target(frame, sighting):
            self._hold(frame, sighting)
            self._rival *= math.exp(-seconds / RIVAL_MEMORY)
        else:
            self._miss(sighting)
        sighting = self._look_elsewhere(frame, sighting) or sighting
        if self._hidden:
            return self._report_hidden(frame, sighting)
        confidence = (min(sighting.strength, 1.0) + min(max(sighting.likeness, 0.0), 1.0)) / 2
        return self._result(frame, sighting.outline, State.TRACKING, confidence, sighting)

    @property
    def _unseen(self) -> float:
        return self._stamp - self._seen

    def _is_target(self, frame: Frame, sighting: Sighting) -> bool:
        if sighting.box.share_inside(frame.size) < MIN_INSIDE:
            return False
        if not self._hidden:
            return sighting.strength >= max(KEEP, PLUNGE * min(self._recent, 1.0))
        on_path = RESUME + (TAKE_BACK - RESUME) * min(self._unseen / LONG_GAP, 1.0)
        off_path = max(TAKE_BACK, self._rival + MARGIN)
        return sighting.strength >= (on_path if sighting.nearness > 0.5 else off_path)

    def _hold(self, frame: Frame, sighting: Sighting) -> None:
        self._motion.correct(sighting.box, sighting.trust)
        self._model.learn(frame, sighting)
        self._recent = sighting.strength if self._hidden else (self._recent + sighting.strength) / 2
        self._seen, self._hidden = frame.stamp, False
        if sighting.likeness >= CLEAR:
            self._rival = max(self._rival, sighting.rival_likeness)
            if self._frames % TEMPLATE_EVERY == 0:
                self._search.learn(frame, sighting.box)

    def _miss(self, sighting: Sighting | None) -> None:
        self._hidden = True
        self._model.lose_sight()
        if (
            sighting
            and sighting.strength * sighting.nearness >= LEAN
            and self._unseen < self._settings.coast_time
        ):
            self._motion.lean(sighting.box, 0.3)

    def _look_elsewhere(self, frame: Frame, here: Sighting) -> Sighting | None:
        """One more window, at most. The sighting there, if the track has moved to it."""
        lead, self._lead = self._lead, None
        place = lead or self._next_place(frame, here)
        there = place and self._model.look(frame, place, 0.5, by_lasting=not self._hidden)
        if not there or there.box.share_inside(frame.size) < MIN_INSIDE:
            return None
        if not self._hidden and iou(there.box, here.box) > 0.2:
            return None
        if not self._hidden and here.likeness >= CLEAR:
            self._rival = max(self._rival, there.likeness)
            return None

        evidence = max(there.strength, there.likeness)
        needed = max(TAKE_BACK, self._rival + MARGIN, 0.0 if self._hidden else here.likeness + MARGIN)
        if lead and evidence >= needed:
            if not self._hidden:
                self._model.roll_back()
            self._motion = Motion(there.box)
            self._hold(frame, there)
            return there
        self._lead_looks = self._lead_looks + 1 if lead else 1
        if evidence >= max(RESUME, needed - 0.2) and self._lead_looks < LEAD_LOOKS:
            self._lead = there.box
        return None

    def _next_place(self, frame: Frame, here: Sighting) -> Box | None:
        # An occluder that carried the box away is found out when the target steps out beside it.
        if here.rival_likeness > max(RESUME, here.likeness):
            return here.rival
        # Look-alikes are surveyed while the target is in plain sight: later, nothing tells them from it.
        if self._hidden or self._frames % SURVEY_EVERY == 2:
            return self._search.propose(frame, self._motion.box)
        return None

    def _report_hidden(self, frame: Frame, sighting: Sighting | None) -> Result:
        box, coast_time = self._motion.box, self._settings.coast_time
        left = box.share_inside(frame.size) < MIN_INSIDE
        if sighting is None:
            reason = "no camera has a usable picture of the target"
        else:
            reason = "the target left the image" if left else "the target is hidden"
        if left or self._unseen >= coast_time:
            return self._result(frame, box, State.LOST, 0.0, sighting, f"{reason}; searching")
        return self._result(
            frame, box, State.COASTING, KEEP / 2 * (1 - self._unseen / coast_time), sighting, reason
        )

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

"""The loop that `bit` and `dfnet` share: predict, look, judge, learn."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box, iou
from rgbt_tracker_ros.result import Result, State, Weights
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.motion import CameraMotion, Motion
from rgbt_tracker_ros.tracking.search import Search
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.target_model import TargetModel

KEEP = 0.45
RESUME = 0.55
TAKE_BACK = 0.7
FOLLOW = 0.3
NUDGE = 0.3
SURE = 0.8
MARGIN = 0.1


class TrackingLoop:
    def __init__(self, appearance: Appearance, settings: TrackingSettings) -> None:
        self._appearance, self._settings = appearance, settings

    def start(self, frame: Frame, box: Box) -> Result:
        self._model = TargetModel(self._appearance, frame, box)
        self._motion, self._camera, self._search = Motion(box), CameraMotion(), Search(box)
        self._camera.shift(frame)
        self._search.learn(frame, box)
        self._stamp = self._seen = frame.stamp
        self._state, self._lead, self._rival = State.TRACKING, None, 0.0
        return Result(box, State.TRACKING, 1.0, Weights(*self._model.shares.tolist(), self._appearance.layer_weights()))

    def step(self, frame: Frame) -> Result:
        motion, model = self._motion, self._model
        hidden = self._state != State.TRACKING
        motion.predict(frame.stamp - self._stamp, self._camera.shift(frame), hidden)
        self._stamp = frame.stamp
        motion.box = Box.around(np.clip(motion.box.centre, -motion.box.size / 2, frame.size + motion.box.size / 2), motion.box.size)
        unseen = frame.stamp - self._seen
        sighting = self.last = model.look(frame, motion.box, motion.spread) if unseen <= self._settings.give_up_time else None
        found = False
        if sighting:
            inside = sighting.box.share_inside(frame.size) > 0.3
            found = inside and sighting.strength * sighting.prior**0.5 >= (RESUME if hidden else KEEP)
            if not found:
                model.lose_sight()
                if sighting.strength * sighting.prior >= FOLLOW and unseen < self._settings.coast_time:
                    motion.box = motion.box.moved(NUDGE * (sighting.box.centre - motion.box.centre))
                place = self._lead or self._search.propose(frame, motion.box, motion.box.centre)
                far = place and model.look(frame, place, 0.5)
                lead, self._lead = self._lead, None
                if far and far.strength >= max(TAKE_BACK, self._rival + MARGIN) and lead:
                    sighting, found = far, True
                    self._motion = motion = Motion(far.box)
                    motion.predict(0, np.zeros(2), False)
                elif far and far.strength >= RESUME and not lead:
                    self._lead = far.box
        if found:
            trust = min((sighting.strength / SURE) ** 2, 1.0)
            motion.correct(sighting.box, trust)
            model.learn(frame, sighting, trust)
            if sighting.strength > SURE:
                self._search.learn(frame, sighting.box)
            self._rival = max(self._rival * 0.99, sighting.rival)
            self._seen, self._state, self._lead = frame.stamp, State.TRACKING, None
        else:
            gone = unseen > self._settings.coast_time or motion.box.share_inside(frame.size) < 0.3
            self._state = State.LOST if gone else State.COASTING
        shares = sighting.shares.tolist() if sighting else (0.0, 0.0)
        confidence = float(np.clip(sighting.strength, 0, 1)) if sighting else 0.0
        return Result(motion.box, self._state, confidence, Weights(*shares, self._appearance.layer_weights()), "" if found else "hidden")

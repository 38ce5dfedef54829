"""Whether the thing being followed is known to be the target, and what it takes to know that again."""

from __future__ import annotations

import copy
import math

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.tracking.motion import Motion

# Likeness, where 1 is the target's usual one and clutter has about 0.2.
ON_PATH = 0.5  # needed where the target was heading
ELSEWHERE = 0.62  # needed anywhere else
LEAP = 0.2  # added at first: a target that has only just vanished cannot be far away
MARGIN = 0.15  # by which a candidate off the path must beat every look-alike

LEAP_TIME, PATH_TIME, RIVAL_TIME = 1.0, 4.0, 8.0  # seconds in which each of these fades


class Identity:
    def __init__(self) -> None:
        self.doubt_time = 0.0  # seconds since the last proof
        self._path: Motion | None = None  # from the last proof on, whatever is followed meanwhile
        self._rival = 0.0  # the likeness of the best look-alike seen lately
        self._rival_place = self._rival_offset = np.full(2, 1e9)  # in the image, and from the target

    @property
    def proven(self) -> bool:
        return self._path is None

    def advance(self, seconds: float, camera_shift: tuple[float, float], size: tuple[int, int]) -> None:
        self.doubt_time += seconds
        self._rival_place = self._rival_place + camera_shift
        if self._path:
            self._path.predict(seconds, camera_shift, size)
        else:
            self._rival *= math.exp(-seconds / RIVAL_TIME)

    def note_rival(self, likeness: float, rival: Box, target: Box) -> None:
        """Something else looked this much like the target while the target itself was in plain sight."""
        if likeness > max(self._rival - MARGIN, ON_PATH):
            self._rival_place, self._rival_offset = rival.centre, rival.centre - target.centre
        self._rival = max(self._rival, likeness)

    def doubt(self, motion: Motion) -> None:
        self._path = self._path or copy.deepcopy(motion)

    def prove(self) -> None:
        self._path, self.doubt_time = None, 0.0

    def needed(self, box: Box) -> float:
        """The likeness that proves a candidate at this box."""
        elsewhere = max(ELSEWHERE, self._rival + MARGIN)
        if self._path is None:
            return elsewhere
        elsewhere = max(elsewhere, ELSEWHERE + LEAP * math.exp(-self.doubt_time / LEAP_TIME))
        # The look-alike may have stayed where it was, or kept pace with the target.
        path = self._path.box.centre
        if min(math.dist(box.centre, p) for p in (self._rival_place, path + self._rival_offset)) < math.dist(
            box.centre, path
        ):
            return elsewhere
        on_path = self._path.nearness(box) * math.exp(-self.doubt_time / PATH_TIME)
        return elsewhere + on_path * (ON_PATH - elsewhere)

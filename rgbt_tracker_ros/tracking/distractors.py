"""Light tracks of a target's look-alikes, which claim their own candidates, as in KeepTrack."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, chained, mapped_point

MOST = 4
NOTABLE = 0.35  # the score from which something is a look-alike
DETECTED = 0.6  # stands in for the score of one that a detector found
MEMORY_TIME = 8.0  # seconds in which a look-alike that is not seen fades, while the target is in sight
MOTION_TIME = 1.0  # seconds for which it is expected to move on
REACH = 0.8  # target sizes from its prediction, within which a candidate is that look-alike


@dataclass
class Distractor:
    centre: complex
    velocity: complex  # against the ground
    score: float
    unseen: float = 0.0  # seconds


class Distractors:
    def __init__(self) -> None:
        self._tracks: list[Distractor] = []

    @property
    def score(self) -> float:
        """Of the one that is most like the target."""
        return max((each.score for each in self._tracks), default=0.0)

    def predict(self, frame: Frame, fade: bool) -> None:
        motion = chained(frame.change, frame.motion)
        for each in self._tracks:
            each.unseen += frame.elapsed
            each.centre = mapped_point(each.centre, motion)
            if each.unseen < MOTION_TIME:
                each.centre += each.velocity * frame.elapsed
            each.score *= math.exp(-frame.elapsed / MEMORY_TIME * fade)
        self._tracks = [each for each in self._tracks if each.score > NOTABLE / 2]

    def correct(self, seen: Iterable[tuple[Box, float]], may_start: bool) -> None:
        """These are not the target. Only while that is in plain sight is a new one known to be another."""
        for box, score in seen:
            if score < NOTABLE:
                continue
            distance, nearest = self._nearest(box)
            if nearest and nearest.unseen and distance < REACH:
                nearest.velocity += (box.position - nearest.centre) / max(nearest.unseen, 0.3)
                nearest.centre, nearest.unseen = box.position, 0.0
                nearest.score = max(nearest.score, score) if may_start else nearest.score
            elif may_start and distance >= REACH:
                self._tracks.append(Distractor(box.position, 0j, score))
        self._tracks = sorted(self._tracks, key=lambda each: -each.score)[:MOST]

    def claim(self, candidate: Box, expected: Box) -> float:
        """The score of a look-alike that should be nearer to this candidate than the target should; or 0."""
        distance, nearest = self._nearest(candidate)
        if nearest is None:
            return 0.0
        own = abs(candidate.position - expected.position) / candidate.side
        return nearest.score if distance < min(own, REACH + nearest.unseen) else 0.0

    def _nearest(self, box: Box) -> tuple[float, Distractor | None]:
        if not self._tracks:
            return math.inf, None
        distances = [abs(each.centre - box.position) for each in self._tracks]
        least = min(distances)
        return least / box.side, self._tracks[distances.index(least)]

"""Which proposals become tracks: those that persist, are an object, and are no known target."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.tracking import click
from rgbt_tracker_ros.tracking.proposals import Proposal
from rgbt_tracker_ros.tracking.target import Target

PERSISTENCE, GAP = 0.4, 0.25  # seconds for which a proposal must last, and may be missing
TRAVEL = 0.4  # of its shorter side, that it must move against the ground unless it is warm
TRAVEL_TIME = 1.5  # seconds; over more, the errors in the camera's motion would add up to that
LEAST_SCORE = 0.65  # of a proposal that starts a track
LEAST_CHANCE = 0.55  # that the click network sees an object there
CLICKS, AGREEMENT = 4, 0.8  # the most that it is given, and the IoU of two answers that agree
LEAST_SHARE = 0.4  # of the proposal's area; a smaller answer is a detail, and not what was proposed
RETRY = 0.3  # seconds until it is asked again
EDGE_TIME = 2.0  # seconds for which a thing at the image's edge is given to come in whole
SEARCH_TIME = 1.0  # seconds that the lost tracks get to claim a proposal
ALIKE_SCORE, ALIKE_COLOURS = 0.45, 0.8  # from which a proposal may be a lost target
OVERLAP = 0.3  # the share of the smaller box from which two boxes may be on one object


@dataclass
class _Tentative:
    """A proposal from frame to frame. Times are in seconds."""

    box: Box
    origin: Box  # where it was a while ago, carried along with the ground
    score: float  # lately
    born: float
    seen: float
    held_until: float = 0.0
    warm: bool = False

    @property
    def has_travelled(self) -> bool:
        """Both of two opposite edges have, unlike those of a lamp that comes on or a bush in the wind."""
        near = np.subtract(self.box[:2], self.origin[:2])
        far = near + self.box.size - self.origin.size
        least = TRAVEL * max(min(self.box.size), min(self.origin.size))
        return bool(((near * far > 0) & (np.minimum(abs(near), abs(far)) > least)).any())


@dataclass
class _LastSeen:
    """When a target was last TRACKING, and its colours of about then."""

    time: float
    colours: np.ndarray | None = None
    colours_time: float = -math.inf


class Acquisition:
    def __init__(self) -> None:
        self._time = 0.0
        self._tentative: list[_Tentative] = []
        self._last_seen: WeakKeyDictionary[Target, _LastSeen] = WeakKeyDictionary()

    def dismiss(self, box: Box) -> None:
        """The user does not want this object. It is left alone for as long as it keeps being proposed."""
        self._tentative.insert(0, _Tentative(box, box, 0.0, self._time, self._time, math.inf))

    def offer(self, frame: Frame, target: Target) -> Frame:
        """The frame for this target. A lost one gets to look at what may become a track."""
        if target.track.result.state != State.LOST:
            return frame
        boxes = [each.box.mapped(frame.motion) for each in self._tentative if each.score > LEAST_SCORE]
        return frame._replace(detections=[*frame.detections, *boxes])

    def follow(self, frame: Frame, proposals: Sequence[Proposal], targets: Collection[Target]) -> None:
        """Take the next frame's proposals, once the targets have been tracked into it."""
        self._time += frame.elapsed
        free = [each for each in proposals if not _is_known(each.box, targets, moving=True)]
        motion, fade = frame.motion @ frame.change, min(frame.elapsed / TRAVEL_TIME, 1)
        for each in self._tentative:
            each.box, origin = each.box.mapped(motion), each.origin.mapped(motion)
            each.origin = Box(*(old + fade * (new - old) for old, new in zip(origin, each.box, strict=True)))
            nearest = min(free, key=lambda proposal: _distance(proposal.box, each.box), default=None)
            if nearest and _distance(nearest.box, each.box) < 1:
                free.remove(nearest)
                each.box, each.warm, each.seen = nearest.box, nearest.warmth > LEAST_SCORE, self._time
                each.score += (nearest.score - each.score) / 3
        self._tentative = [each for each in self._tentative if self._time - each.seen <= GAP]
        self._tentative += [_Tentative(box, box, score, self._time, self._time) for box, score, _ in free]
        for target in targets:
            self._note(frame, target)

    def new_box(self, frame: Frame, targets: Collection[Target]) -> Box | None:
        """Where to start a track in this frame. One at a time keeps every frame quick."""
        searching = [t for t in targets if t.track.result.state != State.TRACKING and not t.track.given_up]
        ready = [each for each in self._tentative if self._is_ready(each, frame, searching)]
        if not ready:
            return None
        best = max(ready, key=lambda each: _area(each.box))
        best.held_until = self._time + RETRY
        box = _outline(frame, best.box)
        dismissed = [each.box for each in self._tentative if each.held_until == math.inf]
        if box is None or _is_known(box, targets, best.has_travelled) or _overlaps(box, dismissed):
            return None
        colours = _colours(frame, box)
        for target in self._may_be(best, searching):
            if _likeness(colours, self._last_seen[target].colours) > ALIKE_COLOURS:
                return None
        return box

    def _note(self, frame: Frame, target: Target) -> None:
        result, seen = target.track.result, self._last_seen.setdefault(target, _LastSeen(self._time))
        if result.state == State.TRACKING:
            seen.time = self._time
            # Seldom, so that they are seldom those of something that has begun to hide it.
            if self._time - seen.colours_time > 2:
                seen.colours, seen.colours_time = _colours(frame, result.box), self._time
            return
        alike = [
            box for box, evidence, _ in target.track.judgements if evidence.long_term_score > ALIKE_SCORE
        ]
        for each in self._tentative:
            if self._may_be(each, [target]) and _overlaps(each.box, alike):
                each.held_until = max(each.held_until, self._time + SEARCH_TIME)

    def _may_be(self, tentative: _Tentative, searching: Sequence[Target]) -> list[Target]:
        """The targets that have not been seen elsewhere since it appeared."""
        return [target for target in searching if self._last_seen[target].time < tentative.born + GAP]

    def _is_ready(self, tentative: _Tentative, frame: Frame, searching: Sequence[Target]) -> bool:
        wait = PERSISTENCE + SEARCH_TIME * bool(self._may_be(tentative, searching))
        if Box.around(tentative.box.centre, tentative.box.size + 2).share_inside(frame.size) < 0.999:
            wait = EDGE_TIME
        due = max(tentative.born + wait, tentative.held_until)
        if tentative.seen < self._time or self._time < due or tentative.score < LEAST_SCORE:
            return False
        # A head or a coat waits until the whole body has had its turn.
        wholes = [
            each.box
            for each in self._tentative
            if not each.held_until and each.score > LEAST_SCORE and _area(each.box) > 2 * _area(tentative.box)
        ]
        young = self._time < tentative.born + EDGE_TIME
        return (tentative.warm or tentative.has_travelled) and not (
            young and _overlaps(tentative.box, wholes)
        )


def _outline(frame: Frame, rough: Box) -> Box | None:
    """A proposal may be a part, a group or a shadow. The click network outlines the object itself.

    It is clicked again at the centre of each answer, until two agree.
    """
    frame, box = click.around(frame, *rough.centre), rough
    for count in range(CLICKS):
        x, y = box.centre
        answer = click.box_at(frame, x, y, box, LEAST_CHANCE)
        if answer is None or _area(answer) < LEAST_SHARE * _area(rough):
            return None
        if count and iou(answer, box) > AGREEMENT:
            return answer
        box = answer
    return None


def _area(box: Box) -> float:
    return box.width * box.height


def _distance(first: Box, second: Box) -> float:
    """Below 1 for boxes that may be one object's in two frames."""
    (x, y, width, height), (u, v, across, down) = first, second
    shift = math.hypot(
        (2 * (x - u) + width - across) / (width + across), (2 * (y - v) + height - down) / (height + down)
    )
    return shift + 0.5 * abs(math.log(width * height / (across * down)))


def _is_known(box: Box, targets: Collection[Target], moving: bool) -> bool:
    """Whether the box is on a target that is not lost.

    A moving thing is not the far smaller, still one that it passes.
    """
    for track in (target.track for target in targets):
        own, speed = track.result.box, math.hypot(*track.result.own_velocity)
        passed = moving and 6 * _area(own) < _area(box) and speed < own.width
        if not (track.result.state == State.LOST or passed) and _overlaps(box, [own]):
            return True
    return False


def _overlaps(box: Box, others: Sequence[Box]) -> bool:
    x, y, width, height = box
    return any(
        max(min(x + width, u + across) - max(x, u), 0) * max(min(y + height, v + down) - max(y, v), 0)
        > OVERLAP * min(width * height, across * down)
        for u, v, across, down in others
    )


def _colours(frame: Frame, box: Box) -> np.ndarray | None:
    """Histograms of the upper and the lower half of the box's middle; None without a colour picture."""
    patch = frame.visible and frame.visible.sample(Box.around(box.centre, box.size * (0.6, 0.8)), (24, 32))
    if patch is None or patch.ndim == 2 or np.ptp(patch, axis=2).max() < 8:
        return None
    halves = [cv2.calcHist([half], [0, 1, 2], None, [6] * 3, [0, 256] * 3) for half in np.split(patch, 2)]
    return np.ravel(halves) / np.sum(halves)


def _likeness(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """Bhattacharyya's coefficient."""
    return 0.0 if first is None or second is None else float(np.sqrt(first * second).sum())

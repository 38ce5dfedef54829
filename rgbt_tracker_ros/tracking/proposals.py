"""Proposals: things that move against the ground or stand out warm, of no class in particular."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.images import THERMAL, Size, scaling, size_of, size_with_area
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, chained
from rgbt_tracker_ros.tracking.background import MEMORY, Background
from rgbt_tracker_ros.tracking.blobs import find_blobs

AREA = 256 * 192  # pixels of a thumbnail
PERIOD = 0.06  # seconds between two looks; frames in between get the last boxes, moved with the camera
KEPT, KEPT_PERIOD = 3, 0.15  # earlier frames that wait for a look, and the seconds between them
MOST = 20  # proposals


class Proposal(NamedTuple):
    box: Box  # in the reference image
    score: float  # from 0.5, for one that is just worth proposing, towards 1
    warmth: float  # the score that its warmth alone would give, from 0


class _Moment(NamedTuple):
    frame: Frame
    time: float
    motion: np.ndarray  # from the moment before


class Proposer:
    """Is shown every frame, and only holds on to a few until it is asked. So it can find movers at once."""

    def __init__(self) -> None:
        self._time = 0.0
        self._proposals: list[Proposal]  # of the last look
        self._start_again((0, 0))

    def note(self, frame: Frame) -> None:
        if frame.size != self._size or frame.change is not IDENTITY:
            self._start_again(frame.size)
        self._time += frame.elapsed
        waiting, motion = self._waiting, frame.motion
        if waiting:
            spacing = waiting[-1].time - (waiting[-2].time if len(waiting) > 1 else self._looked)
            if spacing < KEPT_PERIOD or _overwrites(frame, waiting[-1].frame):
                motion = chained(waiting.pop().motion, motion)
        waiting.append(_Moment(frame, self._time, motion))
        if len(waiting) > KEPT + 1:
            oldest = waiting.popleft()
            waiting[0] = waiting[0]._replace(motion=chained(oldest.motion, waiting[0].motion))

    def propose(self) -> list[Proposal]:
        """For the frame last noted, best first."""
        if self._waiting and self._time - self._looked >= PERIOD:
            self._proposals = self._look()
        motion = self._waiting[-1].motion if self._waiting else IDENTITY
        return [Proposal(box.mapped(motion), *scores) for box, *scores in self._proposals]

    def boxes(self) -> list[Box]:
        """Of the proposals: the places that a search for a lost target can try first."""
        return [proposal.box for proposal in self.propose()]

    def _start_again(self, size: Size) -> None:
        self._size, self._looked = size, -math.inf
        self._waiting: deque[_Moment] = deque()
        self._backgrounds: dict[int, Background] = {}
        self._proposals = []

    def _look(self) -> list[Proposal]:
        if not any(self._size):
            return []
        size = size_with_area(self._size, AREA)
        while self._waiting:
            seen = self._subtract(self._waiting.popleft(), size)
        thermal = seen[THERMAL].picture if THERMAL in seen else None
        blobs = find_blobs(list(seen.values()), thermal)[:MOST] if seen else []
        grow = scaling(size, self._size)
        return [
            Proposal(Box(*box).mapped(grow), both / (1 + both), heat / (1 + heat))
            for *box, both, heat in blobs
        ]

    def _subtract(self, moment: _Moment, size: Size) -> dict[int, Background]:
        """Show a moment to the backgrounds, and return those of the cameras that have a picture."""
        elapsed, self._looked = moment.time - self._looked, moment.time
        if elapsed > MEMORY:
            self._backgrounds = {}
        shrink = scaling(self._size, size)
        motion, seen = shrink @ moment.motion @ scaling(size, self._size), {}
        for camera, view in enumerate(moment.frame.views):
            if view:
                picture, covered = view.thumbnail(self._size, size), Box(0, 0, *size)
                if view.from_reference is not IDENTITY:
                    covered = Box(0, 0, *size_of(view.image)).mapped(
                        shrink @ np.linalg.inv(view.from_reference)
                    )
                if camera in self._backgrounds:
                    self._backgrounds[camera].subtract(picture, covered, motion, elapsed)
                else:
                    self._backgrounds[camera] = Background(picture)
                seen[camera] = self._backgrounds[camera]
        return seen


def _overwrites(frame: Frame, earlier: Frame) -> bool:
    """Whether the caller has reused an array, so that the earlier picture is gone."""
    pairs = zip(frame.views, earlier.views, strict=True)
    return any(
        np.may_share_memory(new.image, old.image) and not new.repeated for new, old in pairs if new and old
    )

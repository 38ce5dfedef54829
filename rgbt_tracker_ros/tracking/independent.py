"""Several targets for a published algorithm, which knows only one: a copy of it for each."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Protocol

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box
from rgbt_tracker_ros.core.result import Result, State


class Algorithm(Protocol):
    def start(self, frame: Frame, box: Box) -> Result:
        """Learn the target at this box. The frame has at least one view."""

    def step(self, frame: Frame) -> Result:
        """Find the target in the next frame, which may have no view at all."""


class IndependentTrack:
    judgements = ()

    def __init__(self, algorithm: Algorithm, frame: Frame, box: Box) -> None:
        self._algorithm, self.result = algorithm, algorithm.start(frame, box)
        self._change = IDENTITY  # of the pixels, since the algorithm started

    @property
    def given_up(self) -> bool:
        """Neither paper searches for a target that it has lost."""
        return self.result.state == State.LOST

    def step(self, frame: Frame) -> None:
        """Neither paper knows of a zoom or a new image size, so after one the algorithm starts again."""
        if frame.change is not IDENTITY:
            self._change = frame.change @ self._change
        if self._change is IDENTITY or not any(frame.views):
            self.result = self._algorithm.step(frame)
        else:
            self.result = self._algorithm.start(frame, self.result.box.mapped(self._change))
            self._change = IDENTITY


class IndependentTracks:
    """The tracks know nothing of each other, as published."""

    def __init__(self, create: Callable[[], Algorithm]) -> None:
        self._create = create
        self._ready = [create()]  # now, so that bad settings are refused before there is a target

    def start(self, frame: Frame, box: Box) -> IndependentTrack:
        algorithm = self._ready.pop() if self._ready else self._create()
        track = IndependentTrack(algorithm, frame, box)
        weakref.finalize(track, self._ready.append, algorithm)  # making one takes seconds for DFNet
        return track

    def step(self, frames: Mapping[IndependentTrack, Frame]) -> dict[IndependentTrack, Exception]:
        failures = {}
        for track, frame in frames.items():
            try:
                track.step(frame)
            except Exception as error:
                failures[track] = error
        return failures

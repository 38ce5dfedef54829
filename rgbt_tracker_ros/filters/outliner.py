"""Keeps a target's outline with the box regressor, as edges relative to the box that the filters follow."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.regressor import UNIT, BoxRegressor, Estimate, OutlineModel

ABSENT = -4.0, 0.16  # the presence and the error that the regressor usually gives for clutter
MOST_OFFSET = 0.4  # box sides between an edge of the outline and that of the filters' box
LEARNING_TIME = 0.3  # seconds; views that are closer together teach nothing new

Patches = dict[int, np.ndarray]  # 8-bit, by camera


@dataclass
class OutlineState:
    anchor: int  # the camera that parallax is measured from
    cameras: dict[int, OutlineModel] = field(default_factory=dict)
    edges: np.ndarray = field(default_factory=UNIT.copy)  # in sides of the filters' box, from its centre
    presence: dict[int, float] = field(default_factory=dict)  # as each camera last saw it
    unlearned: dict[int, float] = field(default_factory=dict)  # seconds of good views since each one learned
    error: float = 0.04
    waited: float = 0.0  # seconds since the regressor last ran
    last_camera: int = 1


class Outline(NamedTuple):
    box: Box  # in patch pixels
    presence: float
    error: float
    rough: Box  # that the regressor started from
    estimate: Estimate | None  # None on a frame that it sat out
    camera: int


class Outliner:
    def __init__(self, regressor: BoxRegressor, parameters: FilterParameters) -> None:
        self._regressor, self._parameters = regressor, parameters

    def adopt(self, state: OutlineState, patches: Patches, box: Box) -> None:
        """Give these cameras their first view of the target."""
        for camera, patch in patches.items():
            state.cameras[camera] = self._regressor.start(patch, box_of(state.edges, box))
            state.presence.pop(camera, None)

    def rests(self, state: OutlineState, elapsed: float) -> bool:
        """Whether the regressor has run so lately that a steady track can do without it on this frame."""
        return state.waited + elapsed < self._parameters.outline_period * len(state.cameras)

    def clutter(self, state: OutlineState, box: Box) -> Outline:
        """For a candidate so faint that the regressor need not be asked."""
        rough = box_of(state.edges, box)
        return Outline(rough, *ABSENT, rough, None, state.last_camera)

    def measure(
        self, state: OutlineState, patches: Patches, box: Box, elapsed: float, steady: bool
    ) -> Outline:
        """The cameras take turns, and while a track is `steady` the regressor rests in between."""
        known = [state.presence[camera] for camera in patches or state.presence if camera in state.presence]
        if not patches or (steady and known and self.rests(state, elapsed)):
            rough = box_of(state.edges, box)
            return Outline(rough, max(known, default=0.0), state.error, rough, None, state.last_camera)
        camera = min(patches, key=lambda camera: camera == state.last_camera)
        if not steady and known:  # it is no time for turns: ask the camera that has known the target best
            camera = max(patches, key=lambda camera: state.presence.get(camera, math.inf))
        rough = box_of(state.edges + self._parameters.outline_return * (UNIT - state.edges), box)
        estimate = self._regressor.estimate(state.cameras[camera], patches[camera], rough)
        others = [state.presence[c] for c in patches if c != camera and c in state.presence and steady]
        # Each edge moves by its precision against the rough box's own, if the target is there at all.
        precision = (0.5 + 0.5 * math.tanh(estimate.presence / 2)) / estimate.errors**2
        edges = UNIT + (estimate.edges - UNIT) * precision / (precision + self._parameters.outline_error**-2)
        if camera != state.anchor and state.anchor in patches:  # its centre is off by any new parallax
            edges -= np.tile(edges[:2] + edges[2:], 2) / 2
        presence, error = max([estimate.presence, *others]), sum(estimate.errors.tolist()) / 4
        return Outline(box_of(edges, rough), presence, error, rough, estimate, camera)

    def learn(self, state: OutlineState, outline: Outline, box: Box, elapsed: float, weight: float) -> None:
        """The filters go on from `box`. `weight` is how much the recent views may learn."""
        state.edges = np.minimum(
            np.maximum(edges_of(outline.box, box), UNIT - MOST_OFFSET), UNIT + MOST_OFFSET
        )
        state.waited += elapsed
        if outline.estimate is None:
            return
        camera = state.last_camera = outline.camera
        state.unlearned[camera] = state.unlearned.get(camera, 0.0) + weight * state.waited
        state.presence[camera], state.error, state.waited = outline.estimate.presence, outline.error, 0.0
        if state.unlearned[camera] >= LEARNING_TIME:
            rate = min(state.unlearned.pop(camera) / self._parameters.outline_time, 1)
            edges = edges_of(outline.box, outline.rough)
            self._regressor.learn(state.cameras[camera], outline.estimate, edges, rate)


def box_of(edges: np.ndarray, frame: Box) -> Box:
    left, top, right, bottom = edges.tolist()
    x, y, width, height = frame
    across, down = max(right - left, 0.3), max(bottom - top, 0.3)
    x, y = x + width * (1 + left + right - across) / 2, y + height * (1 + top + bottom - down) / 2
    return Box(x, y, across * width, down * height)


def edges_of(box: Box, frame: Box) -> np.ndarray:
    left, top = (box.x - frame.x) / frame.width - 0.5, (box.y - frame.y) / frame.height - 0.5
    return np.array([left, top, left + box.width / frame.width, top + box.height / frame.height])

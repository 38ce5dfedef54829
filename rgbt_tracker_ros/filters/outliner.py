"""Keeps a target's outline with the box regressor, as edges relative to the box that the filters follow."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.filters.parameters import FilterParameters, Footing
from rgbt_tracker_ros.filters.regressor import UNIT, BoxRegressor, Certainty, Estimate, OutlineModel

ABSENT = Certainty(-4.0, 0.16)  # what the regressor usually gives for clutter
MOST_OFFSET = 0.4  # box sides between an edge of the outline and that of the filters' box
LEARNING_TIME = 0.3  # seconds; views that are closer together teach nothing new

Patches = dict[int, np.ndarray]  # 8-bit, by camera


@dataclass
class OutlineState:
    cameras: dict[int, OutlineModel] = field(default_factory=dict)
    edges: np.ndarray = field(default_factory=UNIT.copy)  # in sides of the filters' box, from its centre
    presence: dict[int, float] = field(default_factory=dict)  # as each camera last saw it
    by_first_view: dict[int, Certainty] = field(default_factory=dict)
    unlearned: dict[int, float] = field(default_factory=dict)  # seconds of good views since each one learned
    error: float = 0.04
    waited: float = 0.0  # seconds since the regressor last ran
    last_camera: int = 1


class Run(NamedTuple):
    """One run of the regressor."""

    camera: int
    rough: Box  # that it started from
    estimate: Estimate
    by_first_view: Certainty | None  # this is asked only as often as it learns


class Outline(NamedTuple):
    box: Box  # in patch pixels
    certainty: Certainty
    by_first_view: Certainty
    run: Run | None = None  # None on a frame that the regressor sat out
    rested: bool = False  # it did so because the last outline is recent enough


class Outliner:
    def __init__(self, regressor: BoxRegressor, parameters: FilterParameters) -> None:
        self._regressor, self._parameters = regressor, parameters

    def adopt(self, state: OutlineState, patches: Patches, box: Box) -> None:
        """Give these cameras their first view of the target."""
        for camera, patch in patches.items():
            state.cameras[camera] = self._regressor.start(patch, box_of(state.edges, box))
            state.presence.pop(camera, None)
            state.by_first_view.pop(camera, None)

    def rests(self, state: OutlineState, elapsed: float) -> bool:
        """Whether the regressor has run so lately that a steady track can do without it on this frame."""
        return state.waited + elapsed < self._parameters.outline_period

    def clutter(self, state: OutlineState, box: Box) -> Outline:
        """For a candidate so faint that the regressor need not be asked."""
        return Outline(box_of(state.edges, box), ABSENT, ABSENT)

    def measure(
        self, state: OutlineState, patches: Patches, box: Box, elapsed: float, footing: Footing, anchor: int
    ) -> Outline:
        """The cameras take turns, and while a track is steady the regressor rests in between."""
        steady = footing == Footing.STEADY
        known = {c: state.presence[c] for c in patches or state.presence if c in state.presence}
        firsts = {camera: state.by_first_view[camera] for camera in known}
        if not patches or (steady and known and self.rests(state, elapsed)):
            last = Certainty(max(known.values(), default=0.0), state.error)
            return Outline(
                box_of(state.edges, box), last, max(firsts.values(), default=last), None, bool(patches)
            )
        camera = min(patches, key=lambda camera: camera == state.last_camera)
        if not steady:  # it is no time for turns: ask the camera that has known the target best, and it alone
            camera = max(patches, key=lambda camera: known.get(camera, math.inf)) if known else camera
            known, firsts = {}, {}
        model = state.cameras[camera]
        rough = box_of(state.edges + self._parameters.outline_return * (UNIT - state.edges), box)
        estimate, by_first_view = self._regressor.estimate(model, patches[camera], rough), None
        if camera not in firsts or not state.unlearned.get(camera):
            firsts[camera] = by_first_view = self._regressor.by_first_view(model, estimate).certainty
        # Each edge moves by its precision against the rough box's own, if the target is there at all.
        precision = (0.5 + 0.5 * math.tanh(estimate.presence / 2)) / estimate.errors**2
        share = precision / (precision + self._parameters.outline_errors[footing] ** -2)
        edges = UNIT + (estimate.edges - UNIT) * share
        if camera != anchor and anchor in patches:  # its centre is off by any new parallax
            edges -= np.tile(edges[:2] + edges[2:], 2) / 2
        certainty = Certainty(max((known | {camera: estimate.presence}).values()), estimate.certainty.error)
        run = Run(camera, rough, estimate, by_first_view)
        return Outline(box_of(edges, rough), certainty, max(firsts.values()), run)

    def learn(self, state: OutlineState, outline: Outline, box: Box, elapsed: float, weight: float) -> None:
        """The filters go on from `box`. `weight` is how much the recent views may learn."""
        state.edges = np.minimum(
            np.maximum(edges_of(outline.box, box), UNIT - MOST_OFFSET), UNIT + MOST_OFFSET
        )
        state.waited += elapsed
        if outline.run is None:
            return
        camera, rough, estimate, by_first_view = outline.run
        state.unlearned[camera] = state.unlearned.get(camera, 0.0) + weight * state.waited
        state.presence[camera], state.error = estimate.certainty
        state.last_camera, state.waited = camera, 0.0
        if by_first_view:
            state.by_first_view[camera] = by_first_view
        if state.unlearned[camera] >= LEARNING_TIME:
            rate = min(state.unlearned.pop(camera) / self._parameters.outline_time, 1)
            self._regressor.learn(state.cameras[camera], estimate, edges_of(outline.box, rough), rate)


def box_of(edges: np.ndarray, frame: Box) -> Box:
    left, top, right, bottom = edges.tolist()
    x, y, width, height = frame
    across, down = max(right - left, 0.3), max(bottom - top, 0.3)
    x, y = x + width * (1 + left + right - across) / 2, y + height * (1 + top + bottom - down) / 2
    return Box(x, y, across * width, down * height)


def edges_of(box: Box, frame: Box) -> np.ndarray:
    left, top = (box.x - frame.x) / frame.width - 0.5, (box.y - frame.y) / frame.height - 0.5
    return np.array([left, top, left + box.width / frame.width, top + box.height / frame.height])

"""What is known of the target's looks in each camera, and what one search window shows of it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.tracking import dense_filter, size_filter
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.dense_filter import DenseFilter
from rgbt_tracker_ros.tracking.fusion import fuse
from rgbt_tracker_ros.tracking.peaks import local_maxima, refine
from rgbt_tracker_ros.tracking.size_filter import SizeFilter

WINDOW = 4.0
SQUASH = 0.25
GROW = (1.0, 0.5)
FLOOR = 0.4
TYPICAL_RATE = 0.03
PARALLAX = 0.0
MIN_COVER = 0.3


@dataclass
class _Camera:
    place: DenseFilter
    size: SizeFilter
    revision: int
    last_centre: np.ndarray
    typical_peak: float = 0.5
    lessons: int = 0
    parallax: np.ndarray = field(default_factory=lambda: np.zeros(2))


@dataclass
class Sighting:
    """The best candidate in one window."""

    box: Box
    strength: float  # its response over the target's usual one
    rival: float  # the same for the best other object in the window
    shares: np.ndarray
    shift: np.ndarray
    peaks: dict
    patches: list
    features: list
    fresh: list
    steps: np.ndarray
    responses: dict
    cell: tuple


class TargetModel:
    def __init__(self, appearance: Appearance, frame: Frame, box: Box) -> None:
        self._appearance = appearance
        side = appearance.patch_side
        stretch = np.clip((box.width / box.height) ** ((1 - SQUASH) / 2), 0.55, 1 / 0.55)
        self._target = side / WINDOW * np.array([stretch, 1 / stretch])
        self._cell = side / appearance.cells
        self._cameras: dict[int, _Camera] = {}
        self._anchor = 0 if frame.visible else 1
        patches = self._patches(frame, box)
        appearance.start(patches, Box.around([side / 2] * 2, self._target))
        self._adopt(frame, box, patches, appearance.describe(patches), 20)
        self.shares = np.array([c in self._cameras for c in (0, 1)]) / max(len(self._cameras), 1)

    def box_in(self, camera: int, box: Box) -> Box:
        return box.moved(self._cameras[camera].parallax * box.size) if camera in self._cameras else box

    def _stale(self, frame):
        stale = [bool(v and v.repeated) for v in frame.views]
        return stale if any(v and not v.repeated for v in frame.views) else [False, False]

    def _patches(self, frame: Frame, box: Box) -> list[np.ndarray | None]:
        side, patches = self._appearance.patch_side, []
        for index, (view, stale) in enumerate(zip(frame.views, self._stale(frame))):
            if view is None or (index != self._anchor and view.covers(box) < MIN_COVER and frame.views[self._anchor]):
                patches.append(None)
                continue
            centre = self.box_in(index, box).centre
            if stale and index in self._cameras and self._cameras[index].last_centre is not None:
                centre = self._cameras[index].last_centre
            patches.append(view.sample(Box.around(centre, box.size * side / self._target), (side, side)))
        return patches

    def _adopt(self, frame, box, patches, features, steps) -> None:
        for index, view in enumerate(frame.views):
            if features[index] is not None and index not in self._known(frame):
                place = DenseFilter(features[index], self._target / self._cell, steps)
                self._cameras[index] = _Camera(place, SizeFilter(patches[index], self._target), view.revision, None)

    def _known(self, frame):
        return [i for i, c in self._cameras.items() if frame.views[i] and frame.views[i].revision == c.revision]

    def look(self, frame: Frame, box: Box, spread: float) -> Sighting | None:
        appearance = self._appearance
        patches = self._patches(frame, box)
        live = [i for i in self._known(frame) if patches[i] is not None]
        if not live:
            return None
        features = appearance.describe(patches)
        responses = {i: self._cameras[i].place.respond(features[i]) for i in live}
        fused, shares = fuse(responses)
        typical = sum(shares[i] * self._cameras[i].typical_peak for i in live)
        places, heights = local_maxima(fused)
        middle = appearance.cells // 2
        unit = appearance.cells / WINDOW
        prior = FLOOR + (1 - FLOOR) * np.exp(((places - middle) ** 2).sum(1) / (-2 * (spread * unit) ** 2))
        order = (-heights * prior).argsort()[:3]
        places, strengths, prior = places[order], heights[order] / typical, prior[order]
        belief = appearance.recognise([Box.around(appearance.patch_side / 2 + (p - middle) * self._cell, self._target) for p in places])
        if belief is not None:
            strengths = strengths * (0.5 + belief)
        best = (strengths * prior).argmax()
        column, row = places[best].tolist()
        shift = refine(fused, row, column) - middle
        others = (abs(places - places[best]) * self._cell > 0.7 * self._target).any(1)
        fresh = [i for i in live if not self._stale(frame)[i]]
        steps = np.zeros(2)
        if fresh:
            sizes = sum(shares[i] * self._cameras[i].size.respond(patches[i], shift * self._cell) for i in fresh)
            steps = self._cameras[live[0]].size.fine[sizes.argmax(1)] * GROW
        growth = np.exp(size_filter.STEP * steps @ size_filter.AXES)
        found = Box.around(box.centre + shift * self._cell * box.size / self._target, np.clip(box.size * growth, 4, frame.size))
        peaks = {i: float(responses[i][row, column]) for i in live}
        s = Sighting(found, float(strengths[best]), float(strengths[others].max(initial=0)), shares, shift, peaks, patches, features, fresh, steps, responses, (row, column))
        s.prior = prior[best]
        return s

    def learn(self, frame: Frame, sighting: Sighting, rate: float) -> None:
        self.shares = sighting.shares
        for index in sighting.fresh:
            camera = self._cameras[index]
            camera.lessons += 1
            camera.typical_peak += max(TYPICAL_RATE, 0.5 / camera.lessons**1.3) * (max(sighting.peaks[index], 0.1) - camera.typical_peak)
            camera.place.remember(sighting.shift, rate)
            camera.size.learn(sighting.steps)
            if camera.lessons % 2 == index:
                camera.place.fit(dense_filter.STEPS)
            camera.last_centre = self.box_in(index, sighting.box).centre
        side = self._appearance.patch_side
        self._appearance.learn(Box.around(side / 2 + sighting.shift * self._cell, self._target))
        if any(p is not None and i not in self._known(frame) for i, p in enumerate(sighting.patches)):
            patches = self._patches(frame, sighting.box)
            self._adopt(frame, sighting.box, patches, self._appearance.describe(patches), 6)

    def lose_sight(self):
        for camera in self._cameras.values():
            camera.last_centre = None

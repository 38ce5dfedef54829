"""The loop that `bit` and `dfnet` share: predict, look, judge, learn."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.result import Result, State, Weights
from rgbt_tracker_ros.tracking import dense_filter, size_filter
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.dense_filter import DenseFilter
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.size_filter import SizeFilter

WINDOW = 4.0
SQUASH = 0.25
POWER = 2
GROW = (1.0, 0.5)
PRIOR = 1.5


class TrackingLoop:
    def __init__(self, appearance: Appearance, settings: TrackingSettings) -> None:
        self._appearance = appearance

    def _patches(self, frame, box):
        side = self._appearance.patch_side
        window = Box.around(box.centre, box.size * side / self._target)
        return [v and v.sample(window, (side, side)) for v in frame.views]

    def start(self, frame: Frame, box: Box) -> Result:
        a = self._appearance
        stretch = min(max((box.width / box.height) ** ((1 - SQUASH) / 2), 0.55), 1 / 0.55)
        self._target = a.patch_side / WINDOW * np.array([stretch, 1 / stretch])
        self._cell = a.patch_side / a.cells
        patches = self._patches(frame, box)
        a.start(patches, Box.around([a.patch_side / 2] * 2, self._target))
        self._filters = [None if f is None else DenseFilter(f, self._target / self._cell) for f in a.describe(patches)]
        self._sizes = [None if p is None else SizeFilter(p, self._target) for p in patches]
        self._box, self._count = box, 0
        return Result(box, State.TRACKING, 1.0, Weights(0.5, 0.5))

    def step(self, frame: Frame) -> Result:
        a, box = self._appearance, self._box
        patches = self._patches(frame, box)
        features = a.describe(patches)
        live = [c for c in (0, 1) if features[c] is not None and self._filters[c]]
        if not live:
            return Result(box, State.LOST, 0.0, Weights(0.0, 0.0))
        responses = {c: self._filters[c].respond(features[c]) for c in live}
        weights = np.zeros(2)
        for c, r in responses.items():
            weights[c] = (r.max() / (r.std() + 1e-9)) ** POWER + 1e-9
        weights /= weights.sum()
        fused = sum(weights[c] * responses[c] for c in live)
        g = np.exp(-((np.arange(a.cells) - a.cells // 2) / (PRIOR * a.cells / WINDOW)) ** 2 / 2)
        row, column = np.unravel_index((fused * np.outer(g, g))[1:-1, 1:-1].argmax(), (a.cells - 2,) * 2)
        p = fused[row : row + 3, column : column + 3]
        def vertex(l, m, r):
            return np.clip((r - l) / (2 * max(2 * m - l - r, 1e-9)), -1, 1)
        shift = np.array([column + vertex(*p[1]), row + vertex(*p[:, 1])]) + 1 - a.cells // 2
        sizes = sum(weights[c] * self._sizes[c].respond(patches[c], shift * self._cell) for c in live)
        steps = self._sizes[live[0]].fine[sizes.argmax(1)] * GROW
        growth = np.exp(size_filter.STEP * steps @ size_filter.AXES)
        self._box = Box.around(
            np.clip(box.centre + shift * self._cell * box.size / self._target, 0, frame.size),
            np.clip(box.size * growth, 4, frame.size),
        )
        self._count += 1
        for c in live:
            self._filters[c].remember(shift)
            self._sizes[c].learn(steps)
            if self._count % 2 == c:
                self._filters[c].fit(dense_filter.STEPS)
        a.learn(Box.around(a.patch_side / 2 + shift * self._cell, self._target * growth))
        return Result(self._box, State.TRACKING, float(np.clip(p[1, 1], 0, 1)), Weights(*weights.tolist(), a.layer_weights()))

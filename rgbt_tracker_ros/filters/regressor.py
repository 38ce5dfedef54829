"""The box regressor: moves each edge of a rough box onto the target's outline, in NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import in_colour, warped
from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.core.convolution import convolve
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.matrices import product
from rgbt_tracker_ros.filters.regressor_network import ARRAYS, CONTEXT, CROP, MARKS, RegressorNetwork, tone_of

SHIPPED = Path(__file__).with_name("regressor.npz")
UNIT = np.array([-0.5, -0.5, 0.5, 0.5], np.float32)  # the rough box's own edges


@dataclass
class OutlineModel:
    """What the regressor knows of one target in one camera."""

    normalise: np.ndarray  # 3x4, for cv2.transform
    moments: np.ndarray  # of the recent views
    filters: np.ndarray  # of the first view, and of the recent ones


class Certainty(NamedTuple):
    presence: float
    error: float  # the mean over the edges


class Estimate(NamedTuple):
    edges: np.ndarray  # left, top, right and bottom, in sides of the rough box from its centre
    errors: np.ndarray  # likely, in the same units
    presence: float  # the log odds that the target is there at all
    features: np.ndarray

    @property
    def certainty(self) -> Certainty:
        return Certainty(self.presence, sum(self.errors.tolist()) / 4)


class BoxRegressor:
    def __init__(self, path: str = "") -> None:
        self._network = RegressorNetwork(load_arrays(Path(path or SHIPPED), ARRAYS), np, convolve, product)

    def start(self, patch: np.ndarray, box: Box) -> OutlineModel:
        mean, gain = tone_of(crop_of(patch, box))
        normalise = np.column_stack([np.eye(3), -mean]) * gain
        moments = self._network.moments(self._encode(normalise, patch, box), UNIT[None])
        return OutlineModel(normalise, moments, np.tile(self._network.solve(moments), 2))

    def estimate(self, model: OutlineModel, patch: np.ndarray, rough: Box) -> Estimate:
        return self._outline(self._encode(model.normalise, patch, rough), model.filters)

    def by_first_view(self, model: OutlineModel, estimate: Estimate) -> Estimate:
        """The same crop, as if nothing had been learned since the start."""
        return self._outline(estimate.features, np.tile(model.filters[..., :MARKS], 2))

    def learn(self, model: OutlineModel, estimate: Estimate, edges: np.ndarray, rate: float) -> None:
        """The target had these edges in the estimate's crop."""
        model.moments += rate * (
            self._network.moments(estimate.features, edges.astype(np.float32)[None]) - model.moments
        )
        model.filters[..., MARKS:] = self._network.solve(model.moments)

    def _outline(self, features: np.ndarray, filters: np.ndarray) -> Estimate:
        outline = self._network.outline(features, filters)
        return Estimate(outline.edges[0], np.exp(outline.log_errors[0]), outline.presence.item(), features)

    def _encode(self, normalise: np.ndarray, patch: np.ndarray, box: Box) -> np.ndarray:
        return self._network.encode(cv2.transform(crop_of(patch, box).astype(np.float32), normalise)[None])


def crop_of(patch: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box.resized(CONTEXT * box.width, CONTEXT * box.height)
    crop = warped(patch, np.array([[width / CROP, 0, x], [0, height / CROP, y]]), (CROP, CROP))
    return in_colour(crop)

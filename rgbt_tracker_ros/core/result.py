"""What a tracker says about one frame."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.silhouette import Silhouette


class State(IntEnum):
    """How far to trust the box. The numbers are those of msg/Target, where 0 is IDLE."""

    TRACKING = 1
    COASTING = 2
    LOST = 3


class LayerWeights(NamedTuple):
    """DFNet's kernel mix in one layer: a + b = 1 in the visible stream, c + d = 1 in the thermal one."""

    a: float  # visible, private kernel
    b: float  # visible, shared kernel
    c: float  # thermal, shared kernel
    d: float  # thermal, private kernel


@dataclass(frozen=True)
class Weights:
    """Each camera's share in locating the target. They sum to 1, unless neither camera has a picture."""

    visible: float
    thermal: float
    layers: tuple[LayerWeights, ...] = ()


@dataclass(frozen=True)
class Result:
    """The estimate for one frame. `box` and `velocity` are in pixels of the reference image."""

    box: Box
    state: State
    confidence: float
    weights: Weights
    reason: str = ""
    thermal_box: Box | None = None
    velocity: tuple[float, float] = (0.0, 0.0)  # of the box's centre in the image, per second
    own_velocity: tuple[float, float] = (0.0, 0.0)  # the same, with the camera's motion taken out
    silhouette: Silhouette | None = field(default=None, repr=False, compare=False, kw_only=True)

    @cached_property
    def mask(self) -> np.ndarray | None:
        """With the segmenter, a bool array the size of the reference image. It is made when first read."""
        if self.silhouette is None:
            return None
        mask = np.zeros(self.silhouette.image_size[::-1], bool)
        self.silhouette.paint(mask, True)
        return mask

    def as_lost(self, reason: str) -> Result:
        """The same box, which nobody should now act on."""
        still = (0.0, 0.0)
        lost = replace(self, velocity=still, own_velocity=still, confidence=0.0)
        empty = self.silhouette and Silhouette.empty(self.silhouette.image_size)
        return replace(lost, state=State.LOST, reason=reason, silhouette=empty)

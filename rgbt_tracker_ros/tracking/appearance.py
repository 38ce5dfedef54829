"""What a paper contributes to the shared tracking loop: how the target looks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import LayerWeights
from rgbt_tracker_ros.tracking.dense_filter import Tolerance


class Appearance(Protocol):
    """Features for the dense filter, and optional second opinions on what that filter finds.

    Patches are 8-bit, visible then thermal. Boxes are in pixels of the patches last described.
    """

    patch_side: int  # pixels of the square patch that a search window is resampled to
    cells: int  # side of the feature map, which covers the whole patch evenly
    tolerance: Tolerance = Tolerance()
    glimpse: float = math.inf  # the least peak that is a better guess than an erratic target's prediction

    def describe(self, patches: Sequence[np.ndarray | None]) -> list[np.ndarray | None]:
        """A float32 (channels, cells, cells) map for each patch."""

    def start(self, patches: Sequence[np.ndarray | None], target: Box) -> None:
        """Forget any earlier target and learn the one at this box."""
        return

    def recognise(self, candidates: Sequence[Box]) -> list[float]:
        """The evidence for or against each box, in the units of a sighting's strength."""
        return [0.0] * len(candidates)

    def refine(self, target: Box) -> Box | None:
        """A tighter box around the target."""
        return None

    def learn(self, target: Box, rival: Box) -> None:
        """The target is at one box, and the other thing most like it at the other."""
        return

    def layer_weights(self) -> tuple[LayerWeights, ...]:
        """The kernel mix for the patches last described."""
        return ()

"""What a paper contributes to the shared tracking loop: how the target looks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.result import LayerWeights


class Appearance(Protocol):
    """Features for the dense filter, and an optional second opinion on what that filter finds."""

    patch_side: int  # pixels of the square patch that a search window is resampled to
    cells: int  # side of the feature map, which covers the whole patch evenly

    def describe(self, patches: Sequence[np.ndarray | None]) -> list[np.ndarray | None]:
        """A float32 (channels, cells, cells) map for the visible and the thermal 8-bit patch."""

    def start(self, patches: Sequence[np.ndarray | None], target: Box) -> None:
        """Forget any earlier target and learn the one at this box, in patch pixels."""

    def recognise(self, candidates: Sequence[Box]) -> np.ndarray | None:
        """How likely each box of the patches last described is the target, from 0 to 1; None for no view."""

    def learn(self, target: Box) -> None:
        """The target is certainly at this box of the patches last described."""

    def layer_weights(self) -> tuple[LayerWeights, ...]:
        """The kernel mix for the patches last described."""

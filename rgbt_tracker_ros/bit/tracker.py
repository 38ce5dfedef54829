"""`bit`: BIT's texture and colour features in the shared tracking loop."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.bit.colour import colour_names, colour_table
from rgbt_tracker_ros.bit.settings import BitSettings
from rgbt_tracker_ros.bit.texture import texture
from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.result import LayerWeights
from rgbt_tracker_ros.tracking.gradients import CELL
from rgbt_tracker_ros.tracking.loop import TrackingLoop


class BitAppearance:
    cells = 36
    patch_side = cells * CELL

    def __init__(self, table: np.ndarray) -> None:
        self._table = table

    def describe(self, patches: Sequence[np.ndarray | None]) -> list[np.ndarray | None]:
        return [None if patch is None else self._features(patch) for patch in patches]

    def _features(self, patch: np.ndarray) -> np.ndarray:
        shrunk = cv2.resize(patch, (self.cells, self.cells), interpolation=cv2.INTER_AREA)
        tone = colour_names(shrunk, self._table) if patch.ndim == 3 else shrunk[None] / np.float32(128)
        return np.concatenate([*texture(patch if patch.ndim == 2 else cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)), tone])

    def start(self, patches: Sequence[np.ndarray | None], target: Box) -> None:
        pass

    def recognise(self, candidates: Sequence[Box]) -> None:
        pass

    def learn(self, target: Box) -> None:
        pass

    def layer_weights(self) -> tuple[LayerWeights, ...]:
        return ()


def create_bit(settings: BitSettings) -> TrackingLoop:
    return TrackingLoop(BitAppearance(colour_table(settings.colour_table)), settings)

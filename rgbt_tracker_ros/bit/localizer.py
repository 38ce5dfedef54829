"""`bit`: BIT's texture and colour features under the correlation filters."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.bit.colour import colour_names, colour_table, principal_names
from rgbt_tracker_ros.bit.gradients import CELL, gradient_cells
from rgbt_tracker_ros.bit.settings import BitSettings
from rgbt_tracker_ros.bit.texture import gabor_taps
from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.filters.localizer import Features, FilterLocalizer, Patches
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.regressor import BoxRegressor
from rgbt_tracker_ros.tracking.manager import TrackManager
from rgbt_tracker_ros.tracking.verifier import Verifier

COLOUR_CHANNELS = 4
# The paper's finest scale. Its gain is between that of the first two scales, so that C1 normalises faint
# edges but leaves the sensor noise of a dark or smoke-filled picture faint.
_KERNEL = (gabor_taps(0) / (255 * 50)).astype(np.float32)
_DIFFERENCE = np.array([1 / 255], np.float32)
_BRIGHTNESS = np.arange(256, dtype=np.float32) / 128


class BitLocalizer(FilterLocalizer):
    cells = 36
    patch_side = cells * CELL

    def __init__(self, table: np.ndarray, parameters: FilterParameters, regressor: BoxRegressor) -> None:
        super().__init__(parameters, regressor)
        self._table = principal_names(table, COLOUR_CHANNELS)

    def describe(self, windows: Sequence[Patches]) -> list[Features]:
        return [Features({c: self._features(patch) for c, patch in patches.items()}) for patches in windows]

    @staticmethod
    def describe_edges(image: np.ndarray) -> np.ndarray:
        return gradient_cells(image, _DIFFERENCE)

    def _features(self, patch: np.ndarray) -> np.ndarray:
        """The texture, then the colour names of each cell's mean, or the brightness of a grey one."""
        # Two halvings take less than half the time of INTER_AREA.
        means = cv2.resize(cv2.resize(patch, (2 * self.cells,) * 2), (self.cells,) * 2)
        colours = colour_names(means, self._table) if patch.ndim == 3 else cv2.LUT(means, _BRIGHTNESS)[None]
        return np.concatenate([gradient_cells(grey(patch), _KERNEL), colours])


def create_bit(settings: BitSettings) -> TrackManager:
    localizer = BitLocalizer(
        colour_table(settings.colour_table), FilterParameters(), BoxRegressor(settings.regressor)
    )
    return TrackManager(localizer, Verifier.load(settings.verifier), settings)

"""`bit`: BIT's texture and colour features under the correlation filters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rgbt_tracker_ros.bit.colour import colour_table, principal_names
from rgbt_tracker_ros.bit.gradients import CELL, gradient_cells
from rgbt_tracker_ros.bit.settings import BitSettings
from rgbt_tracker_ros.bit.texture import gabor_taps
from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.core.compiled import compiled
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
        tones = _tones(np.atleast_3d(patch), self._table)
        return np.concatenate([gradient_cells(grey(patch), _KERNEL), tones])


@compiled
def _tones(patch: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For the mean of each cell: the table's colour names, or the brightness of a grey patch."""
    cells, channels = len(patch) // CELL, patch.shape[2]
    tones = np.empty((table.shape[1] if channels == 3 else 1, cells, cells), np.float32)
    lines, sums = patch.reshape(len(patch), -1), np.empty(patch.shape[1] * channels, np.int32)
    for row in range(cells):
        sums[:] = 0
        for line in lines[row * CELL : (row + 1) * CELL]:
            for i in range(len(sums)):
                sums[i] += line[i]
        for column in range(cells):
            colour = total = 0
            for channel in range(channels):
                total = 0
                for x in range(column * CELL, (column + 1) * CELL):
                    total += sums[np.uint64(x * channels + channel)]
                colour = colour * 32 + total // (8 * CELL**2)
            for name in range(len(tones)):
                tones[name, row, column] = table[colour, name] if channels == 3 else total / (128 * CELL**2)
    return tones


def create_bit(settings: BitSettings) -> TrackManager:
    localizer = BitLocalizer(
        colour_table(settings.colour_table), FilterParameters(), BoxRegressor(settings.regressor)
    )
    return TrackManager(localizer, Verifier.load(settings.verifier), settings)

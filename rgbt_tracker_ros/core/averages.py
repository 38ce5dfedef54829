"""Running averages of arrays."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled


@compiled
def move_towards(average: np.ndarray, sample: np.ndarray, rate: float) -> None:
    """average += rate * (sample - average), for contiguous float32 arrays, with no temporary ones."""
    old, new = average.reshape(-1), sample.reshape(-1)
    for i in range(len(old)):
        old[i] += np.float32(rate) * (new[i] - old[i])

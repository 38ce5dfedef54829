"""Mix the cameras' response maps by how clearly each one shows the target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.core.compiled import compiled


def fuse(responses: dict[int, np.ndarray]) -> tuple[np.ndarray, list[float]]:
    """The mixed map, and the shares of cameras 0 and 1: each follows its peak-to-deviation ratio, squared."""
    if len(responses) == 1:
        return next(iter(responses.values())), [float(camera in responses) for camera in (0, 1)]
    first, second = _clarity(responses[0]), _clarity(responses[1])
    shares = [first / (first + second), second / (first + second)]
    return mix(responses, shares), shares


def mix(responses: dict[int, np.ndarray], weights: Sequence[float] | Mapping[int, float]) -> np.ndarray:
    """The weighted sum of one or two cameras' maps."""
    first, last = min(responses), max(responses)
    second_weight = weights[last] if last != first else 0.0
    return cv2.addWeighted(responses[first], weights[first], responses[last], second_weight, 0)


@compiled
def _clarity(response: np.ndarray) -> float:
    """The squared ratio of the peak above the mean to the standard deviation."""
    values, peak, total, squares = response.ravel(), -1e30, 0.0, 0.0
    for value in values:
        peak, total, squares = max(peak, value), total + value, squares + np.float64(value) ** 2
    mean = total / len(values)
    return (peak - mean) ** 2 / max(squares / len(values) - mean**2, 1e-12) + 1e-12

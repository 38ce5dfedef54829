"""Mix the cameras' response maps by how clearly each one shows the target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import cv2
import numpy as np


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
    return cv2.addWeighted(
        responses[first], weights[first], responses[last], weights[last] * (last != first), 0
    )


def _clarity(response: np.ndarray) -> float:
    mean, deviation = (value.item() for value in cv2.meanStdDev(response))
    return ((cv2.minMaxLoc(response)[1] - mean) / (deviation + 1e-6)) ** 2 + 1e-12

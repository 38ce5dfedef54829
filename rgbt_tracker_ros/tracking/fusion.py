"""Mix the cameras' response maps by how clearly each one shows the target."""

from __future__ import annotations

import numpy as np


def fuse(responses: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mixed map, and the shares of cameras 0 and 1: each follows its peak-to-deviation ratio, squared."""
    shares = np.zeros(2)
    for camera, response in responses.items():
        shares[camera] = (response.max() - response.mean()) ** 2 / (response.var() + 1e-12) + 1e-12
    shares /= shares.sum()
    return np.sum([shares[camera] * response for camera, response in responses.items()], axis=0), shares

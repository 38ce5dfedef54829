"""Notice a sudden zoom or crop that no CameraInfo announced, from two successive thumbnails."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import scaling, size_of

_ZOOMS = 1.05 ** np.arange(-29, 30)  # a quarter to four times
_SLACK = 2  # thumbnail pixels that the camera may also have turned


def find_zoom(before: np.ndarray, after: np.ndarray, stretch: float = 1.0) -> np.ndarray | None:
    """The 3x3 map between thumbnails of one size, in shares of their sides, if a central zoom explains them.

    `stretch` is how much more the picture is magnified along y than along x, as when its aspect changed.
    """
    images = [cv2.GaussianBlur(image - image.mean(), (0, 0), 0.8) for image in (before, after)]
    size = np.array(size_of(before))

    def compare(zoom: np.ndarray) -> tuple[float, np.ndarray]:
        # Only the part of the scene that both show is compared, at the coarser of their resolutions.
        shared = (size * np.minimum(zoom, 1 / zoom)).round().clip(2 * _SLACK + 4).astype(int)
        parts, maps = [], []
        for image, share in zip(images, (np.minimum(1, 1 / zoom), np.minimum(1, zoom)), strict=True):
            (left, top) = corner = (size * (1 - share) / 2).round().astype(int)
            part = image[top : size[1] - top, left : size[0] - left]
            parts.append(cv2.resize(part, shared.tolist()))
            maps.append(scaling(shared, size_of(part)))
            maps[-1][:2, 2] = corner
        scores = cv2.matchTemplate(parts[1], parts[0][_SLACK:-_SLACK, _SLACK:-_SLACK], cv2.TM_CCOEFF_NORMED)
        _, score, _, place = cv2.minMaxLoc(scores)
        shift = np.eye(3)
        shift[:2, 2] = np.subtract(place, _SLACK)
        return (score if parts[0].std() > 0 else 0.0), maps[1] @ shift @ np.linalg.inv(maps[0])

    score, change = max((compare(np.array([zoom, zoom * stretch])) for zoom in _ZOOMS), key=lambda c: c[0])
    # A jolt, or something entering at the side, leaves the middle of the picture to be found at its old size.
    middle = images[0][size[1] // 5 : -size[1] // 5, size[0] // 5 : -size[0] // 5]
    unzoomed = cv2.matchTemplate(images[1], middle, cv2.TM_CCOEFF_NORMED).max()
    if score < 0.75 or 1 - score >= 0.5 * (1 - unzoomed):
        return None
    return scaling(size, (1, 1)) @ change @ scaling((1, 1), size)

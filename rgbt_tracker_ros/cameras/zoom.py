"""Notice a sudden zoom or crop that no CameraInfo announced, from two successive thumbnails."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import scaling, size_of

ZOOMS = (1.1 ** np.arange(-14, 15)).tolist()  # about a quarter to four times
SLACK = 2  # thumbnail pixels that the camera may also have turned
ALIKE = 0.75  # correlation


def find_zoom(before: np.ndarray, after: np.ndarray, stretch: float = 1.0) -> np.ndarray | None:
    """The 3x3 map between thumbnails of one size, in shares of their sides, if a central zoom explains them.

    `stretch` is how much more the picture is magnified along y than along x, as when its aspect changed.
    """
    before, after = (cv2.GaussianBlur(image - image.mean(), (0, 0), 0.8) for image in (before, after))
    width, height = size_of(before)
    # A jolt, or something entering at the side, leaves the middle of the picture to be found at its old size.
    middle = before[height // 5 : -height // 5, width // 5 : -width // 5]
    unzoomed = cv2.matchTemplate(after, middle, cv2.TM_CCOEFF_NORMED).max()
    if unzoomed > 0.95:
        return None

    def compare(zoom: float) -> tuple[float, float, tuple[int, ...]]:
        """Only the part of the scene that both show counts, and what is not there is black."""
        x, y = zoom, zoom * stretch
        affine = np.array([[x, 0, (1 - x) * (width - 1) / 2], [0, y, (1 - y) * (height - 1) / 2]])
        left, top = (
            min(max(int(edge), 0) + SLACK, side // 2 - 3)
            for edge, side in ((affine[0, 2], width), (affine[1, 2], height))
        )
        expected = cv2.warpAffine(before, affine, (width, height))[top:-top, left:-left]
        if cv2.meanStdDev(expected)[1].item() < 0.1 * deviation:
            return 0.0, zoom, (SLACK, SLACK)
        seen = after[top - SLACK : height - top + SLACK, left - SLACK : width - left + SLACK]
        _, score, _, place = cv2.minMaxLoc(cv2.matchTemplate(seen, expected, cv2.TM_CCOEFF_NORMED))
        return score, zoom, tuple(place)

    deviation = before.std()
    rough = max(map(compare, ZOOMS))[1]
    score, zoom, place = max(compare(rough * 1.015**step) for step in range(-3, 4))
    if score < ALIKE or 1 - score >= 0.5 * (1 - unzoomed):
        return None
    change = scaling((1, 1), (zoom, zoom * stretch))
    change[:2, 2] = (1 - change.diagonal()[:2]) / 2 + np.subtract(place, SLACK) / (width, height)
    return change

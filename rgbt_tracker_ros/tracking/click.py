"""The box of the object at a point of one frame."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import scaling
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box

SIDE = 64  # pixels of a crop


def box_at(frame: Frame, point: np.ndarray) -> Box | None:
    """In reference pixels; None if nothing there stands apart from its surroundings."""
    for side in min(frame.size) * np.array([0.15, 0.3, 0.6]):
        for view in filter(None, frame.views[::-1]):
            region = Box.around(point, (side, side))
            crop = cv2.GaussianBlur(view.grey(region, (SIDE, SIDE)), (5, 5), 0)
            mask = cv2.threshold(crop, 0, 1, cv2.THRESH_OTSU)[1]
            x, y, width, height = cv2.floodFill(mask, None, (SIDE // 2, SIDE // 2), (2,))[3]
            if min(x, y) > 0 and max(x + width, y + height) < SIDE:
                return Box(x, y, width, height).mapped(scaling((SIDE, SIDE), region.size)).moved(region[:2])
    return None

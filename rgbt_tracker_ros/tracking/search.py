"""Propose places in the whole image where a missing target may be, at a fixed cost a frame."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box

TEMPLATE_AREA = 120
TILE = 160
CONTEXT = 1.2
RATE = 0.1
ZOOMS = (1.0, 1.0, 0.75, 1.0, 1.0, 1.33)


class Search:
    def __init__(self, box: Box) -> None:
        shape = np.clip(box.size * np.sqrt(TEMPLATE_AREA / box.size.prod()), 4, 30)
        self._shape = round(shape[0]), round(shape[1])
        self._templates: dict[int, np.ndarray] = {}
        self._tried: deque[tuple[int, np.ndarray]] = deque(maxlen=6)
        self._turn = 0

    def learn(self, frame: Frame, box: Box) -> None:
        for camera, view in enumerate(frame.views):
            if view:
                look = view.grey(Box.around(box.centre, box.size * CONTEXT), self._shape).astype(np.float32)
                template = self._templates.setdefault(camera, look)
                template += RATE * (look - template)

    def propose(self, frame: Frame, box: Box, avoid: np.ndarray) -> Box | None:
        """The best match in the next tile that is neither at `avoid` nor one of the last few proposals."""
        shape = np.array(self._shape)
        self._turn += 1
        tiles = np.ceil(np.array(frame.size) / (box.size * CONTEXT / shape * (TILE - shape))).astype(int)
        sweep, tile = divmod(self._turn, int(tiles.prod()))
        size = box.size * ZOOMS[sweep % len(ZOOMS)]
        step = size * CONTEXT / shape
        extent = np.array(frame.size) / tiles
        pixels = np.minimum(np.ceil(extent / step), 1.5 * TILE).astype(int) + shape
        corner = extent * divmod(tile, tiles[1])
        region = Box(*(corner - step * shape / 2), *(pixels * step))
        scores = [
            cv2.matchTemplate(view.grey(region, tuple(pixels.tolist())).astype(np.float32), self._templates[camera], cv2.TM_CCOEFF_NORMED)
            for camera, view in enumerate(frame.views)
            if view and camera in self._templates
        ]
        if not scores:
            return None
        score = np.sum(scores, axis=0)
        for centre in (avoid, *self._tried):
            left, top = ((centre - corner) / step - shape * 0.6).clip(0).astype(int)
            right, bottom = ((centre - corner) / step + shape * 0.6 + 1).clip(0).astype(int)
            score[top:bottom, left:right] = -2
        centre = corner + step * cv2.minMaxLoc(score)[3]
        self._tried.append(centre)
        return Box.around(centre, size)

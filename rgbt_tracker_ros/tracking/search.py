"""Propose places in the whole image where the target may be, at a fixed cost a frame."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box

TEMPLATE_AREA = 120  # pixels
CONTEXT = 1.2  # the template's size over the target's
TILE = 150  # side of the largest piece searched in one frame, in the template's pixels
RATE = 0.25
ZOOMS = (1.0, 1.0, 0.75, 1.0, 1.0, 1.33)  # the target may come back nearer or farther
PATIENCE = 6  # proposals before a place may be proposed again


class Search:
    """Matches a tiny grey template. That is only a hint: the caller verifies every proposal."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self._shape = np.clip(box.size * np.sqrt(TEMPLATE_AREA / box.size.prod()), 4, 30).round().astype(int)
        self._templates: dict[int, np.ndarray] = {}
        self._tried: deque[np.ndarray] = deque(maxlen=PATIENCE)
        self._turn = 0
        self.learn(frame, box)

    def learn(self, frame: Frame, box: Box) -> None:
        self._size = box.size
        self._tried.clear()
        region = Box.around(box.centre, box.size * CONTEXT)
        for camera, view in enumerate(frame.views):
            if view and not (view.repeated and camera in self._templates):
                look = view.grey(region, tuple(self._shape.tolist())).astype(np.float32)
                template = self._templates.setdefault(camera, look)
                template += RATE * (look - template)

    def propose(self, frame: Frame, avoid: Box | None) -> Box | None:
        """The best match in the next tile that is neither at `avoid` nor one of the last few proposals."""
        shape = self._shape
        tiles = np.ceil(frame.size / (self._size * CONTEXT / shape * TILE)).astype(int)
        sweep, tile = divmod(self._turn, int(tiles.prod()))
        self._turn += 1
        size = self._size * ZOOMS[sweep % len(ZOOMS)]
        step, extent = size * CONTEXT / shape, frame.size / tiles
        corner, pixels = extent * divmod(tile, tiles[1]), np.ceil(extent / step).astype(int) + shape
        region = Box(*(corner - step * shape / 2).tolist(), *(pixels * step).tolist())
        scores = [
            cv2.matchTemplate(
                view.grey(region, tuple(pixels.tolist())).astype(np.float32),
                self._templates[camera],
                cv2.TM_CCOEFF_NORMED,
            )
            for camera, view in enumerate(frame.views)
            if view and camera in self._templates
        ]
        if not scores:
            return None
        score = np.sum(scores, axis=0)
        places = (np.reshape([*self._tried, *([avoid.centre] if avoid else [])], (-1, 2)) - corner) / step
        bounds = np.hstack([places - 0.6 * shape, places + 0.6 * shape + 1]).clip(0).astype(int)
        for left, top, right, bottom in bounds.tolist():
            score[top:bottom, left:right] = -len(scores)
        self._tried.append(corner + step * cv2.minMaxLoc(score)[3])
        return Box.around(self._tried[-1], size)

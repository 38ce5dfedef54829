"""Re-detection: propose places in the whole image where the target may be, at a fixed cost a frame."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box

TEMPLATE_AREA = 120  # pixels
CONTEXT = 1.2  # the template's size over the target's
TILE = 150  # side of the largest piece searched in one frame, in the template's pixels
RATE = 0.25
ZOOMS = (1.0, 1.0, 0.75, 1.0, 1.0, 1.33)  # the target may come back nearer or farther
LONG_SWEEP = 6  # tiles
PATIENCE = 6  # proposals before a place may be proposed again


class Redetector:
    """Matches a tiny grey template. That is only a hint: the caller verifies every proposal."""

    def __init__(self, frame: Frame, box: Box) -> None:
        zoom = min(np.sqrt(TEMPLATE_AREA / box.size.prod()), CONTEXT)  # enlarging would add no detail
        self._shape = np.clip(box.size * zoom, 4, 30).round().astype(int)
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

    def move(self, change: np.ndarray) -> None:
        """The picture was zoomed or resized."""
        self._size = Box(0, 0, *self._size).mapped(change).size
        self._tried.clear()

    def propose(self, frame: Frame, expected: Box, elsewhere: bool) -> Box | None:
        """The best match in the next tile that was not just proposed, nor is `expected` if `elsewhere`."""
        shape = self._shape
        tiles = np.ceil(frame.size / (self._size * CONTEXT / shape * TILE)).astype(int)
        count, extent = int(tiles.prod()), frame.size / tiles
        # Where a small target makes the sweep long, every other turn stays around the expected place.
        turn, nearby = divmod(self._turn, 2 if count > LONG_SWEEP else 1)
        self._turn += 1
        sweep, tile = (turn, 0) if nearby else divmod(turn, count)
        corner = extent * divmod(tile, tiles[1])
        if nearby:
            corner = (expected.centre - extent / 2).clip(0, frame.size - extent)
        size = self._size * ZOOMS[sweep % len(ZOOMS)]
        step = size * CONTEXT / shape
        pixels = np.ceil(extent / step).astype(int) + shape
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
        places = (np.reshape([*self._tried, *[expected.centre] * elsewhere], (-1, 2)) - corner) / step
        bounds = np.hstack([places - 0.6 * shape, places + 0.6 * shape + 1]).clip(0).astype(int)
        for left, top, right, bottom in bounds.tolist():
            score[top:bottom, left:right] = -len(scores)
        self._tried.append(corner + step * cv2.minMaxLoc(score)[3])
        return Box.around(self._tried[-1], size)

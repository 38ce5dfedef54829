"""Re-detection: propose places in the whole image where the target may be, at a fixed cost a frame."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import grey, size_of
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.averages import move_towards
from rgbt_tracker_ros.core.geometry import IDENTITY, Box
from rgbt_tracker_ros.core.histograms import back_projection, histogram

TEMPLATE_AREA = 120  # pixels
CONTEXT = 1.2  # the template's size over the target's
CORE = 0.75  # of the target's sides, for its colours; its rim is often background
GREY_BITS = 5  # of a histogram
TILE = 150  # side of the largest piece searched in one frame, in the template's pixels
TEMPLATE_TIME, RATE = 0.25, 0.4  # seconds between two updates of the template, and their share
DETECTION_TIME = 0.5  # seconds for which a detection is worth a look
ZOOMS = (1.0, 1.0, 0.75, 1.0, 1.0, 1.33)  # the target may come back nearer or farther
LONG_SWEEP = 6  # tiles; a longer sweep also looks at what moves or is warm in between
BLOB_SIZES = 5  # the most by which such a blob is larger than a small target
PATIENCE = 6  # proposals before a place may be proposed again


class Redetector:
    """Matches a tiny grey template and the target's colours. The caller verifies every proposal."""

    def __init__(self, frame: Frame, box: Box) -> None:
        zoom = min(np.sqrt(TEMPLATE_AREA / box.size.prod()), CONTEXT)  # enlarging would add no detail
        self._shape = np.clip(box.size * zoom, 4, 30).round().astype(int)
        self._templates: dict[int, np.ndarray] = {}
        self._histograms: dict[int, np.ndarray] = {}
        self._tried: deque[np.ndarray] = deque(maxlen=PATIENCE)
        self._turn = 0
        self._since_learning, self._since_detections = math.inf, 0.0
        self._detections: list[Box] = []
        self._lead: Box | None = None  # a candidate that awaits another look
        self._lead_match = 0.0
        self._odd_turn = False
        self.looking_again = False  # whether the place last given was such a candidate's
        self.learn(frame, box)

    def learn(self, frame: Frame, box: Box) -> None:
        if self._since_learning < TEMPLATE_TIME:
            return
        self._size, self._since_learning = box.size, 0.0
        self._tried.clear()
        region, (width, height) = box.resized(CONTEXT * box.width, CONTEXT * box.height), self._shape.tolist()
        left, top = (max(int(side * (1 - CORE / CONTEXT)), 1) for side in (width, height))
        for camera, view in enumerate(frame.views):
            if view and not (view.repeated and camera in self._templates):
                patch = view.sample(region, (2 * width, 2 * height))
                look = cv2.resize(grey(patch), (width, height)).astype(np.float32)
                move_towards(self._templates.setdefault(camera, look), look, RATE)
                colours = histogram(patch, GREY_BITS, left, top, 2 * (width - left), 2 * (height - top))
                if camera not in self._histograms or self._histograms[camera].shape != colours.shape:
                    self._histograms[camera] = colours
                move_towards(self._histograms[camera], colours, RATE / 3)

    def predict(self, frame: Frame, expected: Box) -> None:
        """Carry what is waiting for a look into this frame."""
        self._since_learning += frame.elapsed
        self._since_detections += frame.elapsed
        if frame.change is not IDENTITY:
            self._size = Box(0, 0, *self._size).mapped(frame.change).size
            self._tried.clear()
            self.forget_leads()
        self._lead = self._lead and self._lead.mapped(frame.motion)
        fresh = self._since_detections < DETECTION_TIME
        self._detections = [box.mapped(frame.motion) for box in self._detections if fresh]
        if frame.detections:
            self._queue(frame.detections, expected)

    def _queue(self, boxes: Sequence[Box], expected: Box) -> None:
        """One that has just been looked at waits for the others, which go nearest first."""
        self._since_detections = 0.0
        self._detections = sorted(
            boxes, key=lambda box: (self._was_tried(box), math.dist(box.centre, expected.centre))
        )

    def forget_leads(self) -> None:
        self._lead, self._detections = None, []

    def look_again(self, box: Box, match: float) -> None:
        """Each look centres and sizes a candidate better, so a true one keeps improving."""
        if not self.looking_again or match > 1.2 * self._lead_match:
            self._lead, self._lead_match = box, match

    def next_place(self, frame: Frame, expected: Box, rival: Box | None) -> Box | None:
        """Where to look for a target in doubt. A rival or a detection gets every other turn at most."""
        lead, self._lead, self.looking_again = self._lead, None, self._lead is not None
        if lead:
            return lead
        if self._since_detections >= DETECTION_TIME and self._tiles(frame).prod() > LONG_SWEEP:
            small = [box for box in frame.proposals() if (box.size < BLOB_SIZES * self._size).all()]
            self._queue([Box.around(box.centre, self._size) for box in small[:PATIENCE]], expected)
        self._odd_turn = not self._odd_turn
        if self._odd_turn and self._detections:
            self._tried.append(self._detections[0].centre)
            return self._detections.pop(0)
        return rival if rival and self._odd_turn else self.propose(frame, expected, elsewhere=False)

    def _tiles(self, frame: Frame) -> np.ndarray:
        """How many there are across and down."""
        return np.ceil(frame.size / (self._size * CONTEXT / self._shape * TILE)).astype(int)

    def _was_tried(self, box: Box) -> bool:
        return any((abs(centre - box.centre) < box.size / 2).all() for centre in self._tried)

    def propose(self, frame: Frame, expected: Box, elsewhere: bool) -> Box | None:
        """The best match in the next tile that was not just proposed, nor is `expected` if `elsewhere`."""
        shape, tiles = self._shape, self._tiles(frame)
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
            self._match(camera, view.sample(region, tuple(pixels.tolist())))
            for camera, view in enumerate(frame.views)
            if view and camera in self._templates
        ]
        if not scores:
            return None
        score = np.sum(scores, axis=0)
        places = (np.reshape([*self._tried, *[expected.centre] * elsewhere], (-1, 2)) - corner) / step
        bounds = np.hstack([places - 0.6 * shape, places + 0.6 * shape + 1]).clip(0).astype(int)
        for left, top, right, bottom in bounds.tolist():
            score[top:bottom, left:right] = -np.inf
        self._tried.append(corner + step * cv2.minMaxLoc(score)[3])
        return Box.around(self._tried[-1], size)

    def _match(self, camera: int, tile: np.ndarray) -> np.ndarray:
        """For each place of the template: its correlation, plus how well the target's colours fill it."""
        score = cv2.matchTemplate(
            grey(tile).astype(np.float32), self._templates[camera], cv2.TM_CCOEFF_NORMED
        )
        own, common = self._histograms[camera], histogram(tile, GREY_BITS, 0, 0, *size_of(tile))
        if own.shape != common.shape:  # a night mode
            return score
        # As in Staple, each pixel's chance of being the target's, which no change of pose alters.
        chance = back_projection(tile, GREY_BITS, own / (own + 2 * common + 1e-4))
        inner, outer = (
            cv2.blur(chance, tuple((self._shape * share).astype(int).tolist())) for share in (0.7, 2)
        )
        (left, top), (height, width) = self._shape // 2, score.shape
        return score + (inner - outer)[top : top + height, left : left + width]

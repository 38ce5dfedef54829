"""Re-detection: propose places in the whole image where the target may be, at a fixed cost a frame."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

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
TILE = 150  # side of the piece searched in one frame, in the template's pixels
TEMPLATE_TIME, RATE = 0.25, 0.4  # seconds between two updates of the template, and their share
DETECTION_TIME = 0.5  # seconds for which a detection is worth a look
ZOOMS = (1.0, 1.0, 0.75, 1.0, 1.0, 1.33)  # the target may come back nearer or farther
LONG_SWEEP = 6  # tiles; a longer sweep also looks at what moves or is warm
BLOB_SIZES = 5  # the most by which such a blob is larger than a small target
NEARBY_EVERY = 3  # in a long sweep, one tile in so many is around the expected place
MOST_TILES, LARGEST_TILE = 18, 400  # tiles grow, up to this side, to keep a sweep to so many
PATIENCE = 6  # proposals before a place may be proposed again


class Match(NamedTuple):
    score: float
    box: Box


class Redetector:
    """Matches a tiny grey template and the target's colours. The caller verifies every proposal."""

    def __init__(self, frame: Frame, box: Box) -> None:
        zoom = min(math.sqrt(TEMPLATE_AREA) / box.side, CONTEXT)  # enlarging would add no detail
        columns, rows = (round(min(max(zoom * side, 4), 30)) for side in box[2:])
        self._shape = columns, rows
        self._templates: dict[int, np.ndarray] = {}
        self._histograms: dict[int, np.ndarray] = {}
        self._tried: deque[complex] = deque(maxlen=PATIENCE)
        self._turn = self._swept = 0  # the tiles searched, and those of them that were part of a sweep
        self._matches: list[Match] = []  # of a long sweep, which await a look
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
        self._size, self._since_learning = box[2:], 0.0
        self._tried.clear()
        region, (width, height) = box.resized(CONTEXT * box.width, CONTEXT * box.height), self._shape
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
            self._size = Box(0, 0, *self._size).mapped(frame.change)[2:]
            self._tried.clear()
            self.forget_leads()
        self._lead = self._lead and self._lead.mapped(frame.motion)
        fresh = self._since_detections < DETECTION_TIME
        self._detections = [box.mapped(frame.motion) for box in self._detections if fresh]
        self._matches = [Match(score, box.mapped(frame.motion)) for score, box in self._matches]
        if frame.detections:
            self._queue(frame.detections, expected)

    def _queue(self, boxes: Sequence[Box], expected: Box) -> None:
        """One that has just been looked at waits for the others, which go nearest first."""
        self._since_detections = 0.0
        self._detections = sorted(
            boxes, key=lambda box: (self._was_tried(box), abs(box.position - expected.position))
        )

    def forget_leads(self) -> None:
        self._lead, self._detections, self._matches = None, [], []

    def look_again(self, box: Box, match: float) -> None:
        """Each look centres and sizes a candidate better, so a true one keeps improving."""
        if not self.looking_again or match > 1.2 * self._lead_match:
            self._lead, self._lead_match = box, match

    def next_place(self, frame: Frame, expected: Box, rival: Box | None) -> Box | None:
        """Where to look for a target in doubt. A rival or a detection gets every other turn at most."""
        lead, self._lead, self.looking_again = self._lead, None, self._lead is not None
        long = math.prod(self._tiles(frame, TILE)) > LONG_SWEEP
        # A long sweep goes on whatever else is looked at, and its matches wait their turn.
        if long and (match := self._search(frame, expected, [])):
            self._matches = [*self._matches[1 - PATIENCE :], match]
        if lead:
            return lead
        if long and self._since_detections >= DETECTION_TIME:
            width, height = self._size
            small = [
                box for box in frame.proposals() if max(box.width / width, box.height / height) < BLOB_SIZES
            ]
            self._queue([box.resized(width, height) for box in small[:PATIENCE]], expected)
        self._odd_turn = not self._odd_turn
        if self._odd_turn and self._detections:
            return self._try(self._detections.pop(0))
        if self._odd_turn and rival:
            return rival
        return self._best_waiting() if long else self.propose(frame, expected, elsewhere=False)

    def propose(self, frame: Frame, expected: Box, elsewhere: bool) -> Box | None:
        """The best match in the next tile that was not just proposed, nor is `expected` if `elsewhere`."""
        match = self._search(frame, expected, [expected.position] * elsewhere)
        return match and self._try(match.box)

    def _best_waiting(self) -> Box | None:
        if not self._matches:
            return None
        box = self._try(max(self._matches).box)
        self._matches = [match for match in self._matches if not self._was_tried(match.box)]
        return box

    def _try(self, box: Box) -> Box:
        self._tried.append(box.position)
        return box

    def _was_tried(self, box: Box) -> bool:
        offsets = (place - box.position for place in self._tried)
        return any(abs(each.real) < box.width / 2 and abs(each.imag) < box.height / 2 for each in offsets)

    def _tiles(self, frame: Frame, side: float) -> tuple[int, int]:
        """How many of this side there are across and down."""
        across, down = (
            math.ceil(whole * pixels / (CONTEXT * target * side))
            for whole, pixels, target in zip(frame.size, self._shape, self._size, strict=True)
        )
        return across, down

    def _next_tile(self, frame: Frame, expected: Box) -> tuple[Box, float]:
        """The tile, and the zoom at which to look for the target in it."""
        (width, height), side = frame.size, TILE
        across, down = self._tiles(frame, side)
        self._turn += 1
        if across * down > LONG_SWEEP and self._turn % NEARBY_EVERY == 2:
            tile = expected.resized(width / across, height / down)
            x, y = min(max(tile.x, 0), width - tile.width), min(max(tile.y, 0), height - tile.height)
            return Box(x, y, tile.width, tile.height), ZOOMS[self._turn // NEARBY_EVERY % len(ZOOMS)]
        while across * down > MOST_TILES and side < LARGEST_TILE:
            side += 25
            across, down = self._tiles(frame, side)
        sweep, index = divmod(self._swept, across * down)
        self._swept += 1
        tile = Box(
            index // down * width / across, index % down * height / down, width / across, height / down
        )
        return tile, ZOOMS[sweep % len(ZOOMS)] if side == TILE else 1.0

    def _search(self, frame: Frame, expected: Box, avoided: list[complex]) -> Match | None:
        """The best match in the next tile, away from these places and from those just tried."""
        (tile, zoom), (columns, rows) = self._next_tile(frame, expected), self._shape
        width, height = (zoom * side for side in self._size)
        across, down = CONTEXT * width / columns, CONTEXT * height / rows  # image pixels in the template's
        size = math.ceil(tile.width / across) + columns, math.ceil(tile.height / down) + rows
        region = Box(
            tile.x - CONTEXT * width / 2, tile.y - CONTEXT * height / 2, size[0] * across, size[1] * down
        )
        scores = [
            self._scores(camera, view.sample(region, size))
            for camera, view in enumerate(frame.views)
            if view and camera in self._templates
        ]
        if not scores:
            return None
        score = reduce(cv2.add, scores)
        for place in (*self._tried, *avoided):
            x, y = (place.real - tile.x) / across, (place.imag - tile.y) / down
            score[_around(y, 0.6 * rows), _around(x, 0.6 * columns)] = -np.inf
        _, best, _, (x, y) = cv2.minMaxLoc(score)
        return Match(
            best, Box(tile.x + x * across - width / 2, tile.y + y * down - height / 2, width, height)
        )

    def _scores(self, camera: int, tile: np.ndarray) -> np.ndarray:
        """For each place of the template: its correlation, plus how well the target's colours fill it."""
        score = _correlation(grey(tile), self._templates[camera])
        own, common = self._histograms[camera], histogram(tile, GREY_BITS, 0, 0, *size_of(tile))
        if own.shape != common.shape:  # a night mode
            return score
        # As in Staple, each pixel's chance of being the target's, which no change of pose alters.
        chance = back_projection(tile, GREY_BITS, own / (own + 2 * common + 1e-4))
        (columns, rows), (height, width) = self._shape, score.shape
        inner, outer = (cv2.blur(chance, (int(share * columns), int(share * rows))) for share in (0.7, 2))
        left, top = columns // 2, rows // 2
        return score + (inner - outer)[top : top + height, left : left + width]


def _around(middle: float, reach: float) -> slice:
    return slice(max(int(middle - reach), 0), max(int(middle + reach + 1), 0))


def _correlation(image: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Normalised cross-correlation. OpenCV's own is slower, and lets the noise of a plain area score high."""
    values, template = image - np.array([128], np.float32), template - cv2.mean(template)[0]
    products = cv2.matchTemplate(values, template / (cv2.norm(template) + 1e-6), cv2.TM_CCORR)
    mean, square = (
        cv2.blur(each, size_of(template), anchor=(0, 0))[: len(products), : products.shape[1]]
        for each in (values, values * values)
    )
    return products / np.sqrt((square - mean * mean + 1) * template.size)

"""One target as the segmenter follows it: a window that moves with it, and a few memories."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.silhouette import Silhouette
from rgbt_tracker_ros.tracking.blend import Blend
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.segmenter import MEMORIES, SIDE, Mask, Segmenter

CONTEXT, LEAST_SPAN = 3.5, 48  # a window's side in target sizes, and in pixels
SPECK = 0.1  # of the largest piece's area, below which a piece does not widen the box
LEAST_FIT = 0.4  # the IoU with a given box from which a mask is of the object in it
CERTAIN = 20.0  # a logit that leaves no doubt
FRAMING = 0.5  # the share that is kept of the difference between the first box and its mask
WIDEST = 1.6  # times its usual size, for the window of a target that is not seen
CONVINCING = 0.6  # the quality, and the IoU with an unconfirmed candidate, from which that is the target
WORTH_REMEMBERING = 0.5  # the least quality
MEMORY_TIME = 0.25  # seconds between the older memories
SIZE_RATE = 0.3  # at which the window follows the mask's size


class Segment(NamedTuple):
    """A mask in the reference image."""

    mask: Mask
    silhouette: Silhouette
    box: Box  # around it, framed as the target's first box was
    rank: float = 1.0
    likeness: float = 1.0  # the cosine between its object pointer and the first view's
    unanimity: float = 1.0  # the least IoU with the window's other masks


def window_around(box: Box, zoom: float = 1.0) -> Box:
    span = zoom * max(CONTEXT * math.sqrt(box.width * box.height), 1.5 * max(box[2:]), LEAST_SPAN)
    return Box.around(box.centre, (span, span))


def bounds(logits: np.ndarray, window: Box) -> Box | None:
    """The box around a mask, without its specks."""
    inside = (cv2.resize(logits, (SIDE, SIDE)) > 0).view(np.uint8)
    pieces = cv2.connectedComponentsWithStats(inside)[2][1:]
    if not len(pieces):
        return None
    pieces = pieces[pieces[:, 4] >= SPECK * pieces[:, 4].max()]
    first, last = pieces[:, :2].min(0), (pieces[:, :2] + pieces[:, 2:4]).max(0)
    step = window.width / SIDE
    return Box(*(window[:2] + first * step).tolist(), *((last - first) * step).tolist())


class MaskTrack:
    """Each frame takes `look`, then `segments` of the segmenter's masks, `correct` and `remember`."""

    def __init__(self, frame: Frame, box: Box, segmenter: Segmenter) -> None:
        self.blend, self._segmenter = Blend(), segmenter
        self._image_size, self._window = frame.size, window_around(box)
        mask, found = self._prompt(frame, box)
        # A user's box is looser or tighter than the mask, partly by intent and partly by chance.
        self._framing = FRAMING * (box.centre - found.centre) / found.size, (box.size / found.size) ** FRAMING
        self._first_pointer = _unit(mask.pointer)
        (self._first,) = segmenter.memorise([mask])
        self._start_at(box, mask, self._first)

    def _start_at(self, box: Box, mask: Mask, memory: Any) -> None:
        self.motion, self._latest = Motion(box), memory
        self._older: deque[Any] = deque([memory] * (MEMORIES - 1), MEMORIES - 1)
        self._memory_age = self._unseen_time = 0.0
        self._checking = False  # whether the window is on an unconfirmed candidate
        self.segment: Segment | None = Segment(
            mask, Silhouette(mask.logits, self._window, self._image_size), box
        )

    @property
    def memories(self) -> list[Any]:
        return [self._first, self._latest, *list(self._older)[1:]]

    @property
    def worth_remembering(self) -> Mask | None:
        mask = self.segment and self.segment.mask
        return mask if mask and mask.quality * expit(mask.presence) > WORTH_REMEMBERING else None

    def restart(self, frame: Frame, box: Box) -> None:
        """The target is in this box. Of the memories, only the first view is kept."""
        mask, _ = self._prompt(frame, box)
        self._start_at(box, mask, *self._segmenter.memorise([mask]))

    def look(self, frame: Frame, candidate: Box | None, confirmed: bool) -> np.ndarray | None:
        """The patch to segment: at the prediction or, while the target is not seen, the filter's candidate.

        A candidate that is not confirmed gets every other frame.
        """
        self.motion.predict(frame)
        self._image_size = frame.size
        self._memory_age += frame.elapsed
        self._unseen_time += frame.elapsed
        candidate = None if self.segment or (self._checking and not confirmed) else candidate
        self._checking = candidate is not None and not confirmed
        self._expected = candidate or self.motion.box
        zoom = 1.0 if self.segment else min(1 + self._unseen_time, WIDEST)
        self._window = window_around(self._expected, zoom)
        return self.blend.patch(frame, self._window, self._expected)

    def segments(self, masks: Sequence[Mask]) -> list[Segment]:
        """The masks that may be the target, best first."""
        (offset, zoom), size = self._framing, self._image_size
        found = [
            (mask, box) for mask in masks if mask.presence > 0 and (box := bounds(mask.logits, self._window))
        ]
        segments = []
        for mask, tight in found:
            box = Box.around(tight.centre + offset * tight.size, zoom * tight.size).limited(size)
            fit = iou(box, self._expected).item()
            if not self._checking or min(fit, mask.quality) > CONVINCING:
                likeness = float(_unit(mask.pointer) @ self._first_pointer)
                unanimity = iou(tight, [other for _, other in found]).min().item()
                silhouette = Silhouette(mask.logits, self._window, size)
                segments.append(
                    Segment(mask, silhouette, box, 0.8 * mask.quality + 0.2 * fit, likeness, unanimity)
                )
        return sorted(segments, key=lambda segment: -segment.rank)

    def correct(self, segment: Segment | None) -> None:
        was_seen, self.segment = self.segment is not None, segment
        if segment:
            quality, size = segment.mask.quality, self._expected.size
            size = size * np.exp(SIZE_RATE * quality * np.log(segment.box.size / size).clip(-0.4, 0.4))
            self.motion.correct(Box.around(segment.box.centre, size), quality * was_seen)
            self._unseen_time = 0.0

    def remember(self, memory: Any) -> None:
        self._latest = memory
        if self._memory_age >= MEMORY_TIME:
            self._older.appendleft(memory)
            self._memory_age = 0.0

    def _prompt(self, frame: Frame, box: Box) -> tuple[Mask, Box]:
        """The mask of the object that fills this box, and the mask's bounds."""
        self._image_size, self._window = frame.size, (window := window_around(box))
        patch = self.blend.patch(frame, window, box)
        assert patch is not None, "a track starts where a camera sees"
        corners = (np.array([box[:2], box[:2] + box.size]) - window[:2]) / window.size
        mask = max(
            self._segmenter.prompt(patch, corners * SIDE),
            key=lambda mask: iou(bounds(mask.logits, window) or window, box).item() + mask.quality / 2,
        )
        side = len(mask.logits)
        cells = (np.arange(side)[:, None] + 0.5) / side
        across, down = side * np.minimum(cells - corners[0], corners[1] - cells).T  # cells inside the box
        inside = CERTAIN * np.minimum(across, down[:, None]).clip(-1, 1).astype(np.float32)
        logits = np.minimum(CERTAIN / 2 * mask.logits, inside)
        if not (found := bounds(logits, window)) or iou(found, box) < LEAST_FIT:
            logits, found = inside, box  # no one object fills the box, so all of it is followed
        return mask._replace(logits=logits), found


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-9)

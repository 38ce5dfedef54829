"""What the filter and the segmenter each say of a target, as one flat record that can be fitted."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.tracking.assignment import SAME_OBJECT
from rgbt_tracker_ros.tracking.evidence import Evidence
from rgbt_tracker_ros.tracking.mask_track import Segment


class Opinions(NamedTuple):
    """A size is the logarithm of a side. What a localizer has not measured in this frame is 0."""

    # the filter's track, from its result and its Evidence
    confidence: float
    lost: bool
    first_score: float
    first_colour: float
    presence: float
    outline_error: float
    drift: float  # how far its size is from the first box's
    # the mask
    seen: bool
    quality: float
    likeness: float
    unanimity: float
    mask_drift: float
    jump: float  # how far its size is from its recent one
    gap: float  # log(1 + tenths of a second for which it was faint or gone since the two last agreed)
    # the two boxes
    overlap: float
    larger: float  # by how much the mask's is, as when it bleeds into a neighbour
    smaller: float
    # running means
    recent_confidence: float
    recent_first_score: float
    recent_quality: float
    usual_quality: float
    usually_seen: float
    recent_overlap: float
    youth: float  # 1 at the start, and 0 after a few seconds


FAINT = 0.1  # the quality below which a mask may be of anything
MEANS_TIME = np.array([1.0, 1.0, 1.0, 5.0, 3.0, 1.0, 2.0])  # seconds that each running mean reaches back


class History:
    """One target's running means."""

    def __init__(self, box: Box) -> None:
        self._first_size = self._mask_size = _size(box)
        self._means = np.array([1.0, 1.0, 0.9, 0.9, 1.0, 1.0, 1.0])
        self._gap = 0.0

    def add(
        self, result: Result, evidence: Evidence | None, segment: Segment | None, elapsed: float
    ) -> Opinions:
        looks = [0.0] * 4
        if evidence:
            looks = [evidence.first_score, evidence.first_colour, evidence.presence, evidence.outline_error]
        size, scores, overlap, excess = _size(result.box), [0.0] * 5, 0.0, 0.0
        if segment:
            own = _size(segment.box)
            self._mask_size += -math.expm1(-elapsed) * (own - self._mask_size)
            changes = abs(own - self._first_size), abs(own - self._mask_size)
            scores = [segment.mask.quality, segment.likeness, segment.unanimity, *changes]
            overlap, excess = iou(result.box, segment.box).item(), own - size
        agreed = overlap > SAME_OBJECT and result.state == State.TRACKING
        self._gap = 0.0 if agreed else self._gap + elapsed * (scores[0] < FAINT)
        latest = result.confidence, looks[0], scores[0], scores[0], segment is not None, overlap, 0.0
        self._means += -np.expm1(-elapsed / MEANS_TIME) * (latest - self._means)
        of_filter = result.confidence, result.state == State.LOST, *looks, abs(size - self._first_size)
        of_mask = segment is not None, *scores, math.log1p(10 * self._gap)
        of_both = overlap, max(excess, 0.0), max(-excess, 0.0)
        return Opinions._make([*of_filter, *of_mask, *of_both, *self._means.tolist()])


def _size(box: Box) -> float:
    return math.log(box.width * box.height) / 2

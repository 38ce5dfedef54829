"""Scored boxes in thumbnails: around the pixels that have changed, and around those that stand out warm."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import cv2
import numpy as np

from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.tracking.background import CHANGED, Background

MOST_BLOBS = 30  # at one threshold; the largest are kept
MOTION_LEVELS = 0.55, 0.9, 1.6  # of CHANGED. A low one joins an object's parts, and a high one parts a group
WARMTH_LEVELS = 1.2, 3.0  # of the picture's usual contrast
SURROUNDINGS = 41  # pixels a side, that a warm thing is compared with
GHOST = 0.8  # the share of the background's edges below which a blob is only where something was
VALLEY = 0.7  # of the lower peak beside it, for a blob to be cut there
FAINT = 0.25  # of CHANGED: what the background's own pixels reach
SMALL = 30.0  # pixels of a moving blob that counts half
PLAINLY_MOVING, PLAINLY_WARM = 0.25, 6.0  # the contrasts that each give a strength of 1
SAME_OBJECT = 0.6  # IoU
NESTED = 0.7  # what is left of a strength at most, within or around a better box

_COLUMN, _PAIR = np.ones((5, 1), np.uint8), np.ones((2, 2), np.uint8)


def find_blobs(backgrounds: Sequence[Background], heat: np.ndarray | None) -> list[list[float]]:
    """Rows of x, y, width, height, a strength above 1 and that of the warmth alone, best first."""
    evidence = cv2.max(backgrounds[0].evidence, backgrounds[-1].evidence)
    smooth = cv2.morphologyEx(cv2.blur(evidence, (3, 3)), cv2.MORPH_CLOSE, _COLUMN)
    boxes = _blobs(smooth, [level * CHANGED for level in MOTION_LEVELS])
    boxes = _with_parts(evidence, _without_ghosts(boxes, backgrounds, evidence))
    if heat is not None:
        heat = cv2.dilate(cv2.erode(heat, _PAIR), _PAIR, anchor=(0, 0))  # dims the text of an overlay
        excess = cv2.subtract(cv2.blur(heat, (3, 3)), cv2.blur(heat, (SURROUNDINGS, SURROUNDINGS)))
        usual = 2 * cv2.mean(excess)[0] + 2
        boxes = np.vstack([boxes, _blobs(excess, [level * usual for level in WARMTH_LEVELS])])
    warmth = np.zeros(len(boxes)) if heat is None else _warmth(heat, boxes)
    strengths = np.hypot(_movement(evidence, boxes), warmth)
    order = _best_first(strengths)
    boxes, strengths = (boxes[order] + (-1, -1, 1, 1)).clip(0, evidence.shape[::-1] * 2), strengths[order]
    _suppress(boxes, strengths)
    boxes[:, 2:] -= boxes[:, :2]
    return np.column_stack([boxes, strengths, warmth[order]])[_best_first(strengths)].tolist()


def _best_first(strengths: np.ndarray) -> np.ndarray:
    return np.argsort(-strengths)[: np.count_nonzero(strengths > 1)]


def _blobs(picture: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """The left, top, right and bottom of what is above each level."""
    found = []
    for level in levels:
        mask = cv2.threshold(picture, level, 255, cv2.THRESH_BINARY)[1]
        boxes = map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
        found += sorted(boxes, key=lambda box: box[2] * box[3])[-MOST_BLOBS:]
    return np.array([(x, y, x + w, y + h) for x, y, w, h in found if w * h > 3], np.int64).reshape(-1, 4)


def _without_ghosts(boxes: np.ndarray, backgrounds: Sequence[Background], evidence: np.ndarray) -> np.ndarray:
    """A thing that was in the background leaves a change behind. That is taken out of the backgrounds too."""
    edges = np.sum([_edges(each.picture, each.median, each.evidence, boxes) for each in backgrounds], 0)
    ghosts = edges[:, 0] < GHOST * edges[:, 1]
    for left, top, right, bottom in boxes[ghosts].tolist():
        for each in backgrounds:
            each.median[top:bottom, left:right] = each.picture[top:bottom, left:right]
        evidence[top:bottom, left:right] = 0
    return boxes[~ghosts]


@compiled
def _edges(picture: np.ndarray, median: np.ndarray, evidence: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The contrast across the rim of each box's changed pixels, in the picture and the background."""
    edges = np.zeros((len(boxes), 2))
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        for y in range(max(top - 2, 0), min(bottom, len(picture) - 2)):
            for x in range(max(left - 2, 0), min(right, picture.shape[1] - 2)):
                for v, u in ((y + 2, x), (y, x + 2)):
                    if (evidence[y, x] > CHANGED) != (evidence[v, u] > CHANGED):
                        edges[index, 0] += abs(np.float64(picture[y, x]) - picture[v, u])
                        edges[index, 1] += abs(median[y, x] - median[v, u])
    return edges


def _with_parts(evidence: np.ndarray, blobs: np.ndarray) -> np.ndarray:
    """Things side by side make one blob. It is cut at its thinnest column, and so are its parts."""
    boxes, changed = blobs.tolist(), cv2.threshold(evidence, CHANGED, 1, cv2.THRESH_BINARY)[1]
    for left, top, right, bottom in islice(boxes, 3 * MOST_BLOBS):
        if right - left > max(10, 0.55 * (bottom - top)) and (
            cut := _valley(changed, left, top, right, bottom)
        ):
            for start, end in ((left, cut), (cut, right)):
                x, y, width, height = cv2.boundingRect(changed[top:bottom, start:end])
                boxes.append([start + x, top + y, start + x + width, top + y + height])
    return np.array(boxes, np.int64).reshape(-1, 4)


@compiled
def _valley(changed: np.ndarray, left: int, top: int, right: int, bottom: int) -> int:
    """The column of a box that is emptiest against the fullest on either side, or 0 if none is a valley."""
    width = right - left
    counts, fullest_after = np.zeros(width), np.zeros(width + 1)
    for x in range(width - 1, -1, -1):
        for y in range(top, bottom):
            counts[x] += changed[y, left + x]
        fullest_after[x] = max(fullest_after[x + 1], counts[x])
    cut, depth, fullest_before = 0, VALLEY, 0.0
    for x in range(1, width - 3):
        fullest_before = max(fullest_before, counts[x - 1])
        share = ((counts[x - 1] + counts[x] + counts[x + 1]) / 3 + 2) / (
            min(fullest_before, fullest_after[x]) + 2
        )
        if x > 2 and share < depth:
            cut, depth = left + x, share
    return cut


def _movement(evidence: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """How much more each box has changed than what is around it. A whole thing beats its part."""
    change, sizes = _moments(cv2.min(evidence, 2 * CHANGED), boxes)[0] / CHANGED, _areas(boxes) / SMALL
    contrast = (change[0] - (change[1:].sum(0) / 4).clip(FAINT)).clip(0)
    return contrast / PLAINLY_MOVING * sizes**1.25 / (sizes + 1)


def _warmth(heat: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """How much warmer each box's warmest part is than its warmest side, in deviations of its sides."""
    (mean, spread), scene, sizes = _moments(heat, boxes), np.sort(heat[::6, ::6], None), _areas(boxes) / SMALL
    contrast = (mean[0] + 1.5 * spread[0] - mean[1:].max(0)).clip(0) / (spread[1:].sum(0) / 4 + 2)
    contrast[mean[0] + spread[0] < scene[len(scene) * 9 // 10]] /= 2  # such as a treetop against the sky
    return contrast / PLAINLY_WARM * sizes / (sizes + 1 / 6)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


@compiled
def _moments(picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(2, 5, boxes): the mean and the deviation in each box, and in a band beyond each of its sides."""
    moments, (height, width) = np.zeros((2, 5, len(boxes))), picture.shape
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        band = 4 + int(0.25 * ((right - left) * (bottom - top)) ** 0.5)
        regions = (
            (left, top, right, bottom),
            (left - band, top, left - 1, bottom),
            (right + 1, top, right + band, bottom),
            (left, top - band, right, top - 1),
            (left, bottom + 1, right, bottom + band),
        )
        for side in range(5):
            x, y, x_end, y_end = regions[side]
            count, total, squares = 1e-9, np.int64(0), np.int64(0)
            for row in range(max(y, 0), min(y_end, height)):
                for pixel in picture[row, max(x, 0) : max(min(x_end, width), 0)]:
                    count, total, squares = count + 1, total + np.int64(pixel), squares + np.int64(pixel) ** 2
            # What lies beyond the picture's edge may be just the same as the box.
            mean = total / count if count > 1 else moments[0, 0, index] + moments[1, 0, index]
            moments[0, side, index], moments[1, side, index] = (
                mean,
                max(squares / count - mean**2, 0.0) ** 0.5,
            )
    return moments


@compiled
def _suppress(boxes: np.ndarray, strengths: np.ndarray) -> None:
    """A box counts for less if it lies within a better one or around it, and not at all if it is the same."""
    for worse in range(len(boxes)):
        share = 1.0
        for better in range(worse):
            a, b = boxes[better], boxes[worse]
            shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
            first, second = (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
            if strengths[better] > 1 and shared > SAME_OBJECT * (first + second - shared):
                share = 0.0
            elif strengths[better] > 1 and shared > 0.7 * min(first, second):
                share = min(share, NESTED * (1 if first < second else min(3 * second / first, 1) ** 0.5))
        strengths[worse] *= share

"""The camera's own motion from frame to frame: the shift, roll and zoom of the whole picture.

A similarity is fitted robustly to Lucas-Kanade flow on a grid, which leaves out whatever moves by itself. A
shift that is too large for the flow is found first, by phase correlation of tiny thumbnails. If the grid
fails, as in a fast roll or a mostly plain picture, corners are followed instead. `ground_flow` then refines
the fit.
"""

from __future__ import annotations

from functools import cached_property
from operator import itemgetter

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.ground_flow import refined
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, Size, size_with_area
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core import fourier
from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.geometry import IDENTITY, mapped_point
from rgbt_tracker_ros.core.peaks import peaks

AREA = 128 * 96  # pixels of a thumbnail
COLUMNS, ROWS = 7, 5  # of the grid of points
TOLERANCE = 0.7  # thumbnail pixels by which a point may miss the fit
STILL, RESTS = 0.08, 7  # the most that a still picture moves in such pixels, and the frames then skipped
MIN_INLIERS, MOST_INLIERS = 10, 18  # to believe a fit, and to look for no better one
MIN_AGREEMENT = 0.3  # of the phases; two unrelated pictures reach about 0.15

_SIDE = 48  # pixels of the tiny thumbnail
_BAND = 16  # higher frequencies of so small a thumbnail are mostly aliasing
_REACH = 18  # the largest shift, in its pixels
_TAPER = fourier.taper(_SIDE)
_PIXELS = fourier.basis(np.arange(_SIDE), np.arange(_SIDE), _SIDE, _BAND)
_SHIFTS = fourier.basis(np.arange(-_REACH, _REACH + 1), np.arange(-_REACH, _REACH + 1), _SIDE, _BAND)
_PRECISION = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.1


class _Picture:
    def __init__(self, view: View, image_size: Size) -> None:
        self.size = width, height = size_with_area(image_size, AREA)
        self.across, self.down = image_size[0] / width, image_size[1] / height  # reference pixels in its own
        self.grey = view.thumbnail(image_size, self.size)
        self.detail = _detail(cv2.blur(self.grey, (3, 3)), cv2.blur(self.grey, (11, 11)))

    @cached_property
    def spectrum(self) -> np.ndarray:
        tiny = cv2.resize(self.grey, (_SIDE, _SIDE))[None].astype(np.float32)
        return fourier.forward(fourier.tapered(tiny, _TAPER), _PIXELS)


class EgoMotion:
    """One camera serves for as long as it can. The other is looked at only when that one fails."""

    def __init__(self) -> None:
        self._pictures: dict[int, _Picture] = {}
        self._order = VISIBLE, THERMAL
        self._last = IDENTITY  # the last frame's motion, which is likely to go on
        self._still_difference = 0.0  # up to which a picture is taken to stand still
        self._rests = 0  # such frames that may yet be skipped

    def follow(self, frame: Frame) -> np.ndarray:
        """The map from the previous frame's reference pixels; none where the pictures do not agree on one."""
        lead = frame.views[self._order[0]]
        if self._rests and lead and lead.difference <= self._still_difference:
            self._rests -= 1  # any creep is measured afterwards, against the picture that is kept
            return IDENTITY
        self._rests = 0
        before, self._pictures, rough = self._pictures, {}, IDENTITY
        last, self._last = self._last, IDENTITY
        for camera in self._order:
            # A slow camera's pictures are several frames apart, so only consecutive new ones are compared.
            view = frame.views[camera]
            if not view or view.repeated or (camera == THERMAL and frame.visible and frame.mapping_in_doubt):
                continue
            now = self._pictures[camera] = _Picture(view, frame.size)
            if camera not in before:
                continue
            motion, inliers = _similarity(before[camera], now, *_grid(*now.size, 0j))
            if inliers < MOST_INLIERS and (shift := _shift(before[camera], now)):
                if max(abs(shift.real), abs(shift.imag)) > 2:
                    shifted = _similarity(before[camera], now, *_grid(*now.size, shift))
                    motion, inliers = max((motion, inliers), shifted, key=itemgetter(1))
                rough = np.array([[1, 0, shift.real * now.across], [0, 1, shift.imag * now.down], [0, 0, 1]])
            if inliers < MIN_INLIERS:
                motion, inliers = _on_corners(before[camera], now, last)
            if inliers >= MIN_INLIERS:
                self._order = camera, 1 - camera
                motion = self._last = refined(before[camera].detail, now.detail, motion, *frame.size)
                steps = (mapped_point(corner, motion) - corner for corner in (0j, complex(*frame.size)))
                if all(max(abs(step.real), abs(step.imag)) < STILL * now.across for step in steps):
                    self._still_difference, self._rests = 1.15 * view.difference, RESTS
                return motion
        return rough


@compiled
def _detail(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The difference of two blurs, at a contrast that no change of exposure alters."""
    detail = np.empty_like(fine)
    first, second, out, squares = fine.ravel(), coarse.ravel(), detail.ravel(), np.int64(0)
    for i in range(len(out)):
        squares += (np.int32(first[i]) - np.int32(second[i])) ** 2
    gain = np.float32(32 / (np.sqrt(squares / len(out)) + 2))
    for i in range(len(out)):
        value = gain * (np.float32(first[i]) - np.float32(second[i])) + np.float32(128.5)
        out[i] = np.int32(min(max(value, np.float32(0)), np.float32(255)))
    return detail


def _shift(earlier: _Picture, now: _Picture) -> complex:
    """In thumbnail pixels, by phase correlation; 0 for unrelated pictures."""
    cross = fourier.correlate(now.spectrum, earlier.spectrum)
    phases = cross / (np.hypot(*cross[0]) + np.float32(1e-3))
    x, y, agreement = peaks(fourier.inverse(phases, _SHIFTS)[0], 1, 0.0, 0.0)[0].tolist()
    if agreement < MIN_AGREEMENT * (2 * _BAND / _SIDE) ** 2:
        return 0j
    return complex((x - _REACH) * now.size[0], (y - _REACH) * now.size[1]) / _SIDE


def _on_corners(earlier: _Picture, now: _Picture, guess: np.ndarray) -> tuple[np.ndarray, int]:
    corners = cv2.goodFeaturesToTrack(earlier.detail, COLUMNS * ROWS, 0.02, 6)
    if corners is None:
        return IDENTITY, 0
    corners, shrink = corners.reshape(-1, 1, 2), np.array([now.across, now.down])
    guesses = cv2.transform(corners * shrink, guess[:2]) / shrink
    return _similarity(earlier, now, corners[:, 0], guesses.reshape(-1, 2).astype(np.float32))


def _similarity(
    earlier: _Picture, now: _Picture, points: np.ndarray, guesses: np.ndarray
) -> tuple[np.ndarray, int]:
    """The map in reference pixels, from the flow of these points, and how many of them agree with it."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        earlier.detail,
        now.detail,
        points,
        guesses,
        winSize=(8, 8),
        maxLevel=2,
        criteria=_PRECISION,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=2e-3,
    )
    factor, offset, inliers = _fit(points, moved, found.ravel(), now.across, now.down)
    if not 0.7 < abs(factor) < 1.4:
        return IDENTITY, 0
    cos, sin = factor.real, factor.imag
    return np.array([[cos, -sin, offset.real], [sin, cos, offset.imag], [0, 0, 1]]), inliers


@compiled
def _grid(width: int, height: int, shift: complex) -> tuple[np.ndarray, np.ndarray]:
    """Points all over the part that two pictures share, in the earlier one and in the shifted one."""
    points = np.empty((2, COLUMNS * ROWS, 2), np.float32)
    for i in range(COLUMNS * ROWS):
        x = (i // ROWS + 0.5) / COLUMNS * (width - abs(shift.real)) + max(-shift.real, 0)
        y = (i % ROWS + 0.5) / ROWS * (height - abs(shift.imag)) + max(-shift.imag, 0)
        points[0, i, 0], points[0, i, 1] = x, y
        points[1, i, 0], points[1, i, 1] = x + shift.real, y + shift.imag
    return points[0], points[1]


@compiled
def _fit(
    points: np.ndarray, moved: np.ndarray, found: np.ndarray, across: float, down: float
) -> tuple[complex, complex, int]:
    """The map z -> factor * z + offset in reference pixels, and its inliers: MSAC, then least squares."""
    pairs = [
        (
            complex((points[i, 0] + 0.5) * across, (points[i, 1] + 0.5) * down),
            complex((moved[i, 0] + 0.5) * across, (moved[i, 1] + 0.5) * down),
        )
        for i in range(len(found))
        if found[i]
    ]
    limit = (TOLERANCE * across) ** 2
    best_factor, best_offset, least_cost = 0j, 0j, limit * len(pairs)
    for i in range(len(pairs)):
        for j in range(i + 2, len(pairs), 4):
            factor = (pairs[j][1] - pairs[i][1]) / (pairs[j][0] - pairs[i][0])
            offset, cost = pairs[i][1] - factor * pairs[i][0], 0.0
            for old, new in pairs:
                cost += min(_squared(factor * old + offset - new), limit)
            if cost < least_cost:
                best_factor, best_offset, least_cost = factor, offset, cost
    count, olds, news, products, squares = 0, 0j, 0j, 0j, 0.0
    for old, new in pairs:
        if _squared(best_factor * old + best_offset - new) < limit:
            count, olds, news = count + 1, olds + old, news + new
            products, squares = products + new * old.conjugate(), squares + _squared(old)
    if count < MIN_INLIERS:
        return 0j, 0j, 0
    factor = (count * products - news * olds.conjugate()) / (count * squares - _squared(olds))
    return factor, (news - factor * olds) / count, count


@compiled
def _squared(number: complex) -> float:
    return number.real**2 + number.imag**2

"""The camera's own motion from frame to frame: the shift, roll and zoom of the whole picture.

RANSAC fits a similarity to Lucas-Kanade flow on a grid, which leaves out whatever moves by itself. A shift
that is too large for the flow is found first, by phase correlation of tiny thumbnails. If the grid fails,
as in a fast roll or a mostly plain picture, corners are followed instead. `ground_flow` then refines the fit.
"""

from __future__ import annotations

from functools import cached_property
from operator import itemgetter

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.ground_flow import refined
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core import fourier
from rgbt_tracker_ros.core.geometry import IDENTITY
from rgbt_tracker_ros.core.peaks import peaks

AREA = 128 * 96  # pixels of a thumbnail
GRID = 7, 5  # points across and down
TOLERANCE = 0.7  # thumbnail pixels by which a point may miss the fit
STILL, RESTS = 0.08, 3  # the most that a still picture moves in such pixels, and the frames then skipped
MIN_INLIERS, MOST_INLIERS = 10, 18  # to believe a fit, and to look for no better one
MIN_AGREEMENT = 0.3  # of the phases; two unrelated pictures reach about 0.15

_SIDE = 48  # pixels of the tiny thumbnail
_BAND = 16  # higher frequencies of so small a thumbnail are mostly aliasing
_REACH = 18  # the largest shift, in its pixels
_TAPER = fourier.taper(_SIDE)
_PIXELS = fourier.basis(np.arange(_SIDE), np.arange(_SIDE), _SIDE, _BAND)
_SHIFTS = fourier.basis(np.arange(-_REACH, _REACH + 1), np.arange(-_REACH, _REACH + 1), _SIDE, _BAND)
_POINTS = ((np.indices(GRID).reshape(2, -1).T + 0.5) / GRID).astype(np.float32, order="C")
_NO_SHIFT = np.zeros(2, np.float32)
_PRECISION = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.1


class _Picture:
    def __init__(self, view: View, image_size: tuple[int, int]) -> None:
        shrink = (image_size[0] * image_size[1] / AREA) ** 0.5
        width, height = (max(round(side / shrink), 16) for side in image_size)
        self.size = np.array([width, height], np.float32)
        self.shrink = image_size / self.size  # reference pixels in one of its own
        self.grey = view.thumbnail(image_size, (width, height))
        # The flow follows the detail, at a contrast that no change of exposure alters.
        detail = cv2.subtract(cv2.blur(self.grey, (3, 3)), cv2.blur(self.grey, (11, 11)), dtype=cv2.CV_16S)
        gain = 32 / (cv2.meanStdDev(detail)[1].item() + 2)
        self.detail = cv2.addWeighted(detail, gain, detail, 0, 128, dtype=cv2.CV_8U)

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
        self._calm, self._rests = (
            0.0,
            0,
        )  # a still picture's usual change, and the frames that may yet be skipped

    def follow(self, frame: Frame) -> np.ndarray:
        """The map from the previous frame's reference pixels; none where the pictures do not agree on one."""
        lead = frame.views[self._order[0]]
        if self._rests and lead and lead.unrest <= self._calm:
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
            motion, inliers = _on_grid(before[camera], now, _NO_SHIFT)
            if inliers < MOST_INLIERS and (shift := _shift(before[camera], now)).any():
                if abs(shift).max() > 2:
                    motion, inliers = max(
                        (motion, inliers), _on_grid(before[camera], now, shift), key=itemgetter(1)
                    )
                rough = np.column_stack([IDENTITY[:, :2], np.append(shift * now.shrink, 1)])
            if inliers < MIN_INLIERS:
                motion, inliers = _on_corners(before[camera], now, last)
            if inliers >= MIN_INLIERS:
                self._order = camera, 1 - camera
                motion = self._last = refined(before[camera].detail, now.detail, motion, *frame.size)
                corners = np.array([[0, frame.size[0]], [0, frame.size[1]], [1, 1]])
                if abs((motion - IDENTITY) @ corners).max() < STILL * now.shrink[0]:
                    self._calm, self._rests = 1.15 * view.unrest, RESTS
                return motion
        return rough


def _shift(earlier: _Picture, now: _Picture) -> np.ndarray:
    cross = fourier.correlate(now.spectrum, earlier.spectrum)
    phases = cross / (np.hypot(*cross[0]) + np.float32(1e-3))
    x, y, agreement = peaks(fourier.inverse(phases, _SHIFTS)[0], 1, 0.0, 0.0)[0].tolist()
    if agreement < MIN_AGREEMENT * (2 * _BAND / _SIDE) ** 2:
        return _NO_SHIFT
    return np.array([(x - _REACH) * now.size[0] / _SIDE, (y - _REACH) * now.size[1] / _SIDE], np.float32)


def _on_grid(earlier: _Picture, now: _Picture, shift: np.ndarray) -> tuple[np.ndarray, int]:
    points = _POINTS * (now.size - abs(shift)) + np.maximum(-shift, 0)  # in the shared part
    return _similarity(earlier, now, points, points + shift)


def _on_corners(earlier: _Picture, now: _Picture, guess: np.ndarray) -> tuple[np.ndarray, int]:
    corners = cv2.goodFeaturesToTrack(earlier.detail, len(_POINTS), 0.02, 6)
    if corners is None:
        return IDENTITY, 0
    expected = cv2.transform(corners * now.shrink, guess[:2]) / now.shrink
    return _similarity(earlier, now, corners[:, 0], expected[:, 0].astype(np.float32))


def _similarity(
    earlier: _Picture, now: _Picture, points: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, int]:
    """The map in reference pixels, from the flow of these points, and how many of them agree with it."""
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        earlier.detail,
        now.detail,
        points,
        expected,
        winSize=(8, 8),
        maxLevel=2,
        criteria=_PRECISION,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=2e-3,
    )
    found = status.ravel() > 0
    if np.count_nonzero(found) < MIN_INLIERS:
        return IDENTITY, 0
    first, second = ((each[found] + 0.5) * now.shrink for each in (points, moved))
    fit, inliers = cv2.estimateAffinePartial2D(
        first, second, ransacReprojThreshold=TOLERANCE * now.shrink[0], maxIters=60, refineIters=1
    )
    if fit is None or not 0.7 < np.hypot(*fit[0, :2]) < 1.4:
        return IDENTITY, 0
    return np.vstack([fit, IDENTITY[2]]), int(np.count_nonzero(inliers))

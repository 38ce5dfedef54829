"""What moves against the ground in one camera's thumbnails: background subtraction for a moving camera.

The background is an approximate running median, with each pixel's usual deviation from it. As in Yi et al.
(2013), it is carried along by a homography, and a pixel that has just come into view learns fastest.
"""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.geometry import IDENTITY, Box

CHANGED = 64  # the evidence from which a pixel is not the background's
MEMORY = 4.0  # seconds, for a camera that stands still
TRAVEL = 20.0  # pixels of camera motion that age the background as much, since parallax spoils it
LEAST_CHANGE, DEVIATIONS = 6.0, 2.5  # a change exceeds so many grey levels, plus so many usual deviations
STILL_SLACK, MOVING_SLACK = 0.12, 0.35  # of the contrast in 3x3 pixels, which misalignment may explain
STILL = 0.2  # pixels; a smaller shift is left to add up, as every warp blurs
MOST_CHANGED = 0.4  # of the picture; more means a cut, or that the alignment has failed
MOST_LOOKS = 200  # that speak for a pixel's median
GRID = 7, 6  # points across and down, whose flow gives the homography
MIN_INLIERS = 10

_POINTS = ((np.indices(GRID).reshape(2, -1).T + 0.5) / GRID).astype(np.float32)[None]
_PRECISION = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03
_BORDERS = cv2.BORDER_REPLICATE, cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT
_SQUARE = np.ones((3, 3), np.uint8)


class Background:
    def __init__(self, picture: np.ndarray) -> None:
        self.evidence = np.zeros_like(picture)  # of change, in the last picture
        self.picture = picture
        # The median, the deviation, and the number of looks that support the median.
        self._model = np.zeros((3, *picture.shape), np.float32)
        self._model[0], self._model[2] = picture, 1
        self.median = self._model[0]
        self._moving = 0.0  # 0 to 1: whether the camera has moved lately

    def subtract(self, picture: np.ndarray, covered: Box, motion: np.ndarray, elapsed: float) -> None:
        """Take the next picture, of which the camera has `covered` a part or all.

        `motion` is a first guess of the map into it from the last one.
        """
        size = picture.shape[::-1]
        corners = np.array([covered[:2], np.add(covered[:2], covered[2:])], np.float32).clip(0, size)
        points = (corners[0] + _POINTS * (corners[1] - corners[0])).astype(np.float32)
        motion = _aligned(cv2.convertScaleAbs(self.median), picture, points, motion)
        travel = cv2.norm(cv2.perspectiveTransform(points, motion), points, cv2.NORM_L1) / points.shape[1]
        if travel > STILL:
            for plane, border in zip(self._model, _BORDERS, strict=True):
                plane[:] = cv2.warpPerspective(plane, motion, size, borderMode=border)
        self._moving = max(min(travel, 1.0), self._moving - elapsed)
        slack = STILL_SLACK + self._moving * (MOVING_SLACK - STILL_SLACK)
        contrast = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _SQUARE)
        rate = min(elapsed / MEMORY + travel / TRAVEL, 0.5)
        changes = _compare(picture.ravel(), contrast.ravel(), self._model.reshape(3, -1), slack, rate)
        self.picture, self.evidence = (
            picture,
            cv2.convertScaleAbs(changes.reshape(picture.shape), None, CHANGED),
        )
        changed = np.count_nonzero(self.evidence > CHANGED)
        (left, top), (right, bottom) = corners.round().astype(int).tolist()
        self.evidence[:top] = self.evidence[bottom:] = self.evidence[:, :left] = self.evidence[:, right:] = 0
        if changed > MOST_CHANGED * picture.size:
            self.evidence[:], self._model[2] = 0, 0


def _aligned(earlier: np.ndarray, picture: np.ndarray, points: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The map between two pictures by Lucas-Kanade flow; the guess, where they have too little in common."""
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        earlier,
        picture,
        points,
        cv2.perspectiveTransform(points, guess),
        winSize=(16, 16),
        maxLevel=1,
        criteria=_PRECISION,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-4,
    )
    found = status.ravel() > 0
    if np.count_nonzero(found) < MIN_INLIERS:
        return guess
    if cv2.norm(moved[0, found], points[0, found], cv2.NORM_L1) < STILL / 2 * np.count_nonzero(found):
        return IDENTITY
    fit, inliers = _homography(points[0, found], moved[0, found])
    return fit if inliers >= MIN_INLIERS else guess


def _homography(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, int]:
    """By reweighted least squares, and its inliers. OpenCV's RANSAC would take longer than all the rest."""
    pairs, wanted = np.zeros((len(first), 2, 8)), (second - first).ravel()
    pairs[:, 0, :2] = pairs[:, 1, 3:5] = first
    pairs[:, 0, 2] = pairs[:, 1, 5] = 1
    pairs[..., 6:] = -second[..., None] * first[:, None]
    equations, weights = pairs.reshape(-1, 8), np.ones(len(wanted))
    for tolerance in (3.0, 1.0, 0.5, 0.3, 0.3):
        weighted = equations.T * weights
        fit = cv2.solve(weighted @ equations, weighted @ wanted[:, None])[1].ravel()
        misses = (equations @ fit - wanted) ** 2
        weights = ((1 + (misses[::2] + misses[1::2]) / tolerance**2) ** -2).repeat(2)
    return np.append(fit, 0).reshape(3, 3) + IDENTITY, int(np.count_nonzero(weights > 0.05)) // 2


@compiled
def _compare(
    picture: np.ndarray, contrast: np.ndarray, model: np.ndarray, slack: float, rate: float
) -> np.ndarray:
    """Teach the model, and return each pixel's change in units of what is allowed. Short loops vectorise."""
    median, deviation, looks = model[0], model[1], model[2]
    gain, offset, noise = _exposure(picture, median, looks)
    one, least = np.float32(1), np.float32(LEAST_CHANGE + noise)
    changes, allowed = np.empty_like(median), np.empty_like(median)
    for i in range(len(picture)):
        value = np.float32(picture[i])
        median[i] = gain * median[i] + offset if looks[i] > np.float32(0.99) else value
        changes[i] = value - median[i]
    for i in range(len(picture)):
        allowed[i] = (
            least + np.float32(DEVIATIONS) * deviation[i] + np.float32(slack) * np.float32(contrast[i])
        )
        deviation[i] += np.float32(rate) * (min(abs(changes[i]), least) - deviation[i])
    for i in range(len(picture)):
        change, limit = changes[i], allowed[i]
        # A pixel that has been something else for as long as it was the background's starts again.
        support = min(looks[i] + (-one if abs(change) > limit else one), np.float32(MOST_LOOKS))
        looks[i] = max(support, one) if looks[i] > np.float32(0.99) else one
        step = max(one / looks[i], np.float32(rate)) * min(max(change, -limit), limit)
        median[i] += step if support > np.float32(0.5) else change
        changes[i] = change / limit
    return changes


@compiled
def _exposure(
    picture: np.ndarray, median: np.ndarray, looks: np.ndarray
) -> tuple[np.float32, np.float32, float]:
    """The gain and offset from the background to the picture, fitted without the outliers, and the noise."""
    gain, offset, noise = 1.0, 0.0, 100.0
    for _ in range(4):
        count, x, y, xx, yy, misfit = 1e-6, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(0, len(picture), 37):
            before, now = np.float64(median[i]), np.float64(picture[i])
            error = abs(now - gain * before - offset)
            if looks[i] > 0.99 and error < 3 * noise + 1:
                count, misfit = count + 1, misfit + error
                x, y, xx, yy = x + before, y + now, xx + before**2, yy + now**2
        gain = np.sqrt((yy - y * y / count + count) / (xx - x * x / count + count))
        offset, noise = (y - gain * x) / count, misfit / count
    return np.float32(gain), np.float32(offset), noise

"""The box of the object at a point of one frame."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.cameras.images import VISIBLE
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.cameras.viewpoint import Viewpoint
from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.core.convolution import convolve
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.tracking.click_network import ARRAYS, MIRRORED, guess, inputs_of, pyramid_of, rings_of

SHIPPED = Path(__file__).with_name("click.npz")
LONGEST_SIDE = 1280  # pixels; a larger image is shrunk, so that the rings span most of it
LIKE_HINT = 0.2  # IoU
RIM = 12.0  # pixels: about the least side of a box
LEAST_CHANCE = 0.3  # that there is an object at the point


@cache
def load_weights(path: Path) -> dict[str, np.ndarray]:
    return load_arrays(path, ARRAYS)


def box_at(
    frame: Frame, x: float, y: float, rough: Box | None = None, least_chance: float = LEAST_CHANCE
) -> Box | None:
    """In reference pixels; None if nothing there, and like the `rough` box, stands apart from the rest."""
    shrink, point = max(max(frame.size) / LONGEST_SIDE, 1), np.array([x, y])
    size = math.ceil(frame.size[0] / shrink), math.ceil(frame.size[1] / shrink)
    whole, views = Box(0, 0, size[0] * shrink, size[1] * shrink), frame.seeing(Box.around(point, (1, 1)))
    if not views:
        return None
    rings = [rings_of(pyramid_of(view.sample(whole, size)), point / shrink) for view in views.values()]
    hint = np.divide(rough.moved(-point), shrink) if rough else None
    reach, chance = likeliest(load_weights(SHIPPED), np.array(rings), hint)
    if chance < least_chance:
        return None
    corner, end = (point - reach[:2] * shrink).clip(0), np.minimum(point + reach[2:] * shrink, frame.size)
    sides = end - corner
    # Most of a tiny thing is its blurred rim, which a track needs as well.
    return Box.around((corner + end) / 2, np.hypot(sides, RIM * min(2 * RIM / sides.max(), 1)))


def around(frame: Frame, x: float, y: float) -> Frame:
    """The frame with its thermal contrast stretched for whatever is at this point."""
    return Viewpoint(VISIBLE, VISIBLE).see(
        frame.at_rest(), Box.around((x, y), [min(frame.size) / 4] * 2), False
    )


def likeliest(
    weights: Mapping[str, np.ndarray], rings: np.ndarray, hint: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """From every camera's rings: the reach with the best expected IoU, and the chance of an object."""
    odds, reaches, _ = guess(weights, inputs_of(np.vstack([rings, rings[:, :, MIRRORED]])), np, convolve)
    reaches[len(rings) :] = reaches[len(rings) :, :, [2, 1, 0, 3]]
    chances = np.exp(odds - np.logaddexp.reduce(odds, 1, keepdims=True, initial=0.0))
    reaches = reaches.reshape(-1, 4)
    boxes = np.hstack([-np.exp(reaches[:, :2]), np.exp(reaches[:, :2]) + np.exp(reaches[:, 2:])])
    if hint is not None:
        chances *= iou(boxes, hint).reshape(chances.shape) > LIKE_HINT
    votes = iou(boxes[:, None], boxes) * chances.ravel()
    best = votes[votes.sum(1).argmax()] ** 2 + 1e-20
    return np.exp(best @ reaches / best.sum()), float(chances.sum(1).reshape(2, -1).mean(0).max())

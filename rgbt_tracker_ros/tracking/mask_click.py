"""The box of the object at a point, with the point as the segmenter's prompt."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.tracking import click
from rgbt_tracker_ros.tracking.blend import Blend
from rgbt_tracker_ros.tracking.mask_track import LEAST_FIT, bounds, window_around
from rgbt_tracker_ros.tracking.segmenter import SIDE, Segmenter


def box_at(segmenter: Segmenter, frame: Frame, x: float, y: float) -> Box | None:
    """The segmenter cannot tell a coat from its wearer, nor refuse a click, so a guess decides those."""
    if (guess := click.box_at(frame, x, y)) is None:
        return None
    window = window_around(guess)
    if (patch := Blend().patch(frame, window, guess)) is None:
        return guess
    masks = segmenter.prompt(patch, (np.array([[x, y]]) - window[:2]) * SIDE / window.size)
    found = [(mask.quality, box) for mask in masks if (box := bounds(mask.logits, window))]
    ranked = [
        (quality + 2 * fit, box) for quality, box in found if (fit := iou(box, guess).item()) > LEAST_FIT
    ]
    return Box(*np.mean([guess, max(ranked)[1]], 0).tolist()) if ranked else guess

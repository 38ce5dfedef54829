"""Weighs the filter's opinion of a target against the segmenter's, with two logistic regressions.

The *preference* is the log odds that the mask's box is the better one. The *confidence* is the probability
that the box which follows from it is on the target.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.tracking.assignment import SAME_OBJECT
from rgbt_tracker_ros.tracking.opinions import Opinions
from rgbt_tracker_ros.tracking.verifier import Model, scaled

INPUTS = len(Opinions._fields)
BACKING = [("confidence", "quality"), ("recent_confidence", "recent_quality")]  # the filter's and the mask's
SHAPES = {
    "low": (INPUTS,),
    "high": (INPUTS,),
    "preference": (INPUTS + 1,),
    "confidence": (len(BACKING) + INPUTS + 1,),
}
AGREE = 0.3  # the IoU above which the two boxes are of one object, and are mixed
CLAIM = 0.6  # the confidence from which a result is TRACKING
MOST_JUMP = math.log(2)  # twice the size, or half


class Ruling(NamedTuple):
    preference: float
    share: float  # of the mask's box in the result
    confidence: float


class Arbiter:
    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def load(cls, path: str = "") -> Arbiter:
        """From this file, or with no path the package's own."""
        return cls(load_arrays(Path(path or Path(__file__).with_name("arbiter.npz")), SHAPES))

    def judge(self, opinions: Opinions, filter_tracks: bool) -> Ruling:
        """A mask that has faded or has jumped in size may be of a neighbour, until the two agree again."""
        preference, share, confidence = (each.item() for each in self.judge_all(np.array([opinions], float)))
        unbroken = not opinions.gap and opinions.jump < MOST_JUMP
        vouched = unbroken if share >= 0.5 else filter_tracks
        if not (vouched or (opinions.overlap > SAME_OBJECT and (unbroken or filter_tracks))):
            confidence = min(confidence, opinions.confidence, CLAIM / 2)
        return Ruling(preference, share, confidence)

    def judge_all(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A Ruling's fields for each row of opinions."""
        preference = self.inputs(rows) @ self.model["preference"]
        shares = np.where(column(rows, "overlap") > AGREE, expit(preference), preference > 0)
        shares *= column(rows, "seen")
        return preference, shares, expit(self.backed_inputs(rows, shares) @ self.model["confidence"])

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return scaled(self.model["low"], self.model["high"], rows)

    def backed_inputs(self, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """How sure each localizer is, in proportion to its share, and then the scaled opinions."""
        backing = [(1 - shares) * column(rows, own) + shares * column(rows, other) for own, other in BACKING]
        return np.column_stack([2 * np.transpose(backing) - 1, self.inputs(rows)])


def mixed(boxes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One box from each pair of the filter's and the mask's."""
    return boxes[..., 0, :] + shares[..., None] * (boxes[..., 1, :] - boxes[..., 0, :])


def column(rows: np.ndarray, name: str) -> np.ndarray:
    return rows[:, Opinions._fields.index(name)]

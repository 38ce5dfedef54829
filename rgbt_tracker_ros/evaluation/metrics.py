"""Precision, success and F-score, by each benchmark's own rules. docs/evaluation.md sets them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.recordings.labels import Labels

NORMALISED_ERRORS = np.linspace(0, 0.5, 51)


@dataclass(frozen=True)
class Rules:
    """The defaults are the common one-pass rules, which RGBT234 uses."""

    title: str
    radius: float = 20  # px: the centre error at which precision is quoted
    errors: np.ndarray = field(default_factory=lambda: np.linspace(0, 50, 51))
    overlaps: np.ndarray = field(default_factory=lambda: np.linspace(0, 1, 21))
    cameras: int = 2  # a box is scored against the better of this many cameras' labels
    whole_pixels: bool = True  # results are rounded first
    trusts_first_row: bool = True  # otherwise the label stands in for it
    gtot: bool = False  # errors must be below the threshold, frames are pooled, and success is a trapezoid
    lasher: bool = False  # its toolkit's handling of empty results and labels
    origin: int = 0  # the labels' coordinate for the image's left and top edges
    skips_absent: bool = False  # frames without the target are scored for honesty, not for accuracy


BENCHMARKS = {
    "gtot": Rules("GTOT", 5, np.linspace(0, 25, 51), np.linspace(0, 1, 51), gtot=True),
    "rgbt210": Rules("RGBT210", cameras=1, trusts_first_row=False),
    "rgbt234": Rules("RGBT234"),
    "lasher": Rules("LasHeR", cameras=1, trusts_first_row=False, lasher=True),
    "vtuav": Rules("VTUAV"),
    "otb": Rules("OTB", cameras=1, whole_pixels=False, trusts_first_row=False, origin=1),
    "own": Rules("one-pass", whole_pixels=False, skips_absent=True),
}


@dataclass(frozen=True)
class Score:
    """Of one sequence, or of several averaged. Curves are shares of frames, at the rules' thresholds."""

    rules: Rules
    frames: float
    precision_curve: np.ndarray
    success_curve: np.ndarray
    normalised_curve: np.ndarray
    f_score: float
    absent_frames: int = 0
    false_tracking_frames: int = 0  # absent frames that say TRACKING

    @property
    def precision(self) -> float:
        return float(np.interp(self.rules.radius, self.rules.errors, self.precision_curve))

    @property
    def normalised_precision(self) -> float:
        return float(self.normalised_curve[20])  # at 0.2

    @property
    def success(self) -> float:
        curve = self.success_curve
        return float(((curve[1:] + curve[:-1]) / 2 if self.rules.gtot else curve).mean())


def compare(boxes: np.ndarray, labels: Labels, rules: Rules) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each label's IoU, centre error and normalised centre error, given a box for each label."""
    truth = labels.boxes[:, : rules.cameras]
    boxes = boxes.round() if rules.whole_pixels else boxes.copy()
    if not rules.trusts_first_row:
        boxes[0] = truth[0, 0]
    if rules.lasher:
        usable = (boxes[:, 2:] > 0).all(1) & np.isfinite(boxes).all(1)
        boxes = boxes[np.maximum.accumulate(np.arange(len(boxes)) * usable)]
    boxes = boxes[:, None]
    offsets = boxes[..., :2] + boxes[..., 2:] / 2 - truth[..., :2] - truth[..., 2:] / 2
    overlap = np.nan_to_num(iou(boxes, truth)).max(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        error, normalised = (
            np.nan_to_num(np.linalg.norm(offset, axis=2), nan=np.inf).min(1)
            for offset in (offsets, offsets / truth[..., 2:])
        )
    if rules.lasher:
        unlabelled = ~(truth[:, 0] > 0).all(1)
        overlap[unlabelled] = error[unlabelled] = normalised[unlabelled] = -1
    return overlap, error, normalised


def score(trace: np.ndarray, labels: Labels, rules: Rules) -> Score:
    """Score a trace that has one row for each label."""
    overlap, error, normalised = compare(trace["box"], labels, rules)
    present = labels.present
    # ALOV: a wrong box is both a false positive and a false negative. LOST offers no box.
    offered = trace["state"] != State.LOST
    f_score = 2 * (offered & present & (overlap >= 0.5)).sum() / max(offered.sum() + present.sum(), 1)
    if rules.skips_absent:
        overlap, error, normalised = overlap[present], error[present], normalised[present]
    within = np.less if rules.gtot else np.less_equal
    return Score(
        rules,
        len(overlap),
        within(error[:, None], rules.errors).mean(0),
        (overlap[:, None] > rules.overlaps).mean(0),
        (normalised[:, None] <= NORMALISED_ERRORS).mean(0),
        float(f_score),
        int((~present).sum()),
        int((~present & (trace["state"] == State.TRACKING)).sum()),
    )


def zero_score(rules: Rules, frames: float) -> Score:
    """What a failed sequence counts as."""
    return Score(rules, frames, 0 * rules.errors, 0 * rules.overlaps, 0 * NORMALISED_ERRORS, 0.0)


def average(scores: Sequence[Score]) -> Score:
    rules = scores[0].rules
    weights = [each.frames if rules.gtot else 1 for each in scores]
    return Score(
        rules,
        sum(each.frames for each in scores),
        np.average([each.precision_curve for each in scores], 0, weights),
        np.average([each.success_curve for each in scores], 0, weights),
        np.average([each.normalised_curve for each in scores], 0, weights),
        float(np.mean([each.f_score for each in scores])),
        sum(each.absent_frames for each in scores),
        sum(each.false_tracking_frames for each in scores),
    )

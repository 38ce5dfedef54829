"""Fits the verifier: tracks labelled video, clean and spoilt, and learns which candidates were right."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize
from scipy.special import expit

from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.recordings import Images, LabelledSequence, Labels
from rgbt_tracker_ros.tracker import Tracker
from rgbt_tracker_ros.tracking.evidence import Evidence
from rgbt_tracker_ros.tracking.verifier import SHAPES, SITUATIONS, Model, inputs_of, probabilities
from rgbt_tracker_ros.training.spoiling import Spoiler

RUN_FRAMES = 220  # at most, after any frames that are skipped
OFF, ON = 0.05, 0.3  # the IoUs at which a candidate is plainly off the target, and plainly on it
SPARSE_GAP = 40  # frames between two key frames that a label is interpolated over
DECAY = 3e-3  # and 5 times that for the confidence: a long run astray is one example, not hundreds
AHEAD = 6  # frames
PRIOR_RUNS = 1.0  # the decay towards an earlier model, times the number of runs

# Which way each piece of evidence may count. Without that, a few dozen videos would be learned by heart.
FOR = """score long_term_score first_score colour first_colour vote presence first_presence inside nearness
    path_nearness following second_look prediction_error persistence usual_first_outline_error"""
AGAINST = """outline_error first_outline_error rival_score claim doubt distractor_score score_to_beat
    recent_score usual_first_score usual_presence usual_first_presence"""
MATCH_SIGNS = dict.fromkeys(FOR.split(), 1) | dict.fromkeys(AGAINST.split(), -1)
# A good past sets a high standard for the match, but makes it likelier that the track is on the target.
CONFIDENCE_SIGNS = {name: -sign if "usual" in name else sign for name, sign in MATCH_SIGNS.items()}
CONFIDENCE_SIGNS |= {"speed": 1, "maturity": -1, "abandoned": -1}


class Examples(NamedTuple):
    """The candidates of one run."""

    recording: str
    evidence: np.ndarray
    on_target: np.ndarray  # from 0 to 1
    sound: np.ndarray  # whether the track had been on the target when it was last confirmed


class Run:
    """One tracker on one target, from some labelled frame on."""

    def __init__(self, tracker: Tracker, labels: Labels, rng: np.random.Generator, plain: bool) -> None:
        self.tracker, self._labels = tracker, labels
        self._present = labels[labels.present]
        self._stride = 1 if plain else rng.choice([1, 1, 2, 3])
        self._first = self._present.keys[
            0 if plain else rng.integers(max(len(self._present.keys) * 3 // 4, 1))
        ]
        self._spoiler, self._left = None if plain else Spoiler(rng), RUN_FRAMES * (3 if plain else 1)
        self._frames, self._sound = 0, True
        self.rows: list[tuple[float, ...]] = []

    def show(self, images: Images) -> None:
        key = images.stamp if self._labels.stamped else images.number
        if not self._first - 1e-2 <= key <= self._labels.keys[-1] or not self._left:
            return
        self._frames += 1
        if (self._frames - 1) % self._stride:
            return
        self._left -= 1
        box, known = self._label(images, key)
        visible, thermal = images.visible, None if images.thermal is None else grey(images.thermal)
        seen = 1.0
        if self._spoiler:
            visible, thermal, box = self._spoiler.hold(visible, thermal, box)
            visible, thermal, seen = self._spoiler.spoil(visible, thermal, box, images.stamp)
        if self._frames == 1:
            try:
                self.tracker.init(visible, thermal, box or (), images.stamp)
            except ValueError:  # a label on the border, or a blank frame
                self._left = 0
            return
        self.tracker.update(visible, thermal, images.stamp)
        if known:
            self.note(box, seen)

    def note(self, box: Box | None, seen: float) -> None:
        """Add this frame's rows, given the target's box and the share of it that is in sight."""
        for found, evidence, verdict in next(iter(self.tracker.judgements.values())):
            on_target = float(np.interp(iou(found, box), (OFF, ON), (0, 1))) if box and seen > 0.1 else 0.0
            if not (on_target and seen < 0.4):  # a glimpse is neither right nor wrong
                self.rows.append((*evidence, on_target, self._sound))
                self._sound = on_target > 0.5 if verdict.update.confirmed else self._sound

    def _label(self, images: Images, key: float) -> tuple[Box | None, bool]:
        """The target's box, if it is in sight, and whether the labels say anything of this frame."""
        labels, keys = self._labels, self._labels.keys
        if (row := labels.row_at(images.number, images.stamp)) is not None:
            return Box(*labels.boxes[row, 0]) if labels.present[row] else None, True
        after = int(keys.searchsorted(key))
        around = slice(after - 1, after + 1)
        if not labels.present[around].all() or np.ptp(keys[around]) > SPARSE_GAP / (
            30 if labels.stamped else 1
        ):
            return None, False
        return Box(*(np.interp(key, keys[around], column) for column in labels.boxes[around, 0].T)), True


def collect(
    sequences: Sequence[LabelledSequence], create: Callable[[], Tracker], runs: int, rng: np.random.Generator
) -> Iterator[Examples]:
    """For each target, one run as it was recorded and then spoilt ones."""
    for name, rows in play(sequences, create, runs, rng, Run):
        yield Examples(name, rows[:, :-2], rows[:, -2], rows[:, -1])


def play(
    sequences: Sequence[LabelledSequence],
    create: Callable[[], Tracker],
    runs: int,
    rng: np.random.Generator,
    kind: type[Run],
) -> Iterator[tuple[str, np.ndarray]]:
    """Each run's recording and rows. Each recording is read once."""
    for path, group in groupby(sequences, lambda sequence: sequence.path):
        loaded = [sequence.load() for sequence in group]
        active = [kind(create(), labels, rng, not index) for _, labels in loaded for index in range(runs)]
        for images in loaded[0][0].frames():
            for run in active:
                run.show(images)
        yield from ((path.name, np.array(run.rows)) for run in active if run.rows)


def fit(examples: Sequence[Examples], prior: Model | None = None) -> Model:
    """The model with the least cross-entropy. A few runs move a `prior` less than many do."""
    evidence, truth, sound = (np.concatenate([each[part] for each in examples]) for part in (1, 2, 3))
    staying = np.concatenate([_staying(each) for each in examples])
    # A long run counts for more than a short one, and a crowd than one target, but not in proportion.
    runs = Counter(each.recording for each in examples)
    shares = np.concatenate(
        [np.full(len(e.sound), (len(e.sound) * runs[e.recording]) ** -0.5) for e in examples]
    )
    low, high = np.percentile(evidence, (0.5, 99.5), axis=0)
    if prior:  # its weights hold only for its own ranges
        weighed = prior["weights"][:, :-1].any((0, 2))
        low, high = np.where(weighed, prior["low"], low), np.where(weighed, prior["high"], high)
    model = {"low": low, "high": np.maximum(high, low + 1e-3)}
    model["weights"] = prior["weights"].astype(float) if prior else np.zeros(SHAPES["weights"])
    situations, inputs = inputs_of(model, evidence)
    inputs[:, :-1] *= high > low  # what never varied can teach nothing
    decay = max(DECAY, PRIOR_RUNS / len(examples)) if prior else DECAY
    for situation in range(SITUATIONS):
        outputs = (MATCH_SIGNS, sound > 0, truth if situation else staying), (CONFIDENCE_SIGNS, True, truth)
        for output, (signs, rows, wanted) in enumerate(outputs):
            if (rows := rows & (situations == situation)).any():
                weights, own_decay = model["weights"][situation, :, output], decay * (1 + 4 * output)
                ways = [signs.get(name, 0) for name in Evidence._fields]
                weights[:] = logistic(inputs[rows], wanted[rows], shares[rows], weights, own_decay, ways)
    return model


def cross_entropy(model: Model, examples: Sequence[Examples]) -> float:
    """Of the confidence, as a mean over the runs; lower is better."""
    losses = []
    for each in examples:
        confidence = probabilities(model, each.evidence)[:, 1].clip(1e-4, 1 - 1e-4)
        losses.append(
            -np.mean(each.on_target * np.log(confidence) + (1 - each.on_target) * np.log1p(-confidence))
        )
    return float(np.mean(losses))


def _staying(run: Examples) -> np.ndarray:
    """Whether the track stays on the target for a while, since a drift shows before it is complete."""
    staying, own = run.on_target.copy(), run.evidence[:, Evidence._fields.index("elsewhere")] == 0
    if own.any():
        staying[own] = sliding_window_view(np.pad(staying[own], (0, AHEAD), "edge"), AHEAD + 1).min(1)
    return staying


def logistic(
    inputs: np.ndarray,
    truth: np.ndarray,
    shares: np.ndarray,
    prior: np.ndarray,
    decay: float,
    signs: Sequence[int],
) -> np.ndarray:
    """The weights of a logistic regression, each with its sign or 0. The last input is the constant."""
    shares = shares / shares.sum()
    rarity = max(shares @ truth * (1 - shares @ truth), 0.01)  # or the decay would outweigh a rare outcome
    decays = np.append(np.full(len(prior) - 1, decay * rarity), decay / 1000)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = inputs @ weights, weights - prior
        entropy = shares @ (np.logaddexp(0, odds) - truth * odds)
        return entropy + decays @ away**2 / 2, (shares * (expit(odds) - truth)) @ inputs + decays * away

    limits = {1: (0, None), -1: (None, 0), 0: (0, 0)}
    bounds = [*(limits[sign] for sign in signs), (None, None)]
    return minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x

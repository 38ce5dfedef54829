"""Trains the box regressor, from rough boxes that are drawn at random or are its own earlier mistakes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.dfnet.device import HAS_BFLOAT16
from rgbt_tracker_ros.filters.outliner import box_of, edges_of
from rgbt_tracker_ros.filters.regressor import UNIT, crop_of
from rgbt_tracker_ros.filters.regressor_network import CONTEXT, CROP, GRID, SHAPES, RegressorNetwork, tone_of
from rgbt_tracker_ros.training.descent import Descent, convolve, random_weights
from rgbt_tracker_ros.training.outlines import MIDDLE, Canvases

EPISODES = 20  # in a step. Each has a first crop, then recent ones, then queries
RECENT, QUERIES = 2, 6
NEARBY = 12  # views between the recent crops and the queries
ABSENT, OWN_MISTAKE = 0.13, 0.25  # shares of the queries
ON_A_PART = 0.25  # the share of episodes in which the track has shrunk onto a part of the target


class Episode(NamedTuple):
    crops: np.ndarray  # normalised
    edges: np.ndarray  # of the target in each; for the recent crops, as a tracker would have had them
    present: np.ndarray  # in each query
    notes: list[tuple[Canvases, int, np.ndarray]]  # for each query: its view, and its rough box there


def train(
    groups: Sequence[Sequence[Canvases]],
    start: Mapping[str, np.ndarray] | None,
    steps: int,
    rate: float,
    seed: int,
) -> Iterator[tuple[dict[str, np.ndarray], dict[str, float]]]:
    """The weights and the figures after each step. The groups of targets take turns."""
    rng, rate = np.random.default_rng(seed), rate or (0.001 if start else 0.004)
    descent = Descent(start or random_weights(SHAPES, rng), ("stem", "votes", "verdict"), rate, steps)
    network = RegressorNetwork(descent.weights, torch, convolve, torch.matmul)
    odds = [_odds(group) for group in groups]
    for _ in range(steps):
        episodes = []
        for index in range(EPISODES):
            group, own = groups[index % len(groups)], odds[index % len(groups)]
            episodes.append(episode(group[rng.choice(len(group), p=own)], rng))
        loss, figures = _loss(network, episodes)
        yield descent.step(loss), figures


def episode(target: Canvases, rng: np.random.Generator) -> Episode:
    """Boxes are edges in sides of the true box, from its centre."""
    count = len(target.views)
    first, now = rng.integers(count, size=2) * (count > 2 * NEARBY)
    views = (now + rng.integers(-NEARBY, NEARBY + 1, RECENT + QUERIES)).clip(0, count - 1)
    if count <= 2 * NEARBY:
        views = rng.integers(1, count, RECENT + QUERIES)
    # A track's errors last, so what it remembers is off in the same way as where it now looks.
    drift = _error(rng, 0.13 * rng.random() ** 2) if rng.random() < 0.7 else np.zeros(4)
    if rng.random() < ON_A_PART:
        drift = (
            drift / 2 - 2 * UNIT * rng.uniform(0.1, 0.5) * np.eye(4)[rng.choice(4, p=(0.2, 0.2, 0.2, 0.4))]
        )
    habit = _error(rng, 0.04)  # people draw one target's boxes loosely and another's tightly
    crops, edges, present, notes = [crop_of(target.views[first], _on_canvas(UNIT + habit))], [UNIT], [], []
    for index, view in enumerate(views.tolist()):
        canvas, truth = target.views[view], UNIT + habit
        rough = truth + drift + _error(rng, 0.05 if index < RECENT else rng.choice([0.04, 0.1, 0.2]))
        if index < RECENT:
            truth = truth + drift + _error(rng, 0.02)
            canvas = target.views[first] if now % 7 == 1 else canvas  # as at the start of a track
        else:
            present.append(not target.others or rng.random() > ABSENT)
            if not present[-1]:
                canvas = target.others[rng.integers(len(target.others))]
            elif view in target.guesses and rng.random() < OWN_MISTAKE:
                rough = target.guesses[view] + _error(rng, 0.02)
        crops.append(crop_of(canvas, _on_canvas(rough)))
        notes += [(target, view, rough)] * (index >= RECENT)
        edges.append(edges_of(_on_canvas(truth), _on_canvas(rough)))
    images, boxes = _recolour(np.array(crops), rng), np.array(edges)
    turns = rng.random(3) < (0.5, 0.15, 0.15)
    if turns[0]:
        images, boxes = images[:, :, ::-1], boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    if turns[1]:
        images, boxes = images[:, ::-1], boxes[:, [0, 3, 2, 1]] * (1, -1, 1, -1)
    if turns[2]:
        images, boxes = images.swapaxes(1, 2), boxes[:, [1, 0, 3, 2]]
    return Episode(images, boxes.astype(np.float32), np.array(present), [] if turns.any() else notes)


def _odds(group: Sequence[Canvases]) -> np.ndarray:
    """A recording with many targets counts for more than one with few, but not in proportion."""
    counts = Counter(target.recording for target in group)
    odds = np.array([counts[target.recording] ** -0.5 for target in group])
    return odds / odds.sum()


def _error(rng: np.random.Generator, size: float) -> np.ndarray:
    shift, growth = rng.normal(0, size, 2), rng.normal(0, size, 2) + rng.normal(0, size)
    return np.tile(shift, 2) + UNIT * np.tile(np.exp(growth.clip(-0.55, 0.55)) - 1, 2)


def _on_canvas(edges: np.ndarray) -> Box:
    return box_of(edges, MIDDLE)


def _recolour(crops: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Other colours for the whole episode, other light and sharpness for each crop, and then normalised."""
    mix = np.eye(3)[rng.permutation(3)] if rng.random() < 0.4 else np.eye(3)
    grey = 1.0 if rng.random() < 0.15 else rng.uniform(-0.5, 0.5)
    mix = (grey / 3 + (1 - grey) * mix) * rng.uniform(0.5, 1.2) * (-1 if rng.random() < 0.15 else 1)
    softness, noise = max(rng.normal(0.2, 0.8), 0), rng.exponential(2)
    grain = rng.standard_normal((CROP + len(crops), CROP, 1), np.float32) * np.float32(noise)
    images = np.empty(crops.shape, np.float32)
    for index, crop in enumerate(crops):
        if (sigma := softness + rng.normal(0, 0.4)) > 0.5:
            crop = cv2.GaussianBlur(crop, (0, 0), sigma)
        light = np.exp(rng.normal(0, 0.1 if index else 0.2))
        images[index] = cv2.transform(crop.astype(np.float32), mix * light) + grain[index : index + CROP]
    mean, gain = tone_of(images[0])
    return cv2.transform(images.reshape(-1, CROP, 3), np.column_stack([np.eye(3), -mean]) * gain).reshape(
        crops.shape
    )


def _loss(network: RegressorNetwork, episodes: Sequence[Episode]) -> tuple[Tensor, dict[str, float]]:
    crops, edges, present = (torch.from_numpy(np.array([e[part] for e in episodes])) for part in range(3))
    count, known = len(episodes), 1 + RECENT
    fast = torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16)
    with fast:
        features = network.encode(crops.flatten(0, 1)).unflatten(0, (count, -1))
    moments = network.moments(features[:, :known].flatten(0, 1).float(), edges[:, :known].flatten(0, 1))
    moments = moments.unflatten(0, (count, known))
    filters = torch.cat([network.solve(moments[:, 0]), network.solve(moments[:, 1:].mean(1))], 2)
    with fast:
        outline = network.outline(features[:, known:].flatten(0, 1), filters.repeat_interleave(QUERIES, 0))
    truth, present = edges[:, known:].flatten(0, 1), present.flatten()
    found, seen = outline.edges.float(), truth.clamp(-CONTEXT / 2, CONTEXT / 2)
    errors = (found - seen).abs() / (seen[:, 2:] - seen[:, :2]).clamp(min=0.3).repeat(1, 2)
    spread = outline.log_errors.float() + (found - truth).detach().abs() * (-outline.log_errors.float()).exp()
    cells = (torch.arange(GRID) + 0.5) / GRID * CONTEXT - CONTEXT / 2
    across, down = ((cells > truth[:, axis, None]) & (cells < truth[:, axis + 2, None]) for axis in (0, 1))
    inside = (down[:, :, None] & across[:, None]).flatten(1) & present[:, None]
    presence = F.binary_cross_entropy_with_logits(outline.presence.float(), present.float())
    loss = 8 * errors[present].mean() + 0.15 * spread[present].mean() + presence
    loss = loss + F.binary_cross_entropy_with_logits(outline.inside.float(), inside.float())
    for each, guesses in zip(episodes, found.detach().numpy().reshape(count, QUERIES, 4), strict=True):
        for (target, view, rough), guess, is_there in zip(each.notes, guesses, each.present, strict=False):
            guess = edges_of(box_of(guess, _on_canvas(rough)), MIDDLE)
            if is_there and abs(guess - UNIT).max() < 0.45:
                target.guesses[view] = guess
    return loss, {"edge error": errors[present].mean().item(), "presence": presence.item()}

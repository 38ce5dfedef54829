"""Trains the click network."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rgbt_tracker_ros.dfnet.device import HAS_BFLOAT16
from rgbt_tracker_ros.tracking import click_network as network
from rgbt_tracker_ros.tracking.click_network import ANGLES, DIRECTIONS, MIRRORED, RADII, RINGS, SHAPES
from rgbt_tracker_ros.training.clicks import Click
from rgbt_tracker_ros.training.descent import Descent, convolve, random_weights

BATCH = 64
ZOOM = 6  # the most rings by which a click is shifted


def train(
    groups: Sequence[Sequence[Click]], start: Mapping[str, np.ndarray] | None, steps: int, rate: float
) -> Iterator[tuple[dict[str, np.ndarray], float]]:
    """The weights and the loss after each step. The groups of clicks take turns."""
    rng = np.random.default_rng(steps)
    descent = Descent(start or random_weights(SHAPES, rng), ("stem", "inside", "verdict"), rate, steps)
    for _ in range(steps):
        sources = (groups[index % len(groups)] for index in range(BATCH))
        rings, reaches = zip(
            *(_varied(each[int(rng.integers(len(each)))], rng) for each in sources), strict=True
        )
        inputs = torch.from_numpy(network.inputs_of(np.array(rings)))
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            guesses = network.guess(descent.weights, inputs, torch, convolve)
        loss = _loss(guesses, torch.tensor(np.array(reaches), dtype=torch.float32))
        yield descent.step(loss), loss.item()


def _varied(click: Click, rng: np.random.Generator) -> Click:
    """At another size, perhaps mirrored or on its side, and in other colours."""
    shift, angles = rng.integers(-ZOOM, ZOOM + 1), np.arange(ANGLES)
    reach = click.reach * (RADII[0] / RADII[1]) ** shift
    if rng.random() < 0.5:
        angles, reach = MIRRORED, reach[[2, 1, 0, 3]]
    if rng.random() < 0.15:
        angles, reach = np.roll(angles, ANGLES // 4), np.roll(reach, 1)
    rings = click.rings.take((np.arange(RINGS) + shift).clip(0, RINGS - 1), 0).take(angles, 1)
    mix = np.eye(3)[rng.permutation(3)] if rng.random() < 0.5 else np.eye(3)
    grey = 1.0 if rng.random() < 0.1 else rng.uniform(-0.6, 0.5)
    mix = (grey / 3 + (1 - grey) * mix) * rng.uniform(0.4, 1.2) * (-1 if rng.random() < 0.15 else 1)
    return Click(cv2.transform(rings, np.column_stack([mix, 128 * (1 - mix.sum(1))])), reach)


def _loss(guesses: network.Guesses, reaches: Tensor) -> Tensor:
    """For choosing the object's size or no object, for the box's edges, and for which cells are inside it."""
    present, reaches = reaches[:, 0].isfinite(), reaches.nan_to_num(1.0)
    radii = torch.tensor(RADII[::4], dtype=torch.float32)
    # The rings whose radius is near the box's size are responsible for it.
    sides = reaches[:, :2] + reaches[:, 2:]
    size = sides.log().mean(1, keepdim=True) - np.log(2)
    shares = (-(((radii.log() - size) / 0.25) ** 2) / 2).softmax(1) * present[:, None]
    choice = F.cross_entropy(F.pad(guesses.odds.float(), (0, 1)), torch.hstack([shares, ~present[:, None]]))
    errors = (guesses.reaches.exp() - reaches[:, None]).abs() / sides.repeat(1, 2)[:, None]
    near = shares.sqrt() / shares.sqrt().sum(1, keepdim=True).clamp(min=1)
    places = radii[:, None] * torch.from_numpy(DIRECTIONS[::4])
    bounds = torch.stack([-places.real, -places.imag, places.real, places.imag], -1)
    inside = (bounds < reaches[:, None, None]).all(-1)
    cells = F.binary_cross_entropy_with_logits(guesses.inside[present].float(), inside[present].float())
    return choice + 6 * (errors.log1p().mean(2) * near).sum(1).mean() + 3 * cells

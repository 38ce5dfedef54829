"""The network that finds a box from a click, written once for NumPy, which runs it, and for torch.

It sees rings around the click: a log-polar picture, in which a larger object is only further down. So one
pass covers every size, and each half octave gives a box and the odds that it is the object's. Maps are
(batch, rings, angles, channels). A box is its reach from the click: left, up, right and down.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import in_colour

Array = Any  # of NumPy or of torch

OCTAVES, RINGS, ANGLES = 8, 64, 64
SIZES = RINGS // 4
RADII = 1.5 * 2 ** (np.arange(RINGS) * OCTAVES / RINGS)  # pixels
SHAPES = {  # inputs, with a kernel's taps among them, and outputs
    "stem": (9 * 4, 16),
    "edges": (9 * 16, 32),
    "parts": (9 * 32, 48),
    "near": (9 * 48, 48),
    "far": (9 * 48, 48),
    "inside": (48, 1),
    "narrow": (48, 12),
    "ring": (ANGLES // 4 * 12, 96),
    "across": (3 * 96, 96),
    "wide": (3 * 96, 96),
    "verdict": (96, 5),
}
ARRAYS = {**SHAPES, **{f"{name}.bias": shape[1:] for name, shape in SHAPES.items()}}
DIRECTIONS = np.exp(2j * np.pi * (np.arange(ANGLES) + 0.5) / ANGLES)
MIRRORED = (ANGLES // 2 - 1 - np.arange(ANGLES)) % ANGLES  # the angles, with left and right swapped

_OFFSETS = (RADII[:, None] * DIRECTIONS).astype(np.complex64)[..., None].view(np.float32)
# Each ring's contrast is judged against all that lies inside it and an octave beyond.
_WITHIN = np.tri(RINGS, k=RINGS // OCTAVES) * RADII**0.5
_WITHIN = (_WITHIN / _WITHIN.sum(1, keepdims=True)).astype(np.float32)


class Guesses(NamedTuple):
    odds: Array  # (batch, SIZES): logarithms, against there being no object
    reaches: Array  # (batch, SIZES, 4): logarithms of pixels
    inside: Array  # (batch, SIZES, ANGLES / 4): the log odds that each cell is in the box, for training


def pyramid_of(picture: np.ndarray) -> list[np.ndarray]:
    """A level for each octave of rings, about as coarse as its samples are apart."""
    levels = [picture]
    while len(levels) < OCTAVES - 3:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def rings_of(pyramid: Sequence[np.ndarray], point: np.ndarray) -> np.ndarray:
    """(RINGS, ANGLES, 3), in 8 bits."""
    octaves = []
    for octave, places in enumerate(np.split(_OFFSETS + (point - 0.5).astype(np.float32), OCTAVES)):
        level = max(octave + len(pyramid) - OCTAVES, 0)
        octaves.append(
            cv2.remap(pyramid[level], places / 2**level, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        )
    return in_colour(np.vstack(octaves))


def inputs_of(rings: np.ndarray) -> np.ndarray:
    """For a batch: how each colour differs from the one clicked, and by how much."""
    flat = rings.reshape(len(rings), RINGS, -1).astype(np.float32)
    flat -= np.tile(rings[:, : RINGS // OCTAVES].mean((1, 2), np.float32), ANGLES)[:, None]
    flat /= (np.sqrt((flat**2).mean(2) @ _WITHIN.T) + 6)[..., None]
    inputs = np.empty((*rings.shape[:3], 4), np.float32)
    inputs[..., :3] = colours = flat.reshape(rings.shape)
    inputs[..., 3] = 1 / (0.5 + colours**2 @ np.ones(3, np.float32)) - 0.7
    return inputs


def guess(weights: Mapping[str, Array], inputs: Array, xp: Any, convolve: Callable[..., Array]) -> Guesses:
    """`convolve(maps, kernel, bias, stride, dilation)` is a padded 3x3 convolution and a ReLU."""

    def conv(name: str, maps: Array, stride: int = 1, dilation: int = 1) -> Array:
        return convolve(maps, weights[name], weights[f"{name}.bias"], stride, dilation)

    def linear(name: str, values: Array) -> Array:
        return values @ weights[name] + weights[f"{name}.bias"]

    def along(name: str, rows: Array, step: int) -> Array:
        inner, outer = ((np.arange(SIZES) + shift).clip(0, SIZES - 1) for shift in (-step, step))
        return rows + linear(name, xp.concatenate([rows[:, inner], rows, rows[:, outer]], -1)).clip(0)

    maps = conv("parts", conv("edges", conv("stem", inputs, 2)), 2)
    maps = maps + conv("near", maps)
    maps = maps + conv("far", maps, 1, 2)
    rows = linear("ring", linear("narrow", maps).reshape(len(maps), SIZES, -1)).clip(0)
    verdict = linear("verdict", along("wide", along("across", rows, 1), 2))
    radii = xp.asarray(np.log(RADII[::4, None], dtype=np.float32))
    return Guesses(verdict[..., 0], verdict[..., 1:] + radii, linear("inside", maps)[..., 0])

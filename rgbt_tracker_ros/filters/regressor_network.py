"""The box regressor's network, written once for NumPy, which runs it, and for torch, which trains it.

An encoder describes a crop around a rough box. Ridge regression on earlier crops, as in R2-D2 and LWL,
learns which of its features mark the target and which side of it. A small U-Net reads those marks and moves
each edge. Maps are (batch, rows, columns, channels), and edges are left, top, right and bottom in sides of
the rough box.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of NumPy or of torch
Kernel = Callable[..., Array]

CROP, GRID = 64, 16  # pixels and cells a side
CONTEXT = 2.0  # the crop's side over the rough box's
FEATURES, MARKS = 64, 6
RIDGE = 0.05
SHAPES = {  # inputs, with a kernel's taps among them, and outputs
    "stem": (9 * 3, 16),
    "edges": (9 * 16, 32),
    "parts": (9 * 32, 32),
    "entry": (FEATURES + 2 * MARKS + 4, 32),
    "down": (9 * 32, 48),
    "near": (9 * 48, 48),
    "far": (9 * 48, 48),
    "up": (48, 32),
    "blend": (9 * 32, 16),
    "votes": (16, 9),
    "summary": (48 + 32, 48),
    "verdict": (48, 5),
}
ARRAYS = {**SHAPES, **{f"{name}.bias": shape[1:] for name, shape in SHAPES.items()}}


class Outline(NamedTuple):
    edges: Array  # (batch, 4)
    log_errors: Array  # (batch, 4): how far each edge is likely to be off
    presence: Array  # (batch,): the log odds that the target is in the crop
    inside: Array  # (batch, cells): the log odds that each cell is in its box


class RegressorNetwork:
    def __init__(self, weights: Mapping[str, Array], library: Any, convolve: Kernel, product: Kernel) -> None:
        """`convolve(maps, kernel, bias, stride, dilation)` is a padded convolution and a ReLU."""
        self._weights, self._xp, self._convolve, self._product = weights, library, convolve, product
        x, y = (np.indices((GRID, GRID))[::-1].reshape(2, -1) + 0.5) / GRID * CONTEXT - CONTEXT / 2
        self._places = library.asarray(np.stack([x, y, x, y]).astype(np.float32))
        self._layout = library.asarray(np.stack([x, y, abs(x), abs(y)], 1).astype(np.float32))
        self._ones = library.asarray(np.ones(GRID**2, np.float32))
        self._ridge = library.asarray(RIDGE * np.eye(FEATURES, dtype=np.float32))

    def encode(self, crops: Array) -> Array:
        """(batch, cells, FEATURES) of normalised crops."""
        edges = self._conv("edges", self._conv("stem", crops, 2), 2)
        return self._xp.concatenate([edges, self._conv("parts", edges)], -1).reshape(len(crops), -1, FEATURES)

    def moments(self, features: Array, edges: Array) -> Array:
        """What ridge regression needs of crops whose target has these edges. Moments may be averaged."""
        xp = self._xp
        centre, half = (
            (edges[:, None, :2] + edges[:, None, 2:]) / 2,
            (edges[:, None, 2:] - edges[:, None, :2]) / 2,
        )
        offsets = (self._places[:2].T - centre) / half
        within = ((1 - abs(offsets)) * half * (GRID / CONTEXT) + 0.5).clip(0, 1)
        inside = within[..., :1] * within[..., 1:]
        core = xp.exp(-2 * (offsets**2).sum(-1))[..., None]
        marks = xp.concatenate([inside - 0.25, 2 * core - 0.2, offsets * inside, abs(offsets) * inside], -1)
        # In strips: BLAS would start threads for a larger product, and they would spin.
        strips = xp.concatenate([features, marks], -1).reshape(len(features), GRID // 2, -1, FEATURES + MARKS)
        return (strips[..., :FEATURES].swapaxes(2, 3) @ strips).sum(1) / GRID**2

    def solve(self, moments: Array) -> Array:
        """(batch, FEATURES, MARKS): the filter that marks the target's cells."""
        return self._xp.linalg.solve(moments[..., :FEATURES] + self._ridge, moments[..., FEATURES:])

    def outline(self, features: Array, filters: Array) -> Outline:
        """`filters` has those of the first view and of the recent ones, side by side."""
        xp, count = self._xp, len(features)
        layout = xp.concatenate([self._layout[None]] * count)
        inputs = xp.concatenate([features, 3 * (features @ filters), layout], -1)
        fine = self._conv("entry", inputs.reshape(count, GRID, GRID, -1))
        coarse = self._conv("down", fine, 2)
        coarse = coarse + self._conv("near", coarse)
        coarse = coarse + self._conv("far", coarse, 1, 2)
        half = GRID // 2
        both = fine.reshape(count, half, 2, half, 2, -1) + self._linear("up", coarse)[:, :, None, :, None]
        votes = self._linear("votes", self._conv("blend", both.reshape(count, GRID, GRID, -1)))
        # In full precision, and copied into a row for each kind of vote, as NumPy is slow along short rows.
        votes = votes.reshape(count, GRID**2, -1).swapaxes(1, 2).reshape(count, -1) * self._ones[:1]
        votes = votes.reshape(count, -1, GRID**2)
        # Every cell votes for the place of each edge, and says how much its vote should count.
        shares = xp.exp(8 * xp.tanh(votes[:, :4] / 4))
        edges = (shares * (self._places + 0.1 * votes[:, 4:8])).sum(2) / shares.sum(2)
        pooled = xp.concatenate([self._mean(coarse), self._mean(fine)], -1)
        verdict = self._linear("verdict", self._conv("summary", pooled[:, None, None])[:, 0, 0])
        return Outline(edges, verdict[:, :4] - 2.5, verdict[:, 4], votes[:, 8])

    def _conv(self, name: str, maps: Array, stride: int = 1, dilation: int = 1) -> Array:
        return self._convolve(maps, self._weights[name], self._weights[f"{name}.bias"], stride, dilation)

    def _mean(self, maps: Array) -> Array:
        """Over the cells, as a product: NumPy's mean is slow along an outer axis."""
        cells = maps.shape[1] ** 2
        return self._ones[:cells] @ maps.reshape(len(maps), cells, -1) / cells

    def _linear(self, name: str, values: Array) -> Array:
        out = self._product(values.reshape(-1, values.shape[-1]), self._weights[name])
        return (out + self._weights[f"{name}.bias"]).reshape(*values.shape[:-1], -1)


def tone_of(crop: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean colour and the gain that normalise every crop of a target, from its first one."""
    pixels = crop[::2, ::2].reshape(-1, 3).astype(np.float32)
    mean = pixels.mean(0)
    return mean, 1 / (float((pixels - mean).std()) + 12)

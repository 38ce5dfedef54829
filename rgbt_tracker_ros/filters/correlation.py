"""A correlation filter no larger than the target, fitted to a memory of its looks, as in ECO.

In BIT's terms the remembered views are S2's prototypes, and the filter is C2: it minimises
    sum_k weight_k |prototype_k * filter - label|^2 + penalty . filter^2
by conjugate gradients, a few steps at a time. As the filter is small and the window large, every other
place in the window is a true negative example.
"""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core import fourier
from rgbt_tracker_ros.core.averages import move_towards
from rgbt_tracker_ros.core.compiled import compiled
from rgbt_tracker_ros.core.matrices import product
from rgbt_tracker_ros.core.peaks import top_near
from rgbt_tracker_ros.filters.parameters import FilterParameters

VIEWS_MERGED = 6  # consecutive views in one prototype
FIRST_SHARE = 0.1  # the least weight of the first view, the only certain one
EDGE_PENALTY = 3.0  # the box's corners are more often background than its middle
BAND = 16  # the label has nothing at higher frequencies
_FIRST_STEPS = 12

Problem = tuple[np.ndarray, np.ndarray, np.ndarray, fourier.Basis]  # prototypes, weights, penalty, support


class CorrelationFilter:
    """The short-term filter, and the long-term one: its slow average over the confirmed frames."""

    def __init__(self, features: np.ndarray, target_cells: np.ndarray, parameters: FilterParameters) -> None:
        """Learn the target of this width and height at the centre of a (channels, side, side) map."""
        channels, side = parameters.channels, features.shape[1]
        self._projection = _principal_axes(features, channels)
        self._side, self._band = side, min(BAND, side // 2)
        self._taper = fourier.taper(side) / np.float32(max(np.sqrt(features.var((1, 2)).sum()), 0.1))
        cells, shifts = np.arange(side) - (side - 1) / 2, np.arange(side) - side // 2
        columns, rows = (np.arange(-reach, reach + 1) for reach in np.round(target_cells / 2))
        self._window = fourier.basis(cells, cells, side, self._band)
        self._shifts = fourier.basis(shifts, shifts, side, self._band)
        self._support = fourier.basis(rows, columns, side, self._band)
        radius2 = (2 * columns / target_cells[0]) ** 2 + (2 * rows[:, None] / target_cells[1]) ** 2
        label_width, self._learning_rate = parameters.label_width, parameters.learning_rate
        penalty = parameters.penalty * (1 + EDGE_PENALTY * radius2**2) * target_cells.prod()
        self._penalty = penalty.astype(np.float32)
        label = np.exp(-(shifts**2 + shifts[:, None] ** 2) / (2 * label_width**2 * target_cells.prod()))
        self._label = fourier.forward(label[None].astype(np.float32), self._shifts)

        self._prototypes = np.zeros((parameters.prototypes, channels, *self._label.shape[1:]), np.float32)
        self._weights = np.zeros(parameters.prototypes, np.float32)
        self._doubtful = np.zeros(parameters.prototypes, bool)
        self._power = np.zeros(self._label.shape[2], np.float32)
        self._taps = np.zeros((channels, len(rows), len(columns)), np.float32)
        self._views = self._slot = 0
        self._merged = 0.0
        spectrum = self.transform(features)
        self.remember(spectrum, 0.0, 0.0, 1.0, True)
        self.fit(_FIRST_STEPS)
        self._first, self._long_term = self._short_term, self._short_term.copy()
        self._first_peak = max(float(_response(spectrum, self._first, self._shifts).max()), 1e-3)

    def transform(self, features: np.ndarray) -> np.ndarray:
        """The spectrum of a feature map, which is what the filter responds to and remembers."""
        return _transform(features, self._projection, self._taper, self._window)

    def respond(self, spectrum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both filters' scores at each shift from the centre of the map; zero shift is at side // 2."""
        short_term = _response(spectrum, self._short_term, self._shifts)
        return short_term, _response(spectrum, self._long_term, self._shifts)

    def first_score(self, spectrum: np.ndarray, x: float, y: float) -> float:
        """The first view's own filter near x, y cells from the centre; it gives that view 1."""
        middle, response = self._side // 2, _response(spectrum, self._first, self._shifts)
        return top_near(response, x + middle, y + middle)[2] / self._first_peak

    def remember(
        self, spectrum: np.ndarray, x: float, y: float, weight: float, familiar: bool, pace: float = 1.0
    ) -> None:
        """Keep a view whose target lay x, y cells from its centre."""
        if not weight > 0:  # an empty prototype would be divided by its weight
            return
        self._merged += pace
        if self._views == 1 or (self._views and self._merged >= VIEWS_MERGED - 0.5):
            self._merged = 0.0
            self._slot = 1 + int(self._weights[1:].argmin())
            self._weights[self._slot], self._doubtful[self._slot] = 0, False
        if not familiar:
            self._doubtful[self._slot] = True
        rate = weight * max(self._learning_rate * pace, 1 / (self._views + 3)) if self._views else 1.0
        self._views += 1
        phase = fourier.recentre(x, y, self._side, self._band)
        _remember(self._prototypes, self._weights, self._power, self._slot, spectrum, phase, rate)

    def fit(self, steps: int) -> None:
        """Move the short-term filter towards the best one for the prototypes."""
        problem = self._prototypes, self._weights, self._penalty, self._support
        self._short_term = _fit(self._taps, problem, self._label, self._power, steps)

    def consolidate(self, rate: float) -> None:
        move_towards(self._long_term, self._short_term, rate)

    def roll_back(self) -> None:
        """Forget the unfamiliar views, and work on from the long-term filter."""
        self._weights[self._doubtful] = 0
        self._weights /= self._weights.sum()
        self._short_term = self._long_term.copy()
        self._taps = fourier.inverse(self._short_term, self._support)


def _principal_axes(features: np.ndarray, count: int) -> np.ndarray:
    """The `count` mixes of channels that vary most over the map."""
    _, axes = np.linalg.eigh(np.cov(features.reshape(len(features), -1)))
    return np.ascontiguousarray(axes[:, -count:].T, np.float32)


@compiled
def _transform(
    features: np.ndarray, projection: np.ndarray, taper: np.ndarray, window: fourier.Basis
) -> np.ndarray:
    projected = product(projection, features.reshape(len(features), -1))
    return fourier.forward(fourier.tapered(projected.reshape(-1, *taper.shape), taper), window)


@compiled
def _response(spectrum: np.ndarray, weights: np.ndarray, shifts: fourier.Basis) -> np.ndarray:
    return fourier.inverse(fourier.correlate(spectrum, weights), shifts)[0]


@compiled
def _remember(
    prototypes: np.ndarray,
    weights: np.ndarray,
    power: np.ndarray,
    slot: int,
    sample: np.ndarray,
    phase: np.ndarray,
    rate: float,
) -> None:
    weights *= np.float32(1 - rate)
    weights[slot] += rate
    share = np.float32(rate / weights[slot])
    prototype = prototypes[slot].ravel()
    for i in range(len(prototype)):
        prototype[i] *= np.float32(1) - share
    fourier.add_product(prototypes[slot], sample, phase * share)
    move_towards(power, fourier.correlate(sample, sample)[0, 0], rate)
    weights[0] = max(weights[0], FIRST_SHARE * weights.sum())
    weights /= weights.sum()


@compiled
def _fit(taps: np.ndarray, problem: Problem, label: np.ndarray, power: np.ndarray, steps: int) -> np.ndarray:
    """Improve the taps in place, and return their spectrum."""
    support = problem[-1]
    # Dividing by the prototypes' power is BIT's closed-form C2; here it preconditions the descent.
    whiten = np.zeros_like(label)
    whiten[0, 0] = 1 / (power + 0.1 * power.mean() + 1e-6)
    residual = -_gradient(taps, problem, label)
    direction, before = np.zeros_like(taps), np.float32(1)
    for _ in range(steps):
        spectrum = np.zeros_like(problem[0][0])
        fourier.add_product(spectrum, fourier.forward(residual, support), whiten)
        whitened = fourier.inverse(spectrum, support)
        size = np.dot(residual.ravel(), whitened.ravel())
        if size < 1e-12:
            break
        direction, before = whitened + direction * (size / before), size
        change = _gradient(direction, problem, np.zeros_like(label))
        length = size / np.dot(direction.ravel(), change.ravel())
        taps += length * direction
        residual -= length * change
    return fourier.forward(taps, support)


@compiled
def _gradient(taps: np.ndarray, problem: Problem, label: np.ndarray) -> np.ndarray:
    prototypes, weights, penalty, support = problem
    spectrum = fourier.forward(taps, support)
    total = np.zeros_like(spectrum)
    for k in range(len(weights)):
        if weights[k] > 0:
            error = fourier.correlate(spectrum, prototypes[k])
            flat, wanted = error.ravel(), label.ravel()
            for i in range(len(flat)):
                flat[i] = weights[k] * (flat[i] - wanted[i])
            fourier.add_product(total, prototypes[k], error)
    return fourier.inverse(total, support) + penalty * taps

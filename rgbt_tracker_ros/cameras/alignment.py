"""Find the affine map between a visible and a thermal picture from their edges.

The two bands disagree on brightness and even on an edge's sign, but agree on its direction. So each picture
becomes a field of doubled gradient angles, and the fields are correlated. The work comes as generators that
yield after each fraction of a millisecond, so that a caller can spread it over frames.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rgbt_tracker_ros.cameras.images import Size, grey, scaling, size_of, warped
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import Box

T = TypeVar("T")
Steps = Generator[None, None, T]

COARSE, FINE = 120, 176  # the side of a square with as many pixels as the fields that search and refine
ZOOM_STEP = 1.04
RINGS = (1, 6, 27)  # zoom steps each way from the guess; 27 make one field of view 2.9 times the other
CLEAR = 10.0  # evidence that ends the search early
CONVINCING = 8.0  # above what unrelated pictures reach
BLOCKS = 5  # along each side
REACHES = (6, 4, 3)  # how far a block may move in each round of refinement
RIDGE = 0.005  # holds still the terms that the blocks say nothing about


class Match(NamedTuple):
    mapping: np.ndarray  # 3x3, from visible pixels to thermal pixels
    evidence: float  # the correlation peak, in standard deviations of what chance gives


class Thumbnail(NamedTuple):
    """A small grey copy of a picture."""

    image: np.ndarray
    size: Size  # of the original

    @classmethod
    def of(cls, view: View) -> Thumbnail:
        size = size_of(view.image)
        small = View(view.image, levels=view.levels).sample(Box(0, 0, *size), _grid(size, FINE))
        return cls(grey(small).astype(np.float32), size)

    def on(self, grid: Size) -> np.ndarray:
        shrink = self.image.shape[1] / grid[0]
        smooth = cv2.GaussianBlur(self.image, (0, 0), 0.35 * shrink) if shrink > 1.3 else self.image
        return cv2.resize(smooth, grid)


Pairs = Sequence[tuple[Thumbnail, Thumbnail]]  # visible and thermal; evidence adds up over several


def finish(steps: Steps[T]) -> T:
    """Do all the work now."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def align(pairs: Pairs, guesses: Sequence[np.ndarray], rings: Sequence[int] = RINGS) -> Steps[Match]:
    """The best mapping at any shift and at zooms around the guesses'. Trust it if it is CONVINCING."""
    spectra: dict[tuple, np.ndarray] = {}
    found: dict[tuple[int, int], Match] = {}
    for ring in rings:
        for index, guess in enumerate(guesses):
            for step in range(-ring, ring + 1):
                if (index, step) not in found:
                    zoom = np.hypot(guess[0, :2], guess[1, :2]) * ZOOM_STEP**step
                    found[index, step] = yield from _best_shift(pairs, zoom, spectra)
        best = max(found, key=lambda key: found[key].evidence)
        if found[best].evidence > CLEAR and abs(best[1]) < ring:
            return (yield from _refine(pairs, found[best].mapping))
    refined = []
    for match in sorted(found.values(), key=lambda match: -match.evidence)[:3]:
        refined.append((yield from _refine(pairs, match.mapping)))
    return max(refined, key=lambda match: match.evidence)


def weigh(pairs: Pairs, mapping: np.ndarray) -> Steps[Match]:
    """The evidence for a mapping as it stands."""
    return _refine(pairs, mapping, reaches=())


def _grid(size: Sequence[float], side: float) -> Size:
    return _whole(np.multiply(size, side / (size[0] * size[1]) ** 0.5))


def _whole(size: np.ndarray) -> Size:
    width, height = (min(max(round(side), 8), 3 * FINE) for side in size.tolist())
    return width, height


def _field(image: np.ndarray) -> np.ndarray:
    """The direction of the edges, in two channels with no local mean."""
    dx, dy = cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)
    xx, yy = dx * dx, dy * dy
    energy = xx + yy
    # Dividing by the local energy lets faint edges count as much as strong ones, down to the noise.
    weight = 1 / (energy + cv2.blur(energy, (9, 9)) + 16)
    field = cv2.merge([(xx - yy) * weight, 2 * dx * dy * weight])
    field[:2] = field[-2:] = field[:, :2] = field[:, -2:] = 0  # black borders match each other, not the scene
    return field - cv2.blur(field, (17, 17))


def _spectrum(field: np.ndarray, period: Size) -> np.ndarray:
    height, width = field.shape[:2]
    padded = cv2.copyMakeBorder(field, 0, period[1] - height, 0, period[0] - width, cv2.BORDER_CONSTANT)
    return cv2.dft(padded, nonzeroRows=height)


def _significance(product: np.ndarray) -> np.ndarray:
    """The correlation at every shift, in standard deviations."""
    surface = cv2.extractChannel(cv2.idft(product), 0)
    return surface / (cv2.meanStdDev(surface)[1].item() + 1e-9)


def _best_shift(pairs: Pairs, zoom: np.ndarray, spectra: dict[tuple, np.ndarray]) -> Steps[Match]:
    """`zoom` is thermal pixels for each visible one. The narrower view is a template in the wider one."""
    sizes = [thumbnail.size for thumbnail in pairs[0]]
    extents = [np.array(sizes[0]), sizes[1] / zoom]
    wide = int(extents[1].prod() > extents[0].prod())
    outer = _grid(sizes[wide], COARSE)
    inner = _whole(extents[1 - wide] / extents[wide] * outer)
    width, height = (cv2.getOptimalDFTSize(max(a * 9 // 8, b)) for a, b in zip(outer, inner, strict=True))
    product = np.zeros((height, width, 2), np.float32)
    for index, pair in enumerate(pairs):
        key = index, wide, width, height
        if key not in spectra:
            spectra[key] = _spectrum(_field(pair[wide].on(outer)), (width, height))
            yield
        template = _spectrum(_field(pair[1 - wide].on(inner)), (width, height))
        yield
        product += cv2.mulSpectrums(spectra[key], template, 0, conjB=True)
    _, evidence, _, place = cv2.minMaxLoc(_significance(product))
    yield
    # Of the shifts that the transform's period confuses, take the one nearest to a common centre.
    period, shift = np.array([width, height]), np.eye(3)
    lowest = (np.subtract(outer, inner) - period) / 2
    shift[:2, 2] = (place - lowest) % period + lowest
    into_wide = scaling(outer, sizes[wide]) @ shift @ scaling(sizes[1 - wide], inner)
    return Match(into_wide if wide else np.linalg.inv(into_wide), evidence)


def _refine(pairs: Pairs, mapping: np.ndarray, reaches: Sequence[int] = REACHES) -> Steps[Match]:
    """Fit all six terms of the map to the shifts of blocks, on the narrower view's grid."""
    sizes = [thumbnail.size for thumbnail in pairs[0]]
    narrow = int(np.prod(sizes[1]) < np.prod(sizes[0]) * abs(np.linalg.det(mapping)))
    grid, wide_grid = (pairs[0][camera].image.shape[::-1] for camera in (narrow, 1 - narrow))
    onto_wide = scaling(sizes[1 - narrow], wide_grid)
    to_wide = onto_wide @ (np.linalg.inv(mapping) if narrow else mapping)
    # The wider view has fewer pixels of the shared scene, and finer detail than those would match nothing.
    detail = abs(np.linalg.det(to_wide @ scaling(grid, sizes[narrow]))) ** 0.5
    grid = _whole(np.multiply(grid, min(1, 1.25 * detail)))
    warp = to_wide @ scaling(grid, sizes[narrow])
    to_unit = np.array([[2 / grid[0], 0, -1], [0, 2 / grid[1], -1], [0, 0, 1]])

    fixed = []
    for pair in pairs:
        fixed.append(_field(pair[narrow].on(grid)))
        yield
    for reach in reaches:
        scores = []
        for pair, target in zip(pairs, fixed, strict=True):
            field = _field(warped(pair[1 - narrow].image, warp, grid))
            yield
            scores.append((yield from _block_scores(target, field, reach)))
        warp = warp @ (np.eye(3) + np.vstack([_fit_blocks(np.sum(scores, 0)), np.zeros(3)]) @ to_unit)
        yield

    period = cv2.getOptimalDFTSize(grid[0]), cv2.getOptimalDFTSize(grid[1])
    product = np.zeros((period[1], period[0], 2), np.float32)
    for pair, target in zip(pairs, fixed, strict=True):
        field = _field(warped(pair[1 - narrow].image, warp, grid))
        yield
        product += cv2.mulSpectrums(_spectrum(target, period), _spectrum(field, period), 0, conjB=True)
        yield
    into_wide = np.linalg.inv(onto_wide) @ warp @ scaling(sizes[narrow], grid)
    return Match(np.linalg.inv(into_wide) if narrow else into_wide, float(_significance(product)[0, 0]))


def _block_scores(target: np.ndarray, field: np.ndarray, reach: int) -> Steps[np.ndarray]:
    """For each block of the target, its correlation with the field at every shift up to `reach`."""
    height, width = target.shape[:2]
    padded = cv2.copyMakeBorder(field, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
    scores = []
    for top, bottom in pairwise(np.linspace(0, height, BLOCKS + 1).astype(int)):
        for left, right in pairwise(np.linspace(0, width, BLOCKS + 1).astype(int)):
            around = padded[top : bottom + 2 * reach, left : right + 2 * reach]
            scores.append(cv2.matchTemplate(around, target[top:bottom, left:right], cv2.TM_CCORR))
        yield
    return np.array(scores)


def _fit_blocks(scores: np.ndarray) -> np.ndarray:
    """The 2x3 displacement, affine in coordinates from -1 to 1, that most blocks' peaks agree with."""
    count, side = scores.shape[:2]
    row, column = np.divmod(scores[:, 1:-1, 1:-1].reshape(count, -1).argmax(1), side - 2)
    peak = sliding_window_view(scores, (3, 3), (1, 2))[np.arange(count), row, column]
    slope = np.stack([peak[:, 1, 2] - peak[:, 1, 0], peak[:, 2, 1] - peak[:, 0, 1]], 1) / 2
    bend = 2 * peak[:, 1, 1, None] - np.stack([peak[:, 1, ::2].sum(1), peak[:, ::2, 1].sum(1)], 1)
    bend = bend.clip(1e-6)
    shift = np.stack([column, row], 1) + 1 - side // 2 + (slope / bend).clip(-1, 1)
    # A block with one straight edge has a sharp peak only across it, and counts only in that direction.
    sharpness = bend * peak[:, 1, 1, None].clip(1e-6)
    centres = (2 * np.arange(BLOCKS) + 1) / BLOCKS - 1
    terms = np.stack([np.tile(centres, BLOCKS), centres.repeat(BLOCKS), np.ones(count)], 1)
    change = np.zeros((2, 3))
    for tolerance in (4, 2, 1, 1):
        weights = sharpness / (1 + ((shift - terms @ change.T) / tolerance) ** 2) ** 2
        weights /= weights.sum()
        for axis in (0, 1):
            weighted = terms.T * weights[:, axis]
            change[axis] = np.linalg.solve(weighted @ terms + RIDGE * np.eye(3), weighted @ shift[:, axis])
    return change

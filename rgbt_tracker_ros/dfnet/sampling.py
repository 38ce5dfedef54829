"""Boxes drawn around a target, as examples of it and of its background."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rgbt_tracker_ros.core.geometry import iou

SMALLEST = 5.0  # px


@dataclass(frozen=True)
class Sampler:
    gaussian: bool
    shift: float  # the largest move, in mean sides of the target
    scale: float  # the largest factor on the size
    aspect: float = 1.0  # the largest factor on the width, by which the height is divided
    overlap: tuple[float, float] = (0.0, 1.0)  # the IoU with the target that is accepted
    area: tuple[float, float] = (0.0, np.inf)  # and the area, as a multiple of the target's
    inside: bool = False  # move each box wholly into the image, and not only its centre

    def draw(
        self, rng: np.random.Generator, target: ArrayLike, count: int, image_size: ArrayLike | None = None
    ) -> np.ndarray:
        """(count, 4) boxes. If three rounds of rejection leave too few, they repeat, to keep shapes fixed."""
        target = np.asarray(target, float)
        kept = np.empty((0, 4))
        for factor in (2, 4, 8):
            boxes = self._propose(rng, target, factor * (count - len(kept)), image_size)
            overlap, area = iou(boxes, target), boxes[:, 2:].prod(1) / target[2:].prod()
            miss = abs(overlap - overlap.clip(*self.overlap)) + abs(area - area.clip(*self.area))
            kept = np.concatenate([kept, boxes[miss == 0]])
            if len(kept) >= count:
                break
        # A target that fills the image has no true negatives; the nearest miss stands in.
        return np.resize(kept if len(kept) else boxes[miss.argmin()], (count, 4)).astype(np.float32)

    def _propose(
        self, rng: np.random.Generator, target: np.ndarray, count: int, image_size: ArrayLike | None
    ) -> np.ndarray:
        z = (
            (rng.standard_normal((count, 3)) / 2).clip(-1, 1)
            if self.gaussian
            else rng.uniform(-1, 1, (count, 3))
        )
        centres = target[:2] + target[2:] / 2 + self.shift * target[2:].mean() * z[:, :2]
        sizes = (
            target[2:] * self.scale ** z[:, 2:] * self.aspect ** (rng.uniform(-1, 1, (count, 1)) * [1, -1])
        )
        if image_size is not None:
            limit = np.asarray(image_size, float)
            sizes = sizes.clip(SMALLEST, np.maximum(limit - SMALLEST, SMALLEST))
            margin = sizes / 2 if self.inside else 0
            centres = centres.clip(margin, limit - margin)
        return np.hstack([centres - sizes / 2, sizes])


POSITIVES = Sampler(True, 0.1, 1.2, overlap=(0.7, 1))
NEGATIVES = Sampler(False, 1.5, 1.2, overlap=(0, 0.3))
FIRST_NEGATIVES = Sampler(False, 1, 2, 1.1, overlap=(0, 0.5))
EXTRA_NEGATIVES = Sampler(False, 0.3, 2, 1.1, overlap=(0, 0.5))
REGRESSION = Sampler(False, 0.3, 1.5, 1.1, overlap=(0.6, 1), area=(1, 2))
CANDIDATES = Sampler(True, 0.6, 1.05, inside=True)
WIDE_CANDIDATES = Sampler(True, 1.4, 1.05, inside=True)
OFFLINE_POSITIVES = Sampler(True, 0.1, 1.2, 1.1, overlap=(0.7, 1))
OFFLINE_NEGATIVES = Sampler(False, 1, 1.2, 1.1, overlap=(0, 0.5))

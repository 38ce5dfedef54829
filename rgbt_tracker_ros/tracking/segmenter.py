"""What a segmenter must provide: masks in a square window, from a prompt or from memories of the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

SIDE = 224  # pixels of a window: exactly one attention window in the third stage of SAM's encoder
MEMORIES = 4  # of each target


class Mask(NamedTuple):
    logits: np.ndarray  # over the window, above 0 on the object
    quality: float  # its predicted IoU
    presence: float  # the log odds that the object is in the window
    pointer: np.ndarray  # a vector that stands for the object
    features: Any  # of the window, to memorise it by


class Segmenter(Protocol):
    """Keeps nothing between calls. A patch is 8-bit RGB, and gets several rival masks."""

    def prompt(self, patch: np.ndarray, points: np.ndarray) -> list[Mask]:
        """For a click, or for a box's two corners, as rows of x and y."""

    def follow(
        self, patches: Sequence[np.ndarray], memories: Sequence[Sequence[Any]]
    ) -> Callable[[], list[list[Mask]]]:
        """Start on each patch with its MEMORIES: the first view, then the latest. The callable waits."""

    def memorise(self, masks: Sequence[Mask]) -> list[Any]:
        """A memory of each."""

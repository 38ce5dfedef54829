"""What every kind of recording offers."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

DEFAULT_RATE = 30.0  # Hz, for images that carry no time


class Images(NamedTuple):
    """Both cameras' pictures of one instant, in the depth and channels that were stored."""

    number: int  # of the frame, from 0
    stamp: float  # seconds
    visible: np.ndarray | None
    thermal: np.ndarray | None


class Recording(Protocol):
    path: Path

    def __len__(self) -> int:
        """The number of frames."""

    def frames(self, start: int = 0) -> Iterator[Images]:
        """Stream the frames from this one on. A damaged file raises ValueError, naming it."""

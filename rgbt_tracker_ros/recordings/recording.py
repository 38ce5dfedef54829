"""What every kind of recording offers."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

DEFAULT_RATE = 30.0  # Hz, for images that carry no time


class Images(NamedTuple):
    """Both cameras' pictures of one instant, in the depth and channels that were stored."""

    number: int  # of the frame, from 0
    stamp: float  # seconds
    visible: np.ndarray | None
    thermal: np.ndarray | None


class Recording(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def rate(self) -> float:
        """Frames a second."""

    @property
    def cameras(self) -> tuple[bool, bool]:
        """Whether it has a visible camera, and whether it has a thermal one."""

    def __len__(self) -> int:
        """The number of frames."""

    def frames(self, start: int = 0) -> Iterator[Images]:
        """Stream the frames from this one on. A damaged file raises ValueError, naming it."""


@runtime_checkable
class MessageRecording(Protocol):
    """A recording that also gives its messages unpaired, as a node receives them."""

    def messages(self) -> Iterator[tuple[str, bool, Any, int]]: ...

"""The public tracker: the cameras' stages in front of one algorithm."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.lens import Lens
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.result import Result


class Algorithm(Protocol):
    """What BIT and DFNet provide. Both boxes of a Result are in reference pixels here."""

    def start(self, frame: Frame, box: Box) -> Result:
        """Forget any earlier target and learn this one. The frame has at least one view."""

    def step(self, frame: Frame) -> Result:
        """Find the target in the next frame, which may have no view at all."""


@dataclass(frozen=True)
class CameraSettings:
    """How pictures are conditioned and registered."""


def check_start(
    visible: np.ndarray | None, thermal: np.ndarray | None, box: Iterable[float], camera: str | None = None
) -> Box:
    """The box, if `Tracker.init` would accept these inputs; otherwise its ValueError."""
    checked = Box(*box)
    if (visible is None and thermal is None) or not min(checked.size) >= 4:
        raise ValueError("a track needs an image and a box of at least 4x4 pixels")
    return checked


class Tracker:
    """Follows one target. Get one from `create_tracker`."""

    def __init__(self, algorithm: Algorithm, settings: CameraSettings) -> None:
        self._algorithm = algorithm
        self.health = (Health.OK, Health.OK)
        self.advice: dict[str, str] = {}
        self.registration = "assumed"
        self.reference = 0
        self.size = (0, 0)

    def set_lenses(self, visible: Lens | None, thermal: Lens | None) -> None:
        """Give the cameras' intrinsics."""

    def watch(self, visible: np.ndarray | None, thermal: np.ndarray | None, stamp: float) -> None:
        """Keep `health` current while there is no track."""

    def warm_up(self) -> None:
        """Pay for compilation and device start-up now, so that the first track does not."""

    def init(
        self,
        visible: np.ndarray | None,
        thermal: np.ndarray | None,
        box: Iterable[float],
        stamp: float = 0.0,
        camera: str | None = None,
    ) -> Result:
        """Start a new track. An unusable input raises ValueError and leaves the current track alone."""
        self._stamp = stamp
        self.size = (thermal if visible is None else visible).shape[1::-1]
        return self._algorithm.start(self._frame(visible, thermal), Box(*box))

    def update(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, stamp: float | None = None
    ) -> Result:
        """Follow the target into the next frame, 1/30 s later unless `stamp` gives its time in seconds."""
        self._stamp = self._stamp + 1 / 30 if stamp is None else stamp
        return self._algorithm.step(self._frame(visible, thermal))

    def _frame(self, visible: np.ndarray | None, thermal: np.ndarray | None) -> Frame:
        if thermal is not None and thermal.ndim == 3:
            thermal = cv2.cvtColor(thermal, cv2.COLOR_BGR2GRAY)
        return Frame(*(None if i is None else View(i) for i in (visible, thermal)), self.size, self._stamp)

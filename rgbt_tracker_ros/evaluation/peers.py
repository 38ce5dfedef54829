"""OpenCV's trackers behind our trackers' `init` and `update`, for comparison."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import in_colour
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.core.faults import Advice
from rgbt_tracker_ros.core.files import readable
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.core.settings import setting

PEERS = {"csrt": "TrackerCSRT", "kcf": "TrackerKCF", "mil": "TrackerMIL", "nano": "TrackerNano"}


@dataclass(frozen=True)
class PeerSettings:
    nano_models: str = setting("", "The folder with NanoTrack's backbone and head ONNX files.")


class Peer:
    """One of OpenCV's trackers for each target. They see the only picture given, or an even blend of both."""

    # What a Pipeline asks of a Tracker, beyond its results.
    size, reference, registration, searching = (0, 0), 0, "none", True
    health = Health.OK, Health.OK
    faults: ClassVar[Advice] = {}

    def __init__(self, name: str, settings: PeerSettings | None = None) -> None:
        self._name = name
        if not hasattr(cv2, f"{PEERS[name]}_create"):
            raise ValueError(f"this OpenCV has no {PEERS[name]}; install opencv-contrib-python-headless")
        self._options = [_nano_options((settings or PeerSettings()).nano_models)] if name == "nano" else []
        self.results: dict[int, Result] = {}
        self.primary = 0
        self._trackers: dict[int, Any] = {}
        self._ids = count(1)

    def warm_up(self) -> None:
        """OpenCV's trackers are compiled already."""

    def set_intrinsics(self, *intrinsics: object) -> None:
        """They use no calibration."""

    def init(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, box: Iterable[float], stamp: float = 0.0
    ) -> Result:
        self._image, self._weights = one_picture(visible, thermal)
        self.select(self.add(box, replace=True))
        return self.results[self.primary]

    def update(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, stamp: float | None = None
    ) -> Result:
        self.watch(visible, thermal)
        return self.results[self.primary]

    def watch(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, stamp: float | None = None
    ) -> None:
        self._image, self._weights = one_picture(visible, thermal)
        self.results = {target: self._step(target) for target in self._trackers}

    def add(self, box: Iterable[float], camera: str | None = None, replace: bool = False) -> int:
        first = Box(*map(float, box))
        tracker = getattr(cv2, f"{PEERS[self._name]}_create")(*self._options)
        try:
            tracker.init(self._image, tuple(round(value) for value in first))
        except cv2.error as error:
            raise ValueError(f"{self._name} cannot start on the box {tuple(first)}: {error.err}") from None
        if replace:
            self._trackers, self.results = {}, {}
        target = next(self._ids)
        self._trackers[target] = tracker
        self.results[target] = Result(first, State.TRACKING, 1.0, self._weights)
        return target

    def box_at(self, *click: object) -> Box:
        raise ValueError(f"{self._name} cannot find the object at a point; give it a box")

    def remove(self, target: int) -> None:
        del self._trackers[target], self.results[target]

    def select(self, target: int) -> None:
        self.primary = target

    def _step(self, target: int) -> Result:
        tracker = self._trackers[target]
        try:
            found, box = tracker.update(self._image)
        except cv2.error:  # as when the box has left the image
            found = False
        if not found:
            return Result(
                self.results[target].box, State.LOST, 0.0, self._weights, "OpenCV reports a failure"
            )
        confidence = tracker.getTrackingScore() if self._name == "nano" else 1.0
        return Result(Box(*map(float, box)), State.TRACKING, confidence, self._weights)


def _nano_options(folder: str) -> Any:
    options = cv2.TrackerNano_Params()  # type: ignore[attr-defined]
    for option, pattern in (("backbone", "*backbone*.onnx"), ("neckhead", "*head*.onnx")):
        files = sorted(Path(folder).glob(pattern))
        if not folder or not files:
            raise ValueError(f"nano needs a folder with {pattern} in it; name one with --nano-models")
        if readable(str(files[0])) != str(files[0]):  # OpenCV crashes on such a name
            raise ValueError(f"OpenCV cannot open {files[0]}; move it to a path that is UTF-8")
        setattr(options, option, str(files[0]))
    return options


def one_picture(visible: np.ndarray | None, thermal: np.ndarray | None) -> tuple[np.ndarray | None, Weights]:
    """The only camera's image or an even blend of both, in 8-bit colour, and each camera's share of it."""
    if thermal is not None and thermal.ndim == 3:
        thermal = cv2.cvtColor(thermal, cv2.COLOR_BGR2GRAY)
    if thermal is None:
        return None if visible is None else _bgr8(visible), Weights(float(visible is not None), 0.0)
    if visible is None:
        return _bgr8(thermal), Weights(0.0, 1.0)
    heat = _bgr8(thermal)
    if heat.shape[:2] != visible.shape[:2]:
        heat = cv2.resize(heat, visible.shape[1::-1])
    return cv2.addWeighted(_bgr8(visible), 0.5, heat, 0.5, 0), Weights(0.5, 0.5)


def _bgr8(image: np.ndarray) -> np.ndarray:
    if image.dtype != np.uint8:
        image = cv2.normalize(image, image.copy(), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return in_colour(image)

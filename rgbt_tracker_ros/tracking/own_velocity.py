"""The velocity against the ground, quick enough to steer by. The prediction keeps a smoother one."""

from __future__ import annotations

import math

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, transformed

LAG = 0.07  # seconds; the time constant of the average
JUMP = 0.15  # target sizes by which one step may depart from the velocity, and be believed at once


class OwnVelocity:
    """A short running mean of the box's steps, less the camera's."""

    def __init__(self, box: Box) -> None:
        self._velocity = np.zeros(2)  # pixels a second
        self._weight = 0.0  # of the steps so far, so that the mean does not start from rest
        self._last: np.ndarray | None = box.centre  # where it was last seen, carried along with the ground
        self._seconds = 0.0  # since then
        self._jump: np.ndarray | None = None  # the velocity of the last step, if that was not believed

    def update(self, frame: Frame, seen: Box | None, predicted: tuple[float, float]) -> tuple[float, float]:
        """`seen` is the box if this frame measured it. Without a step, the predicted velocity stands in."""
        self._seconds += frame.elapsed
        if frame.change is not IDENTITY or frame.remapping is not IDENTITY:
            self._velocity, self._last = frame.change[:2, :2] @ self._velocity, None
        if frame.motion is not IDENTITY:
            self._velocity = frame.motion[:2, :2] @ self._velocity
            self._last = None if self._last is None else transformed(self._last, frame.motion)
        # A slow camera's repeated picture would read as a standstill, and its next one as a leap.
        repeated = seen is not None and all(view.repeated for view in frame.views if view)
        if self._seconds > 0 and not (repeated and self._seconds < 2 * LAG):
            if seen is None or self._last is None:
                self._average(np.array(predicted))
            else:
                self._step((seen.centre - self._last) / self._seconds, math.sqrt(seen.width * seen.height))
            self._last, self._seconds = seen.centre if seen else None, 0.0
        x, y = self._velocity.tolist()
        return x, y

    def _step(self, velocity: np.ndarray, size: float) -> None:
        """A lone jump is a corrected box, or a jolt of the camera that went unmeasured. Real ones repeat."""
        surprise = math.dist(velocity, self._velocity)
        repeats = self._jump is not None and math.dist(velocity, self._jump) < surprise
        if repeats or surprise * min(self._seconds, 1 / 30) < JUMP * size:
            self._average(velocity)
        else:
            self._jump = velocity

    def _average(self, velocity: np.ndarray) -> None:
        share = -math.expm1(-self._seconds / LAG)
        self._weight += share * (1 - self._weight)
        self._velocity = self._velocity + share / self._weight * (velocity - self._velocity)
        self._jump = None

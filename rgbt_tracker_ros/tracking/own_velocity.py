"""The velocity against the ground, quick enough to steer by. The prediction keeps a smoother one."""

from __future__ import annotations

import math

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, mapped_point, mapped_vector

LAG = 0.07  # seconds; the time constant of the average
JUMP = 0.15  # target sizes by which one step may depart from the velocity, and be believed at once


class OwnVelocity:
    """A short running mean of the box's steps, less the camera's."""

    def __init__(self, box: Box) -> None:
        self._velocity = 0j  # pixels a second
        self._weight = 0.0  # of the steps so far, so that the mean does not start from rest
        self._last: complex | None = box.position  # where it was last seen, carried along with the ground
        self._seconds = 0.0  # since then
        self._jump: complex | None = None  # the velocity of the last step, if that was not believed

    def update(self, frame: Frame, seen: Box | None, predicted: tuple[float, float]) -> tuple[float, float]:
        """`seen` is the box if this frame measured it. Without a step, the predicted velocity stands in."""
        self._seconds += frame.elapsed
        if frame.change is not IDENTITY or frame.remapping is not IDENTITY:
            self._velocity, self._last = mapped_vector(self._velocity, frame.change), None
        if frame.motion is not IDENTITY:
            self._velocity = mapped_vector(self._velocity, frame.motion)
            self._last = None if self._last is None else mapped_point(self._last, frame.motion)
        # A slow camera's repeated picture would read as a standstill, and its next one as a leap.
        repeated = seen is not None and all(view.repeated for view in frame.views if view)
        if self._seconds > 0 and not (repeated and self._seconds < 2 * LAG):
            if seen is None or self._last is None:
                self._average(complex(*predicted))
            else:
                self._step((seen.position - self._last) / self._seconds, seen.side)
            self._last, self._seconds = seen.position if seen else None, 0.0
        return self._velocity.real, self._velocity.imag

    def _step(self, velocity: complex, size: float) -> None:
        """A lone jump is a corrected box, or a jolt of the camera that went unmeasured. Real ones repeat."""
        surprise = abs(velocity - self._velocity)
        repeats = self._jump is not None and abs(velocity - self._jump) < surprise
        if repeats or surprise * min(self._seconds, 1 / 30) < JUMP * size:
            self._average(velocity)
        else:
            self._jump = velocity

    def _average(self, velocity: complex) -> None:
        share = -math.expm1(-self._seconds / LAG)
        self._weight += share * (1 - self._weight)
        self._velocity += share / self._weight * (velocity - self._velocity)
        self._jump = None

"""Where the target should be next, given its own motion and the camera's."""

from __future__ import annotations

import math

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, transformed

VELOCITY_TIME = 0.4  # seconds over which velocity is averaged
FADE_TIME = 2.0  # seconds over which a hidden target is assumed to come to rest
LEAST_SPREAD = 0.15  # target sizes
LEAST_ROLL = 0.35  # radians a second
LEAST_ZOOM = 0.025  # in one frame
RIGHTING = 0.1  # radians a second by which the window returns upright, so that errors of angle do not add up
DRIFT = 1.0  # target sizes a second by which a hidden target's place grows uncertain


class Motion:
    """A constant-velocity prediction that knows how wrong it has lately been."""

    def __init__(self, box: Box, angle: float = 0.0) -> None:
        self.box, self.angle = box, angle
        self._own = np.zeros(2)  # pixels a second, with the camera's motion taken out
        self._camera = np.zeros(2)
        self._squared_error = 0.1**2
        self._age = 0.05
        self._since_fix = 0.0
        self._hidden_for = 0.0

    @property
    def velocities(self) -> list[tuple[float, float]]:
        """In pixels a second: of the box in the image, and of the target against the ground."""
        return [(x, y) for x, y in ((self._own + self._camera).tolist(), self._own.tolist())]

    @property
    def speed(self) -> float:
        """Against the ground, in target sizes a second."""
        return math.hypot(*self._own.tolist()) / math.sqrt(self.box.width * self.box.height)

    @property
    def error(self) -> float:
        """By how many target sizes the prediction has lately missed."""
        return math.sqrt(self._squared_error)

    def nearness(self, box: Box) -> float:
        """1 for a box on the prediction, and 0 for one far beyond its likely error."""
        spread = LEAST_SPREAD + 3 * self.error + DRIFT * self._hidden_for
        x, y, width, height = self.box
        right, down = box.x - x + (box.width - width) / 2, box.y - y + (box.height - height) / 2
        return math.exp(-(right**2 + down**2) / (2 * spread**2 * width * height))

    def predict(self, frame: Frame) -> None:
        if frame.change is not IDENTITY:
            linear = frame.change[:2, :2]
            self.box, self._own, self._camera = (
                self.box.mapped(frame.change),
                linear @ self._own,
                linear @ self._camera,
            )
        seconds, image_size, centre = frame.elapsed, frame.size, self.box.centre
        camera_shift = transformed(centre, frame.motion) - centre
        if self._since_fix:
            self._hidden_for += seconds
            self._own *= math.exp(-seconds / FADE_TIME)
        self._since_fix += seconds
        self._age += seconds
        self._camera += (camera_shift - self._camera * seconds) / max(VELOCITY_TIME, seconds)
        self._roll_and_zoom(frame)
        x, y, width, height = self.box
        right, down = (self._own * min(seconds, 1.0) + camera_shift).tolist()
        # A target that has left waits just outside the border.
        x, y = min(max(x + right, -width), image_size[0]), min(max(y + down, -height), image_size[1])
        self.box = Box(x, y, width, height)

    def _roll_and_zoom(self, frame: Frame) -> None:
        """A slow roll or zoom of the ground is often parallax, and the filters can follow a real one."""
        cos, sin = frame.motion[:2, 0].tolist()
        roll, zoom = math.atan2(sin, cos), math.hypot(cos, sin)
        self._own = frame.motion[:2, :2] @ self._own
        if abs(roll) > LEAST_ROLL * max(frame.elapsed, 1 / 30):
            self.angle = math.remainder(self.angle + roll, math.tau)
        else:
            self.angle = math.copysign(max(abs(self.angle) - RIGHTING * frame.elapsed, 0.0), self.angle)
        if abs(zoom - 1) > LEAST_ZOOM and self._hidden_for < 1:
            self.box = Box.around(self.box.centre, zoom * self.box.size).limited(frame.size)

    def correct(self, box: Box, weight: float) -> None:
        """The target was seen here. `weight`, from 0 to 1, is how much that may change the velocity."""
        error = box.centre - self.box.centre
        self._own += error * (weight / max(min(self._age, VELOCITY_TIME), self._since_fix))
        if not self._hidden_for:
            squared = float(error @ error) / (box.width * box.height)
            self._squared_error += 0.1 * weight * (squared - self._squared_error)
        self._since_fix = self._hidden_for = 0.0
        self.box = box

    def lean(self, box: Box, share: float) -> None:
        """Something faint was seen here: move a share of the way, and keep the velocity."""
        self.box = self.box.moved(share * (box.centre - self.box.centre))

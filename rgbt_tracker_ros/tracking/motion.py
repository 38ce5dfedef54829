"""Where the target should be next, given its own motion and the camera's."""

from __future__ import annotations

import math

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, mapped_point, mapped_vector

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
        self._own = 0j  # pixels a second, with the camera's motion taken out
        self._camera = 0j
        self._squared_error = 0.1**2
        self._age = 0.05
        self._since_fix = 0.0
        self._hidden_for = 0.0

    @property
    def velocities(self) -> list[tuple[float, float]]:
        """In pixels a second: of the box in the image, and of the target against the ground."""
        return [(each.real, each.imag) for each in (self._own + self._camera, self._own)]

    @property
    def speed(self) -> float:
        """Against the ground, in target sizes a second."""
        return abs(self._own) / self.box.side

    @property
    def error(self) -> float:
        """By how many target sizes the prediction has lately missed."""
        return math.sqrt(self._squared_error)

    def nearness(self, box: Box) -> float:
        """1 for a box on the prediction, and 0 for one far beyond its likely error."""
        spread = LEAST_SPREAD + 3 * self.error + DRIFT * self._hidden_for
        return math.exp(-((abs(box.position - self.box.position) / (spread * self.box.side)) ** 2) / 2)

    def predict(self, frame: Frame) -> None:
        if frame.change is not IDENTITY:
            self.box = self.box.mapped(frame.change)
            self._own = mapped_vector(self._own, frame.change)
            self._camera = mapped_vector(self._camera, frame.change)
        seconds, image_size, centre = frame.elapsed, frame.size, self.box.position
        camera_shift = mapped_point(centre, frame.motion) - centre
        if self._since_fix:
            self._hidden_for += seconds
            self._own *= math.exp(-seconds / FADE_TIME)
        self._since_fix += seconds
        self._age += seconds
        self._camera += (camera_shift - self._camera * seconds) / max(VELOCITY_TIME, seconds)
        self._roll_and_zoom(frame)
        x, y, width, height = self.box
        step = self._own * min(seconds, 1.0) + camera_shift
        # A target that has left waits just outside the border.
        x, y = min(max(x + step.real, -width), image_size[0]), min(max(y + step.imag, -height), image_size[1])
        self.box = Box(x, y, width, height)

    def _roll_and_zoom(self, frame: Frame) -> None:
        """A slow roll or zoom of the ground is often parallax, and the filters can follow a real one."""
        cos, sin = frame.motion.item(0, 0), frame.motion.item(1, 0)
        roll, zoom = math.atan2(sin, cos), math.hypot(cos, sin)
        self._own = mapped_vector(self._own, frame.motion)
        if abs(roll) > LEAST_ROLL * max(frame.elapsed, 1 / 30):
            self.angle = math.remainder(self.angle + roll, math.tau)
        else:
            self.angle = math.copysign(max(abs(self.angle) - RIGHTING * frame.elapsed, 0.0), self.angle)
        if abs(zoom - 1) > LEAST_ZOOM and self._hidden_for < 1:
            self.box = self.box.resized(zoom * self.box.width, zoom * self.box.height).limited(frame.size)

    def correct(self, box: Box, weight: float) -> None:
        """The target was seen here. `weight`, from 0 to 1, is how much that may change the velocity."""
        error = box.position - self.box.position
        self._own += error * (weight / max(min(self._age, VELOCITY_TIME), self._since_fix))
        if not self._hidden_for:
            squared = (abs(error) / box.side) ** 2
            self._squared_error += 0.1 * weight * (squared - self._squared_error)
        self._since_fix = self._hidden_for = 0.0
        self.box = box

    def lean(self, box: Box, share: float) -> None:
        """Something faint was seen here: move a share of the way, and keep the velocity."""
        self.box = self.box.at(self.box.position + share * (box.position - self.box.position))

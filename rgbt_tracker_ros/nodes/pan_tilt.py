"""An example to copy: steers a pan-tilt gimbal after the primary target. See docs/gimbal.md."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Twist, Vector3Stamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.node_settings import PanTiltSettings
from rgbt_tracker_ros.nodes.main import ros_process
from rgbt_tracker_ros.nodes.parameters import declare_fixed

WATCH_PERIOD = 0.05  # seconds between two looks for silence, and two commands to stand still


class PanTilt(Node):
    """The command is the camera's rate of turn, as in REP 103: z pans to the left, and y tilts down."""

    def __init__(self) -> None:
        super().__init__("pan_tilt")
        self._settings = declare_fixed(self, PanTiltSettings)
        self._in_sight = False
        self._error = np.zeros(2)  # radians to the left and down
        self._bearing_time = -math.inf
        self._steered_time = -math.inf
        self._command = self.create_publisher(Twist, "gimbal/cmd_vel", 1)
        for kind, topic, callback in (
            (Target, "target", self._on_target),
            (Vector3Stamped, "bearing", self._on_bearing),
            (Vector3Stamped, "bearing_rate", self._on_rate),
        ):
            self.create_subscription(kind, f"rgbt_tracker/{topic}", callback, qos_profile_sensor_data)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(WATCH_PERIOD, self._watch, clock=steady)

    def stop(self) -> None:
        self._command.publish(Twist())

    def _on_target(self, target: Any) -> None:
        self._in_sight = target.state in (Target.TRACKING, Target.COASTING)
        if not self._in_sight:
            self.stop()

    def _on_bearing(self, bearing: Any) -> None:
        ray = bearing.vector  # in the optical frame: x right, y down, z forward
        self._error = np.array([-math.atan2(ray.x, ray.z), math.atan2(ray.y, math.hypot(ray.x, ray.z))])
        self._bearing_time = time.monotonic()

    def _on_rate(self, rate: Any) -> None:
        """The tracker sends this after each bearing."""
        feed_forward = -rate.vector.y, -rate.vector.x
        turn = self._settings.gain * self._error + feed_forward
        if self._in_sight and self._is_fresh(self._bearing_time) and np.isfinite(turn).all():
            limit, command = math.radians(self._settings.max_rate), Twist()
            command.angular.z, command.angular.y = turn.clip(-limit, limit).tolist()
            self._command.publish(command)
            self._steered_time = self._bearing_time

    def _watch(self) -> None:
        if not self._is_fresh(self._steered_time):
            self.stop()

    def _is_fresh(self, moment: float) -> bool:
        return time.monotonic() - moment < self._settings.timeout


def main() -> int:
    with ros_process(PanTilt) as (node, running):
        try:
            while running():
                rclpy.spin_once(node)
        finally:
            node.stop()
    return 0


if __name__ == "__main__":
    sys.exit(main())

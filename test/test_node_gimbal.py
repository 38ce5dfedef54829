"""The tracker and the pan-tilt example, each in its own process, steering a simulated gimbal over DDS."""

import math
import signal
import sys

from live import frame_of, rig, stamp  # noqa: F401

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Twist
from rgbt_tracker_ros.msg import Target
from scenes import Scene

from rgbt_tracker_ros import Box

WINDOW, FOV = np.array([320, 240]), 20.0  # pixels; degrees across
FOCAL = WINDOW[0] / 2 / math.tan(math.radians(FOV / 2))
VELOCITY = np.array([90, -30])  # of the walker, in pixels a second


class Gimbal:
    """A window on a wide scene, which turns by the newest command. Its time counts frames."""

    def __init__(self, rig):
        self.rig, self.scene, self.frame, self.aim = rig, Scene((900, 560)), -1, np.array([200.0, 360])
        rig.start(horizontal_fov=FOV)
        self.rates = rig.listen("bearing_rate")
        program = [sys.executable, "-m", "rgbt_tracker_ros.nodes.pan_tilt"]
        self.pilot = rig.spawn([*program, "--ros-args", "-r", f"__ns:={rig.namespace}", "-p", "timeout:=1"])
        self.commands = rig.listen("gimbal/cmd_vel", Twist)
        rig.wait(lambda: self.commands and rig.node.count_subscribers("rgbt_tracker/bearing_rate") == 2)

    @property
    def walker(self):
        return Box.around((260, 390) + VELOCITY * self.frame / 30, (40, 60))

    @property
    def turn(self):
        """In pixels a second, to the right and down."""
        angular = self.commands[-1].message.angular
        return np.array([-angular.z, angular.y]) * FOCAL

    def step(self, hidden=False):
        self.frame, self.aim = self.frame + 1, self.aim + self.turn / 30
        shift, count = np.c_[np.eye(2), WINDOW / 2 - self.aim], len(self.commands)
        images = self.scene.render(*[self.walker] * (not hidden))
        self.rig.send(*(cv2.warpAffine(image, shift, WINDOW.tolist()) for image in images), stamp(self.frame))
        target = self.rig.target_at(stamp(self.frame))
        self.rig.wait(lambda: len(self.commands) > count)
        return target

    def start(self):
        assert self.rig.init_target(self.walker.moved(WINDOW / 2 - self.aim)).success
        self.rig.wait(lambda: self.step() and self.turn.any())


def test_the_gimbal_centres_a_walker_and_stops_on_lost_on_silence_and_on_exit(rig):
    gimbal = Gimbal(rig)
    gimbal.step()
    assert not gimbal.turn.any()
    gimbal.start()
    errors = [gimbal.step() and math.dist(gimbal.walker.centre, gimbal.aim) for _ in range(50)]
    assert np.median(errors[-15:]) < 5  # the bearing alone would trail by 24 pixels
    rates = [[rate.vector.x, rate.vector.y, rate.vector.z] for rate, _ in gimbal.rates[-10:]]
    assert np.mean(rates, axis=0) * FOCAL == pytest.approx([-VELOCITY[1], VELOCITY[0], 0], abs=6)

    while gimbal.step(hidden=True).state != Target.LOST:
        assert gimbal.frame < 120
    gimbal.step(hidden=True)
    assert not gimbal.turn.any()
    assert frame_of(gimbal.rates[-1].message) < gimbal.frame - 1

    gimbal.aim = gimbal.walker.centre
    gimbal.step()
    gimbal.start()
    rig.wait(lambda: not gimbal.turn.any())  # the cameras are silent, and the patient tracker says nothing
    assert rig.targets[-1].message.state == Target.TRACKING

    rig.wait(lambda: gimbal.step() and gimbal.turn.any())
    gimbal.pilot.send_signal(signal.SIGINT)
    assert gimbal.pilot.wait(30) == 0
    rig.wait(lambda: not gimbal.turn.any())

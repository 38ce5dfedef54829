"""The velocity that a gimbal steers by, and the camera motion that it rests on."""

import cv2
import numpy as np
import pytest
from scenes import Scene, make_tracker, texture

from rgbt_tracker_ros import Box, State
from rgbt_tracker_ros.cameras.ego_motion import EgoMotion
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.tracking.own_velocity import OwnVelocity

SIZE = 320, 240


def window(image, corner):
    return cv2.warpAffine(image, np.array([[1.0, 0, -corner[0]], [0, 1, -corner[1]]]), SIZE)


def own_velocities(target_xs, camera_xs, rate=30):
    """The x of `own_velocity` on each frame, for these places of the target and the camera in the world."""
    scene, tracker, found = Scene(), make_tracker("bit"), []
    for frame, (x, camera) in enumerate(zip(target_xs, camera_xs, strict=True)):
        images = [window(image, (camera, 110)) for image in scene.render(Box(x, 200, 40, 60))]
        if frame == 0:
            result = tracker.init(*images, (x - camera, 90, 40, 60), stamp=0.0)
        else:
            result = tracker.update(*images, stamp=frame / rate)
        assert result.state == State.TRACKING
        found.append(result.own_velocity[0])
    return np.array(found)


@pytest.mark.parametrize("rate", [10, 30, 60])
@pytest.mark.parametrize("follows", [False, True])
def test_own_velocity_lags_a_start_and_a_stop_by_less_than_100_ms(rate, follows):
    speeds = np.repeat([0, 120, 0], rate // 2 + 1)
    xs = 250 + np.cumsum(speeds) / rate
    found = own_velocities(xs, 110 + follows * (xs - 250), rate)
    start, stop = np.split((speeds - found) / 120 / rate, 3)[1:]
    # A step's lag is the area between the two curves. A frame shows the half interval before it.
    assert max(start.sum(), -stop.sum()) + 0.5 / rate < 0.1
    assert np.abs(np.split(found - speeds, 3))[:, -1].max() < 15


def test_a_jolt_of_the_camera_is_not_the_targets_motion():
    frames = np.arange(24)
    found = own_velocities(300 + 2.0 * frames, 110 + 2.0 * frames + 100 * (frames >= 12))
    assert found[6:] == pytest.approx(60, abs=25)


def test_a_lone_jump_of_the_box_is_ignored_and_one_that_repeats_is_believed():
    frame = Frame(View(np.zeros((9, 9))), None, SIZE, 1 / 30)

    def last(*xs):
        velocity = OwnVelocity(Box(0, 0, 20, 20))
        return [velocity.update(frame, Box(x, 0, 20, 20), (0, 0))[0] for x in xs][-1]

    assert last(1, 2, 3, 14) == last(1, 2, 3, 14, 5) == last(1, 2, 3, 14, 15) == pytest.approx(30)
    assert last(1, 2, 3, *range(13, 100, 10)) == pytest.approx(300, rel=0.05)


def test_repeated_pictures_are_no_standstill():
    velocity, found = OwnVelocity(Box(0, 0, 40, 60)), []
    for count in range(1, 13):
        frame = Frame(None, View(np.zeros((9, 9)), repeated=count % 3 > 0), SIZE, 1 / 27)
        found.append(velocity.update(frame, Box(count // 3 * 3, 0, 40, 60), (0, 0))[0])
    assert found[2:] == pytest.approx([27] * 10)


def test_a_slow_pan_is_measured_in_full_although_a_group_walks_along_with_it():
    rng, motion = np.random.default_rng(0), EgoMotion()
    ground, group = texture(rng, (400, 240), 10, 60, 180), texture(rng, (180, 130), 8, 0, 255)
    shifts = []
    for frame in range(10):
        image = window(ground, (0.7 * frame, 0))
        image[30:160, 50:230] = group
        shifts.append(motion.follow(Frame(View(image), None, SIZE, 1 / 30))[0] @ (160, 120, 1) - 160)
    assert shifts[1:] == pytest.approx([-0.7] * 9, abs=0.12)

"""What a robot needs of the loop that `bit` and `dfnet` share."""

import cv2
import numpy as np
import pytest
from scenes import Scene, make_tracker, texture, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.core.geometry import iou


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture(params=["bit", "dfnet"])
def name(request):
    return request.param


def started(name, scene, *others, **settings):
    """A tracker that has followed the walk up to frame 29."""
    tracker = make_tracker(name, **settings)
    tracker.init(*scene.render(walk(0), *others), walk(0))
    for frame in range(1, 30):
        result = tracker.update(*scene.render(walk(frame), *others))
    assert result.state == State.TRACKING
    return tracker


def test_position_is_finer_than_a_pixel_and_velocity_is_per_second(name, scene):
    tracker, errors = started(name, scene), []
    for frame in range(30, 40):
        result = tracker.update(*scene.render(walk(frame)))
        errors.append(result.box.centre - walk(frame).centre)
    assert np.ptp(errors, axis=0).max() < 1
    assert abs(np.mean(errors, axis=0)).max() < 1  # the outline has a steady offset of its own
    assert result.velocity == pytest.approx((60, 0), abs=6)
    assert result.confidence > 0.8


@pytest.mark.parametrize(("wider", "taller"), [(1.8, 1.8), (0.55, 0.55), (1.4, 0.9)])
def test_scale_and_aspect_are_followed(name, scene, wider, taller):
    tracker = started(name, scene)
    for share in np.linspace(0, 1, 60):
        box = Box.around(walk(30).centre, walk(30).size * np.array([wider, taller]) ** share)
        result = tracker.update(*scene.render(box))
    assert result.box.size == pytest.approx(box.size, rel=0.1)


@pytest.mark.parametrize("spoilt", [0, 1])
def test_the_weight_moves_to_the_camera_that_sees(name, scene, spoilt):
    tracker = started(name, scene)
    for frame in range(30, 45):
        images = list(scene.render(walk(frame)))
        images[spoilt] = scene.rng.integers(100, 130, images[spoilt].shape, np.uint8)
        result = tracker.update(*images)
        assert result.state == State.TRACKING
    assert iou(result.box, walk(44)) > 0.8
    assert (result.weights.visible, result.weights.thermal)[spoilt] < 0.25


def test_a_hidden_target_is_predicted_and_picked_up(name, scene):
    tracker = started(name, scene)
    for frame in range(30, 45):
        result = tracker.update(*scene.render())
        assert result.state == State.COASTING
        assert result.reason
        assert iou(result.box, walk(frame)) > 0.5
    assert tracker.update(*scene.render(walk(45))).state == State.TRACKING


def test_the_prediction_moves_with_the_camera(name, scene):
    tracker = started(name, scene)
    for frame in range(1, 11):
        result = tracker.update(*(np.roll(image, 14 * frame, 0) for image in scene.render()))
    assert iou(result.box, walk(39).moved((0, 140))) > 0.5


def test_a_lost_target_is_found_anywhere(name, scene):
    tracker, elsewhere = started(name, scene), Box(40, 380, 44, 66)
    states = [tracker.update(*scene.render()).state for _ in range(40)]
    assert states == sorted(states)
    assert states[0] == State.COASTING
    assert states[25] == State.LOST
    results = [tracker.update(*scene.render(elsewhere)) for _ in range(15)]
    assert results[-1].state == State.TRACKING
    assert iou(results[-1].box, elsewhere) > 0.7


def test_a_tiny_target_in_a_large_image_is_found_near_where_it_vanished():
    scene, tracker = Scene((1920, 1080)), create_tracker("bit")
    first, again = Box(900, 500, 10, 12), Box(960, 470, 10, 12)
    shown, hidden, back = ([scene.render(*boxes) for _ in range(2)] for boxes in ([first], [], [again]))
    tracker.init(*shown[1], first)
    for images in shown * 10 + hidden * 25 + back * 8:
        result = tracker.update(*images)
    assert result.state == State.TRACKING
    assert iou(result.box, again) > 0.6


@pytest.mark.parametrize("again", [Box(700, 950, 10, 10), Box(1800, 100, 10, 10), Box(60, 620, 10, 10)])
def test_a_tiny_target_that_returns_anywhere_in_a_large_image_is_found_within_30_frames(again):
    scene, tracker, first = Scene((1920, 1080)), create_tracker("bit"), Box(300, 200, 10, 10)
    shown, hidden, back = (  # through a lens, which resolves no single pixel
        [(cv2.GaussianBlur(scene.render(*boxes)[0], (0, 0), 0.7), None) for _ in range(2)]
        for boxes in ([first], [], [again])
    )
    tracker.init(*shown[1], first)
    for images in shown * 10 + hidden * 25 + back * 15:
        result = tracker.update(*images)
    assert result.state == State.TRACKING
    assert iou(result.box, again) > 0.6


@pytest.mark.parametrize("twin", [Box(380, 265, 40, 60), Box(60, 380, 40, 60)])
def test_a_twin_that_was_seen_beside_the_target_is_never_taken_for_it(name, scene, twin):
    tracker = started(name, scene, twin)
    assert all(tracker.update(*scene.render(twin)).state != State.TRACKING for _ in range(60))


def test_a_stranger_that_walks_by_after_the_target_has_gone_is_never_claimed(name, scene):
    tracker, stranger = started(name, scene), scene.new_looks()
    for _ in range(30):
        tracker.update(*scene.render())
    for frame in range(15, 90):
        result = tracker.update(*scene.render(walk(frame).moved((0, 15)), looks=[stranger]))
        assert result.state != State.TRACKING


def test_an_occluder_is_not_learned(name, scene):
    tracker = started(name, scene)
    wall = texture(scene.rng, (120, 200), 10, 0, 255)
    for frame in range(30, 110):
        visible, thermal = scene.render(walk(frame))
        visible[130:330, 385:505], thermal[130:330, 385:505] = wall[..., None], wall // 2
        result = tracker.update(visible, thermal)
        assert result.state != State.TRACKING or iou(result.box, walk(frame)) > 0.4
    for frame in range(110, 120):
        result = tracker.update(*scene.render(walk(frame)))
    assert result.state == State.TRACKING
    assert iou(result.box, walk(119)) > 0.7


def test_time_limits_run_on_seconds_and_the_search_ends(name, scene):
    tracker = started(name, scene, give_up_time=5)
    assert tracker.update(*scene.render(), stamp=1.2).state == State.COASTING
    assert tracker.update(*scene.render(), stamp=3.0).state == State.LOST
    results = [
        tracker.update(*scene.render(walk(29) if stamp > 7 else walk(-999)), stamp) for stamp in (7, 8, 9)
    ]
    assert results[-1].state == State.LOST
    assert "gave up" in results[-1].reason


def test_parallax_is_followed_in_the_thermal_box(name, scene):
    tracker = started(name, scene)
    for frame in range(30, 110):
        seen_by_thermal = walk(frame).moved((0, min(frame - 30, 60) / 4))
        result = tracker.update(scene.render(walk(frame))[0], scene.render(seen_by_thermal)[1])
    assert iou(result.box, walk(109)) > 0.8
    assert iou(result.thermal_box, seen_by_thermal) > 0.8


@pytest.mark.parametrize(("degrees", "zoom"), [(3, 1), (0, 1.04)])
def test_the_track_rolls_and_zooms_with_the_camera(scene, degrees, zoom):
    tracker, box = make_tracker("bit"), Box(340, 170, 40, 60)
    tracker.init(*scene.render(box), box)
    for frame in range(1, 26):
        turn = cv2.getRotationMatrix2D((320, 240), degrees * frame, zoom**frame)
        result = tracker.update(*(cv2.warpAffine(image, turn, (640, 480)) for image in scene.render(box)))
        assert result.state == State.TRACKING
    assert iou(result.box, box.mapped(np.vstack([turn, [0, 0, 1]]))) > 0.7
    assert np.hypot(*result.own_velocity) < 0.2 * np.hypot(*result.velocity)


def test_a_detection_finds_a_lost_target_sooner_and_a_bystander_s_is_ignored():
    scene, first = Scene((1920, 1080)), Box(200, 200, 16, 24)
    back, bystander, stranger = Box(1500, 800, 16, 24), Box(260, 220, 16, 24), scene.new_looks()
    tracker = make_tracker("bit")
    shown, hidden, again = (
        [scene.render(bystander, *boxes, looks=[stranger, *[scene.looks] * len(boxes)]) for _ in range(2)]
        for boxes in ([first], [], [back])
    )
    tracker.init(*shown[1], first)
    for images in shown * 5:
        tracker.suggest([bystander, first])
        tracker.update(*images)
    for images in hidden * 15:
        tracker.suggest([bystander, (1, 2, np.nan, 4)])
        assert tracker.update(*images).state != State.TRACKING
    for images in again * 5:
        tracker.suggest([bystander, back])
        result = tracker.update(*images)
    assert iou(result.box, back) > 0.6


def test_a_detection_corrects_the_box_of_the_track_that_exists(scene):
    plain, helped = started("bit", scene), started("bit", scene)
    for frame in range(30, 60):
        images, taller = scene.render(walk(frame)), walk(frame)._replace(height=78)
        helped.suggest([taller])
        heights = [tracker.update(*images).box.height for tracker in (plain, helped)]
    assert heights[0] + 6 < heights[1] < 80

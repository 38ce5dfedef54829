"""What `init` and `update` accept, and what they refuse."""

import cv2
import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.core.geometry import iou

SCENE = Scene()
FRAMES = [SCENE.render(walk(number)) for number in range(8)]
VISIBLE, THERMAL = FRAMES[0]


def read_only(image):
    image = image.copy()
    image.flags.writeable = False
    return image


def with_holes(image):
    image = image.astype(np.float32)
    image[::7, ::11], image[3::17, ::13] = np.nan, np.inf
    return image


FORMS = {
    "read-only": read_only,
    "column-major": np.asfortranarray,
    "upside down in memory": lambda image: image[::-1].copy()[::-1],
    "every other column": lambda image: image.repeat(2, 1)[:, ::2],
    "0 to 1": lambda image: image / 255,
    "half floats": lambda image: image.astype(np.float16),
    "16-bit": lambda image: image.astype(np.uint16) * 257,
    "12-bit, big-endian": lambda image: (image.astype(np.uint16) * 16).astype(">u2"),
    "64-bit integers": lambda image: image.astype(np.int64),
    "one channel": lambda image: np.atleast_3d(image)[..., :1],
    "four channels": lambda image: np.atleast_3d(image)[..., [0, 0, 0, 0]],
    "reversed channels": lambda image: np.atleast_3d(image)[..., [0, 0, 0]].copy()[..., ::-1],
    "NaN and infinity": with_holes,
}
NOT_IMAGES = [
    "frame.png",
    [[1, 2]],
    np.zeros(9),
    np.zeros((0, 0)),
    np.ones((48, 64, 2)),
    np.ones((48, 64), complex),
]


def boxes(tracker, frames):
    return [tracker.update(*images).box for images in frames]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("camera", [0, 1])
def test_any_form_of_array_is_tracked(form, camera):
    frames = [
        [FORMS[form](image) if i == camera else None for i, image in enumerate(pair)] for pair in FRAMES[:4]
    ]
    tracker = create_tracker("bit")
    tracker.init(*frames[0], walk(0))
    assert np.allclose(boxes(tracker, frames[1:])[-1], walk(3), atol=3)


@pytest.mark.parametrize(
    ("images", "box", "reason"),
    [
        (FRAMES[0], (300, 200, 0, 0), "0x0.*3 pixels"),
        (FRAMES[0], (300, 200, 1, 1), "1x1.*3 pixels"),
        (FRAMES[0], (300, 200, -40, 60), "-40x60"),
        (FRAMES[0], (-39.5, 200, 40, 60), "outside the 640x480"),
        (FRAMES[0], (700, 200, 40, 60), "outside the 640x480"),
        (FRAMES[0], (0, 0, 1e300, 1e300), "25%"),
        (FRAMES[0], (np.nan, 200, 40, 60), "finite"),
        (FRAMES[0], (300, 200, 40), "four numbers"),
        (FRAMES[0], "1299", "four numbers"),
        (FRAMES[0], None, "four numbers"),
        ((None, None), walk(0), "absent"),
        ((0 * VISIBLE, np.full((480, 640), np.nan)), walk(0), "blank"),
        ((np.broadcast_to(np.uint8(0), (10**5, 10**5, 3)), None), walk(0), "100000x100000.*8192"),
        *[((VISIBLE, image), walk(0), "thermal image is unusable") for image in NOT_IMAGES],
    ],
)
def test_a_refused_init_leaves_the_track_alone(images, box, reason):
    tracker, undisturbed = create_tracker("bit"), create_tracker("bit")
    for each in (tracker, undisturbed):
        each.init(*FRAMES[0], walk(0))
    with pytest.raises(ValueError, match=reason):
        tracker.init(*images, box)
    assert tracker.update(*FRAMES[1]) == undisturbed.update(*FRAMES[1])


@pytest.mark.parametrize(
    "box", [(5, 5, 500, 10), (5, 5, 10, 500), (0, 0, 1280, 720), (600, 300, 3, 3), (-20, 0, 40, 60)]
)
def test_extreme_boxes_are_tracked(box):
    scene, tracker = Scene((1280, 720)), create_tracker("bit")
    tracker.init(*scene.render(), box)
    assert iou(boxes(tracker, [scene.render()] * 3)[-1], box) > 0.5


def test_an_unusable_frame_counts_as_an_absent_camera():
    tracker = create_tracker("bit")
    tracker.init(*FRAMES[0], walk(0))
    noise = np.random.default_rng(0).normal(8, 2, VISIBLE.shape).clip(0).astype(np.uint8)
    for image in [*NOT_IMAGES, None, 0 * VISIBLE, 0 * VISIBLE + 255, noise, np.full((480, 640), np.nan)]:
        result = tracker.update(image, SCENE.render(walk(1))[1])
        assert (result.state, result.weights.visible, result.weights.thermal) == (State.TRACKING, 0, 1)
    assert tracker.update(None, None).state != State.TRACKING


@pytest.mark.parametrize("reset", [False, True])
def test_a_second_track_is_that_of_a_new_tracker(reset):
    used, new = create_tracker("bit"), create_tracker("bit")
    used.init(VISIBLE, cv2.resize(THERMAL, (320, 240)).astype(np.uint16) + 9000, walk(0), stamp=1e9)
    boxes(used, FRAMES[1:])
    if reset:
        used.reset()
    box = Box(100, 300, 120, 30)
    assert used.init(*FRAMES[0], box) == new.init(*FRAMES[0], box)
    assert all(used.update(*images) == new.update(*images) for images in FRAMES[1:])


def test_the_reference_image_is_chosen_at_the_start():
    tracker, small = create_tracker("bit"), [cv2.resize(thermal, (320, 240)) for _, thermal in FRAMES]
    tracker.init(None, small[0], (150, 100, 20, 30))
    result = tracker.update(FRAMES[1][0], small[1])
    assert np.allclose(result.box, (151, 100, 20, 30), atol=2)
    assert result.thermal_box == result.box
    tracker.init(VISIBLE, small[0], walk(0))
    result = tracker.update(None, small[1])
    assert np.allclose(result.box, walk(1), atol=3)
    assert np.allclose(result.thermal_box, (151, 100, 20, 30), atol=2)
    assert np.allclose(tracker.init(VISIBLE, None, walk(0)).thermal_box, (150, 100, 20, 30), atol=1)
    assert create_tracker("bit").init(VISIBLE, None, walk(0)).thermal_box is None


def test_update_needs_a_track_and_a_finite_stamp():
    tracker = create_tracker("bit")
    tracker.warm_up()
    with pytest.raises(ValueError, match="call init"):
        tracker.update(*FRAMES[0])
    tracker.init(*FRAMES[0], walk(0))
    for stamp in (np.nan, np.inf, "now"):
        with pytest.raises(ValueError, match="stamp must be"):
            tracker.update(*FRAMES[1], stamp=stamp)


@pytest.mark.parametrize("stamps", [1.7e9 + np.arange(7) / 30, [5] * 7, [9, 8, 7, 6, 5, 4, 3]])
def test_stamps_from_any_clock_keep_the_track(stamps):
    tracker = create_tracker("bit")
    tracker.init(*FRAMES[0], walk(0))
    for images, stamp in zip(FRAMES[1:], stamps, strict=True):
        result = tracker.update(*images, stamp=stamp)
    assert result.state == State.TRACKING
    assert iou(result.box, walk(7)) > 0.8

"""What the shipped network adds to the loop."""

import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import iou

pytest.importorskip("torch")

from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.dfnet.tracker import DfnetAppearance
from rgbt_tracker_ros.tracking.window import Window
from rgbt_tracker_ros.training.faults import degrade

WINDOW = Window(walk(0), DfnetAppearance.patch_side, DfnetAppearance.cells)
MIDDLE = WINDOW.in_patch(0, 0)


def patches(images, box):
    return [View(image).sample(WINDOW.region(box), (WINDOW.side,) * 2) for image in images]


def started(scene, **settings):
    appearance = DfnetAppearance(DfnetSettings(device="cpu", **settings))
    appearance.start(patches(scene.render(walk(0)), walk(0)), MIDDLE)
    return appearance


@pytest.mark.parametrize("error", [(1.4, 1.4), (0.75, 0.75), (1.35, 0.85)])
def test_the_box_head_corrects_a_wrong_size_on_a_new_background(error):
    scene, rough = Scene(), Box.around(walk(50).centre, walk(50).size * error)
    appearance = started(scene)
    appearance.describe(patches(scene.render(walk(50)), rough))
    assert iou(WINDOW.in_image(appearance.refine(MIDDLE), rough), walk(50)) > iou(rough, walk(50)) + 0.12


def test_fine_tuning_turns_the_classifier_against_a_neighbour_that_a_frozen_one_accepts():
    scene, neighbour = Scene(), walk(0).moved((55, 0))
    beside = MIDDLE.moved((55 * MIDDLE.width / walk(0).width, 0))
    images = scene.render(walk(0), neighbour)
    x, y, width, height = map(int, neighbour)
    for image in images:  # the target's twin above the waist, and plain below
        image[y + 2 * height // 3 : y + height, x : x + width] = 128
    votes = {}
    for learns in (False, True):
        appearance = started(scene, online_learning=learns)
        appearance.describe(patches(images, walk(0)))
        for _ in range(30):
            appearance.learn(MIDDLE, beside)
        votes[learns] = appearance.recognise([MIDDLE, beside])
    assert votes[False][1] >= 0 > votes[True][1]
    assert votes[True][0] > 0


@pytest.mark.parametrize(("camera", "letter"), [(0, "a"), (1, "d")])
def test_a_spoilt_camera_leaves_its_private_kernels(camera, letter):
    scene = Scene()
    appearance, seen = started(scene), patches(scene.render(walk(0)), walk(0))
    clear = appearance.layer_weights()
    seen[camera] = degrade(np.random.default_rng(0), np.atleast_3d(seen[camera]), "noise", 1).squeeze()
    appearance.describe(seen)
    for before, after in zip(clear, appearance.layer_weights(), strict=True):
        assert getattr(after, letter) < 0.8 * getattr(before, letter)


def test_a_hidden_target_is_not_claimed_and_is_picked_up():
    scene, tracker = Scene(), create_tracker("dfnet", device="cpu")
    tracker.init(*scene.render(walk(0)), walk(0))
    for frame in range(1, 40):
        hidden = 20 <= frame < 35
        result = tracker.update(*scene.render(*[walk(frame)] * (not hidden)))
        assert result.state == (State.COASTING if hidden else State.TRACKING)
        assert iou(result.box, walk(frame)) > 0.5

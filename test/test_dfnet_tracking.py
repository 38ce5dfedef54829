"""What the shipped network adds to the loop."""

import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import iou

pytest.importorskip("torch")

from rgbt_tracker_ros.dfnet.localizer import DfnetLocalizer
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.filters.window import Window
from rgbt_tracker_ros.tracking.localizer import Query, Update
from rgbt_tracker_ros.training.faults import degrade

WINDOW = Window(walk(0), DfnetLocalizer.patch_side, DfnetLocalizer.cells)
MIDDLE = WINDOW.in_patch(0, 0)


def patches(images, box):
    return dict(enumerate(View(image).sample(WINDOW.region(box), (WINDOW.side,) * 2) for image in images))


def frame_of(images):
    return Frame(*map(View, images), (640, 480), 1 / 30)


def started(scene, **settings):
    localizer = DfnetLocalizer(DfnetSettings(device="cpu", **settings))
    return localizer, *localizer.start(frame_of(scene.render(walk(0))), walk(0))


@pytest.mark.parametrize("error", [(1.4, 1.4), (0.75, 0.75), (1.35, 0.85)])
def test_the_box_head_corrects_a_wrong_size_on_a_new_background(error):
    scene, rough = Scene(), Box.around(walk(50).centre, walk(50).size * error)
    localizer, model, _ = started(scene)
    (features,) = localizer.describe([patches(scene.render(walk(50)), rough)])
    refined = WINDOW.in_image(localizer.refine(model, features, MIDDLE), rough)
    assert iou(refined, walk(50)) > iou(rough, walk(50)) + 0.12


def test_fine_tuning_turns_the_classifier_against_a_neighbour_that_a_frozen_one_accepts():
    scene, neighbour = Scene(), walk(0).moved((55, 0))
    beside = MIDDLE.moved((55 * MIDDLE.width / walk(0).width, 0))
    images = scene.render(walk(0), neighbour)
    x, y, width, height = map(int, neighbour)
    for image in images:  # the target's twin above the waist, and plain below
        image[y + 2 * height // 3 : y + height, x : x + width] = 128
    votes = {}
    for learns in (False, True):
        localizer, model, _ = started(scene, online_learning=learns)
        (found,) = localizer.locate([Query(frame_of(images), model, walk(0))])
        (target,) = localizer.measure(found[:1])
        for _ in range(30):
            localizer.learn(target, Update(1.0, True, True, True))
        votes[learns] = localizer.classify(model, target.features.features, [MIDDLE, beside])
    assert votes[False][1] >= 0 > votes[True][1]
    assert votes[True][0] > 0


@pytest.mark.parametrize(("camera", "letter"), [(0, "a"), (1, "d")])
def test_a_spoilt_camera_leaves_its_private_kernels(camera, letter):
    scene = Scene()
    (localizer, _, clear), seen = started(scene), patches(scene.render(walk(0)), walk(0))
    seen[camera] = degrade(np.random.default_rng(0), np.atleast_3d(seen[camera]), "noise", 1).squeeze()
    spoilt = localizer.describe([seen])[0]
    before, after = (np.array([getattr(layer, letter) for layer in each.layers]) for each in (clear, spoilt))
    assert (after < before).all() and after.mean() < 0.8 * before.mean()


def test_the_box_head_remembers_clear_views_beside_the_first():
    scene = Scene()
    localizer, model, _ = started(scene)
    first = model.extra.templates.clone()
    (found,) = localizer.locate([Query(frame_of(scene.render(walk(50))), model, walk(50))])
    for clear in False, True:
        model.outline.waited = 1.0  # so that the box head does not rest
        localizer.learn(*localizer.measure(found[:1]), Update(1.0, True, True, clear))
        changed = (model.extra.templates != first).flatten(2).any(2)
        assert changed.tolist() == [[False, clear]] * 2


def test_a_window_has_the_same_features_alone_and_in_a_batch():
    scene = Scene()
    localizer, images = started(scene)[0], scene.render(walk(0))
    windows = [patches(images, walk(0)), {1: patches(images, walk(20))[1]}, patches(images, walk(-40))]
    for window, batched in zip(windows, localizer.describe(windows), strict=True):  # as on a GPU
        (alone,) = localizer.describe([window])
        assert batched.maps.keys() == window.keys()
        for camera, maps in alone.maps.items():
            np.testing.assert_allclose(batched.maps[camera], maps, atol=1e-3)
        np.testing.assert_allclose(batched.extra.maps, alone.extra.maps, atol=1e-3)

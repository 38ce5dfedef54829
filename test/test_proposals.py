"""Starting without a box: proposals, clicks and acquired tracks."""

import csv

import cv2
import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.core.convolution import convolve
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.video_writer import write_video
from rgbt_tracker_ros.tracking import click_network

SCENE, WIDE = Scene(), Scene((900, 600), seed=1)
LOOKS = [SCENE.new_looks() for _ in range(2)]
GREEN = np.full((60, 40, 3), (20, 230, 20), np.uint8), LOOKS[1][1]


def through_a_moving_camera(number, *boxes):
    """The images of a camera that pans, rolls and shakes, and the boxes in them."""
    view = np.vstack([cv2.getRotationMatrix2D((450, 300), 0.2 * number, 1), [0, 0, 1]])
    view[:2, 2] += np.random.default_rng(number).normal((-60 - 4 * number, -60), 2)
    images = [cv2.warpAffine(image, view[:2], (640, 480)) for image in WIDE.render(*boxes)]
    return images, [box.mapped(view) for box in boxes]


@pytest.mark.parametrize("reuses_its_array", [False, True])
def test_a_mover_is_proposed_from_a_moving_camera(reuses_its_array):
    tracker, array = create_tracker("bit"), np.empty((480, 640, 3), np.uint8)
    for number in range(12):
        (visible, _), (box,) = through_a_moving_camera(number, walk(number, 3))
        array[:] = visible
        tracker.watch(array if reuses_its_array else visible, None)
        if reuses_its_array:  # or else the first call is enough
            tracker.propose()
    proposals = tracker.propose()
    assert iou(proposals[0].box, box) > 0.4 and all(iou(each.box, box) > 0 for each in proposals)
    assert [each.score for each in proposals] == sorted((each.score for each in proposals), reverse=True)


def test_an_empty_scene_gives_no_proposal_and_no_track():
    tracker = create_tracker("bit", acquire="proposals")
    for number in range(25):
        tracker.watch(*through_a_moving_camera(number)[0])
        assert tracker.propose() == [] and not tracker.results


def test_a_warm_thing_that_lies_still_is_proposed_by_a_thermal_camera_alone():
    tracker, box = create_tracker("bit"), Box(200, 300, 60, 25)
    tracker.watch(None, SCENE.render(box)[1].astype(np.uint16) * 8 + 28000)
    assert iou(tracker.propose()[0].box, box) > 0.6 and iou(tracker.box_at(*box.centre), box) > 0.6


def test_proposals_outlive_missing_and_odd_images():
    tracker = create_tracker("bit", acquire="proposals")
    with pytest.raises(ValueError, match="call watch"):
        tracker.propose()
    blank = np.zeros((480, 640), np.uint8)
    for images in [(None, None), (blank, blank), ("text", None), (SCENE.visible[:16], None)] * 3:
        tracker.watch(*images)
        tracker.watch(*images)
        assert all(np.isfinite(each.box).all() for each in tracker.propose())
    for number in range(6):
        tracker.watch(*SCENE.render(walk(number)))
    assert iou(tracker.propose()[0].box, walk(5)) > 0.5


@pytest.mark.parametrize("box", [Box(300, 200, 40, 60), Box(100, 100, 150, 90), Box(4, 400, 20, 30)])
def test_a_click_gives_the_object_s_box(box):
    tracker = create_tracker("bit")
    tracker.watch(*SCENE.render(box))
    assert iou(tracker.box_at(*box.centre + 0.15 * box.size), box) > 0.65


def test_a_click_on_a_large_image_is_in_its_pixels():
    tracker = create_tracker("bit")
    tracker.watch(*(cv2.resize(image, None, fx=4, fy=4) for image in SCENE.render(walk(0))))
    assert iou(tracker.box_at(*4 * walk(0).centre), np.multiply(walk(0), 4)) > 0.65


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        ((100, 380), "nothing at"),
        ((-5, 20), "outside the 640x480"),
        ((np.inf, 0), "finite"),
        (("a", 0), "two"),
    ],
)
def test_a_click_on_nothing_is_refused(point, reason):
    tracker = create_tracker("bit")
    tracker.init(*SCENE.render(walk(0)), walk(0))
    with pytest.raises(ValueError, match=reason):
        tracker.box_at(*point)
    assert list(tracker.results) == [1]


def test_clicks_and_proposals_find_a_real_person(data):
    recording, labels = find_sequences(data / "rgbt" / "Quarreling")[0].load()
    tracker, overlaps = create_tracker("bit"), []
    for images, box in zip(recording.frames(), labels.boxes[:40, 0], strict=False):
        tracker.watch(images.visible, images.thermal)
        best = max(iou(each.box, box) for each in tracker.propose()[:10])
        overlaps.append((best, iou(tracker.box_at(*Box(*box).centre), box)))
    assert (np.median(overlaps, 0) > 0.55).all()


def test_training_lowers_the_loss_and_torch_agrees_with_numpy():
    torch = pytest.importorskip("torch", "2.9")
    from rgbt_tracker_ros.training import click_trainer, clicks, descent

    examples = list(clicks.on_generated([SCENE.visible], 3, np.random.default_rng(0)))
    weights, losses = zip(*click_trainer.train([examples], None, 16, 0.02), strict=True)
    assert losses[-1] < 0.8 * losses[0]
    inputs = click_network.inputs_of(examples[0].rings[None])
    tensors = {name: torch.from_numpy(array) for name, array in weights[-1].items()}
    expected = click_network.guess(tensors, torch.from_numpy(inputs), torch, descent.convolve)
    assert np.allclose(click_network.guess(weights[-1], inputs, np, convolve).odds, expected.odds, 0, 1e-3)


def watch(tracker, numbers, boxes_at, looks):
    for number in numbers:
        tracker.watch(*SCENE.render(*boxes_at(number), looks=looks))


@pytest.mark.parametrize("max_targets", [1, 16])
def test_each_mover_is_acquired_once_up_to_max_targets(max_targets):
    def boxes_at(number):
        return walk(number), Box(100, 60 + 3 * number, 40, 60)

    tracker = create_tracker("bit", acquire="proposals", max_targets=max_targets)
    with pytest.raises(ValueError, match="until one is acquired"):
        tracker.update(*SCENE.render(*boxes_at(0), looks=LOOKS))
    watch(tracker, range(1, 35), boxes_at, LOOKS)
    assert list(tracker.results) == [1, 2][:max_targets]
    overlaps = iou(np.array([result.box for result in tracker.results.values()])[:, None], boxes_at(34))
    assert (overlaps.max(1) > 0.6).all() and len(set(overlaps.argmax(1))) == len(overlaps)


@pytest.mark.parametrize(("comes", "ids"), [(LOOKS[0], [1]), (GREEN, [1, 2])], ids=["the same", "another"])
def test_a_lost_target_is_not_acquired_again_but_another_is(comes, ids):
    tracker = create_tracker("bit", acquire="proposals")
    watch(tracker, range(20), lambda number: [walk(number)], LOOKS[:1])
    watch(tracker, range(30), lambda _: [], [])
    assert tracker.results[1].state == State.LOST
    watch(tracker, range(60), lambda number: [Box(60 + number, 380, 40, 60)], [comes])
    assert list(tracker.results) == ids and iou(tracker.results[ids[-1]].box, (119, 380, 40, 60)) > 0.6


def test_the_track_command_needs_no_box(tmp_path):
    with write_video(tmp_path / "walk.mp4", 30) as video:
        for number in range(25):
            video.append(SCENE.render(walk(number), looks=[GREEN])[0])
    output = tmp_path / "boxes.csv"
    assert main(["track", str(tmp_path / "walk.mp4"), "--acquire", "proposals", "--output", str(output)]) == 0
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert {row["id"] for row in rows} == {"1"} and iou(
        [float(rows[-1][key]) for key in "xywh"], walk(24)
    ) > 0.6


def test_only_acquired_tracks_are_dropped_when_given_up():
    tracker, own = create_tracker("bit", acquire="proposals", give_up_time=0.3), Box(100, 60, 40, 60)
    tracker.init(*SCENE.render(own, walk(0), looks=LOOKS), own)
    watch(tracker, range(1, 20), lambda number: [own, walk(number)], LOOKS)
    assert list(tracker.results) == [1, 2]
    watch(tracker, range(15), lambda _: [], [])
    assert list(tracker.results) == [1] and "gave up" in tracker.results[1].reason

import cv2
import numpy as np
import pytest
from recorded import FRAMES, LAYOUTS, frames, truth, write_sequence

from rgbt_tracker_ros import Box, Result, State, Weights
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.drawing import STATE_COLOURS, draw
from rgbt_tracker_ros.recordings import find_sequences, open_recording


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_its_frames_in_order_with_their_labels(tmp_path, layout):
    write_sequence(tmp_path / "set" / "part" / "walk", layout)
    (sequence,) = find_sequences(tmp_path)
    recording, labels = sequence.load()
    assert (sequence.name, sequence.kind.layout, len(recording)) == ("walk", layout, FRAMES)
    assert [tuple(boxes[-1]) for boxes in labels.boxes] == [truth(number) for number in labels.keys]
    assert all(
        np.array_equal(a.visible, b.visible) for a, b in zip(recording.frames(), frames(), strict=True)
    )


@pytest.mark.parametrize(
    ("removed", "cause"),
    [
        (["infrared/5.png"], r"12 images but .*infrared has 11 \(a frame is missing after .*infrared.4.png"),
        (
            ["infrared/5.png", "visible/5.png"],
            r"visible.txt labels 12 frames, but .* has 11 \(a frame is missing",
        ),
    ],
)
def test_a_missing_frame_is_named(tmp_path, removed, cause):
    write_sequence(tmp_path)
    for name in removed:
        (tmp_path / name).unlink()
    with pytest.raises(ValueError, match=cause):
        find_sequences(tmp_path)[0].load()


def test_too_few_labels_and_a_damaged_image_are_named(tmp_path):
    write_sequence(tmp_path, "otb")
    (tmp_path / "groundtruth_rect.txt").write_text("1,2,3,4\n" * 11)
    (tmp_path / "img" / "3.png").write_bytes(b"")
    with pytest.raises(ValueError, match=r"groundtruth_rect.txt has 11 rows, too few for the 12"):
        find_sequences(tmp_path)[0].load()
    with pytest.raises(ValueError, match=r"3.png is damaged"):
        list(open_recording(tmp_path).frames())


def test_a_lone_camera_is_known_by_its_name(tmp_path):
    write_sequence(tmp_path)
    assert open_recording(tmp_path / "infrared").cameras == (False, True)
    assert open_recording(tmp_path / "visible").cameras == (True, False)
    assert open_recording(tmp_path / "visible", tmp_path / "infrared").cameras == (True, True)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "kept.txt").write_text("old")
    with pytest.raises(RuntimeError), atomic_path(tmp_path / "kept.txt") as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.txt", "old")]


@pytest.mark.parametrize(
    "thermal",
    [
        None,
        np.zeros((1, 900), np.uint16),
        np.full((60, 80), np.nan, np.float32),
        np.ones((9, 9, 3), np.int16),
    ],
)
def test_drawing_scales_the_box_and_leaves_the_images_alone(thermal):
    visible = np.zeros((240, 320, 3), np.uint8)
    picture = draw(visible, thermal, {1: Result(Box(50, 60, 20, 30), State.COASTING, 0.2, Weights(1, 0))})
    assert picture.shape == draw(None, None, {}).shape
    assert tuple(picture[120, 110]) == STATE_COLOURS[State.COASTING]
    assert not visible.any()


def test_drawing_shows_every_target_and_marks_the_primary():
    visible = np.zeros((480, 640, 3), np.uint8)
    results = {n: Result(Box(100 * n, 60, 40, 30), State.TRACKING, 1.0, Weights(1, 0)) for n in (1, 4)}
    for primary, other in ((1, 4), (4, 1)):
        green = (draw(visible, None, results, primary) == STATE_COLOURS[State.TRACKING]).all(2)
        assert green[90, 120] and green[90, 420]
        filled, plain = (green[45:58, 100 * n : 100 * n + 12].mean() for n in (primary, other))
        assert filled > 0.5 > plain


def test_the_demo_scene_takes_each_camera_away_in_turn():
    scene = DemoScene()
    labels = scene.labels()

    def contrast(number):
        """How far the coat stands out from what is ahead of it, in grey levels of red and in kelvin."""
        x, y = np.round(Box(*labels.boxes[number, 0]).centre - (0, 8)).astype(int)
        _, _, visible, thermal = scene[number]
        redness, kelvin = cv2.blur(visible[..., 2] - visible[..., 1].astype(float), (7, 7)), thermal / 100
        return [abs(image[y, x] - image[y, x + 35]) for image in (redness, cv2.blur(kelvin, (7, 7)))]

    (wall_colour, wall_heat), (smoke_colour, smoke_heat) = contrast(48), contrast(275)
    assert wall_colour > 50 and wall_heat < 3 and smoke_colour < 8 and smoke_heat > 10
    assert scene[0].thermal.dtype == np.uint16 and scene[410].visible.mean() < scene[0].visible.mean() / 3
    assert 20 < (~labels.present).sum() < 60
    assert all(Box(*box).share_inside((640, 480)) > 0.999 for box in labels.boxes[labels.present, 0])

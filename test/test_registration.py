"""Cameras that differ in size, field of view and mounting, or that zoom."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.images import grey, scaling, warped
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import open_recording

SIZE = (640, 480)
NARROW = np.array([[0.4, 0, -96], [0, 0.4, -16], [0, 0, 1]])  # the central 800x640 of 1280x720, as 320x256


def about_centre(zoom, shift=(0, 0), angle=0, size=SIZE):
    affine = np.vstack([cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, zoom), [0, 0, 1]])
    affine[:2, 2] += shift
    return affine


def seen_through(mapping, image, size=SIZE):
    return warped(image, np.linalg.inv(mapping), size)


def info(focal, size, centre=None, roi=(0, 0, 0, 0), d=(), model="plumb_bob"):
    x, y = centre or (size[0] / 2 - 0.5, size[1] / 2 - 0.5)
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    k = [focal, 0, x, 0, focal, y, 0, 0, 1]
    sensor = {"width": size[0], "height": size[1], "binning_x": 0, "binning_y": 0}
    return SimpleNamespace(k=k, d=d, roi=region, distortion_model=model, **sensor)


@pytest.fixture(scope="module")
def frames():
    scene = Scene()
    return [scene.render(walk(number, 1)) for number in range(120)]


@pytest.mark.parametrize(
    "mapping", [about_centre(1.1, (16, -12)), about_centre(0.6, (-30, 5)), about_centre(2, (40, 30), 2)]
)
def test_the_mapping_is_found_at_the_start(frames, mapping):
    mapping = scaling(SIZE, (320, 240)) @ mapping
    tracker = create_tracker("bit")
    result = tracker.init(frames[0][0], 255 - seen_through(mapping, frames[0][1], (320, 240)), walk(0))
    assert tracker.registration == "images"
    assert np.allclose(result.thermal_box, walk(0).mapped(mapping), atol=1.5)


def test_real_pairs_are_left_alone_if_registered_and_matched_if_not(data):
    box = Box(180, 120, 30, 50)
    for folder in sorted((data / "rgbt").iterdir()):
        tracker = create_tracker("bit")
        _, _, visible, thermal = next(open_recording(folder).frames())
        assert tracker.init(visible, thermal, box).thermal_box == box, folder.name
        mapping = about_centre(1.1, (16, -12), size=thermal.shape[1::-1])
        found = tracker.init(
            visible, seen_through(mapping, grey(thermal), thermal.shape[1::-1]), box
        ).thermal_box
        assert np.allclose(found.centre, box.mapped(mapping).centre, atol=9), folder.name
        assert tracker.init(visible, thermal[::-1, ::-1], box).thermal_box in (None, found), folder.name


def test_a_camera_that_comes_late_is_registered_on_the_way(frames):
    tracker, mapping = create_tracker("bit"), about_centre(1.1, (30, -20))
    tracker.init(frames[0][0], None, walk(0))
    for number, (visible, thermal) in enumerate(frames[1:90], 1):
        result = tracker.update(visible, seen_through(mapping, thermal))
        assert iou(result.box, walk(number, 1)) > 0.6
    assert iou(result.thermal_box, walk(number, 1).mapped(mapping)) > 0.7
    assert result.weights.thermal > 0.2


@pytest.mark.parametrize("source", ["file", "camera_info", "images"])
def test_a_target_may_leave_a_narrow_thermal_view(tmp_path, source):
    scene, path = Scene((1280, 720)), tmp_path / "calibration.json"
    Calibration((1280, 720), (320, 256), NARROW).save(path)
    tracker = create_tracker(
        "bit", calibration=path if source == "file" else "", estimate_registration=source == "images"
    )
    if source == "camera_info":
        tracker.set_intrinsics(
            Intrinsics.from_message(info(1000, (1280, 720))), Intrinsics.from_message(info(400, (320, 256)))
        )
    for number in range(26):
        box = Box(930 + 6 * number, 300, 40, 60)
        visible, thermal = scene.render(box)
        images = visible, seen_through(NARROW, thermal, (320, 256))
        result = tracker.update(*images) if number else tracker.init(*images, box)
        assert iou(result.box, box) > 0.6
        if number == 3:
            assert iou(result.thermal_box, box.mapped(NARROW)) > 0.7
            assert result.weights.thermal > 0.1
    assert (tracker.registration, result.state, result.weights.visible) == (source, State.TRACKING, 1)


def test_unmatched_images_of_other_shapes_are_not_fused(caplog):
    scene, other, box = Scene((1280, 720)), Scene((320, 256), seed=5), Box(600, 300, 40, 60)
    tracker = create_tracker("bit")
    tracker.init(scene.render(box)[0], other.render()[1], box)
    result = tracker.update(scene.render(box)[0], other.render()[1])
    assert (result.weights.thermal, result.thermal_box, tracker.health[1]) == (0, None, Health.UNALIGNED)
    (warning,) = caplog.messages
    assert all(word in warning for word in ("1280x720", "320x256", "calibrate"))


@pytest.mark.parametrize("camera", [0, 1])
@pytest.mark.parametrize(
    ("change", "size", "lag"),
    [
        (scaling(SIZE, (320, 240)), (320, 240), None),
        (scaling(SIZE, (960, 540)), (960, 540), None),
        (np.array([[1.5, 0, 0], [0, 1.5, -90], [0, 0, 1]]), (960, 540), None),
        (about_centre(1.6), SIZE, None),
        (about_centre(1.6), SIZE, 0),
        (about_centre(1.6), SIZE, 2),
    ],
    ids=["smaller", "stretched", "cropped", "zoom", "announced zoom", "zoom announced late"],
)
def test_a_new_size_or_zoom_is_followed(frames, camera, change, size, lag):
    tracker, intrinsics = create_tracker("bit"), [Intrinsics.from_message(info(500, SIZE))] * 2
    if lag is not None:
        tracker.set_intrinsics(*intrinsics)
        intrinsics[camera] = Intrinsics.from_message(info(800, SIZE))
    tracker.init(*frames[0], walk(0))
    for number in range(1, 12):
        images, truths = list(frames[number]), [walk(number, 1)] * 2
        if number >= 5:
            images[camera], truths[camera] = (
                seen_through(change, images[camera], size),
                truths[0].mapped(change),
            )
        if lag is not None and number == 5 + lag:
            tracker.set_intrinsics(*intrinsics)
        result = tracker.update(*images)
        assert result.state == State.TRACKING
        assert iou([result.box, result.thermal_box], truths).min() > 0.7


def test_after_a_zoom_out_the_target_may_leave_the_old_view():
    scene, tracker, close = Scene(), create_tracker("bit"), about_centre(2)
    tracker.init(seen_through(close, scene.render(walk(20, 5))[0]), None, walk(20, 5).mapped(close))
    for number in range(20, 52):
        result = tracker.update(scene.render(walk(number, 5))[0], None)
    assert iou(result.box, walk(number, 5)) > 0.6


def test_a_lens_follows_the_roi_and_undoes_distortion():
    assert Intrinsics.from_message(info(0, SIZE)) is None
    lens = Intrinsics.from_message(info(500, SIZE, roi=(100, 40, 400, 400)))
    assert np.allclose(lens.matrix((200, 200)), [[250, 0, 110], [0, 250, 100], [0, 0, 1]])
    lens = Intrinsics.from_message(info(500, SIZE, d=(-0.2, 0, 0, 0, 0)))
    assert np.allclose(lens.undistort([(320 + 500 * 0.4 * (1 - 0.2 * 0.16), 240)], SIZE), (0.4, 0), atol=1e-4)
    lens = Intrinsics.from_message(info(300, SIZE, d=(0, 0, 0, 0), model="equidistant"))
    assert np.allclose(lens.undistort([(320 + 300 * np.pi / 4, 240)], SIZE), (1, 0), atol=1e-4)


def record(folder, pairs):
    for number, pair in enumerate(pairs):
        for name, image in zip(("visible", "infrared"), pair, strict=True):
            (folder / name).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / name / f"{number}.png"), image)


@pytest.mark.parametrize("angle", [0, 6, 180])
def test_calibrate_writes_the_mapping_and_an_overlay(tmp_path, frames, angle):
    mapping, path = scaling(SIZE, (320, 240)) @ about_centre(1.3, (20, 10), angle), tmp_path / "out.json"
    record(
        tmp_path, [(v, seen_through(mapping, t, (320, 240)).astype(np.uint16) + 9000) for v, t in frames[:1]]
    )
    assert main(["calibrate", str(tmp_path), "--output", str(path)]) == 0
    assert np.allclose(
        walk(0).mapped(Calibration.load(path).visible_to_thermal), walk(0).mapped(mapping), atol=1
    )
    assert (cv2.imread(str(tmp_path / "out.png")) == (0, 255, 0)).all(2).mean() > 0.002


def test_calibrate_refuses_unrelated_pictures(tmp_path, frames, capsys):
    record(tmp_path, [(frames[0][0], Scene(seed=3).thermal)])
    assert main(["calibrate", str(tmp_path), "--output", str(tmp_path / "out.json")]) == 1
    assert "do not match" in capsys.readouterr().err
    assert not list(tmp_path.glob("out.*"))


GOOD = {"format": 1, "visible_size": SIZE, "thermal_size": SIZE, "visible_to_thermal": [[1, 0, 5], [0, 1, 0]]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_calibration_applies_at_any_resolution_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "c.json").write_text(json.dumps(GOOD, indent=2), encoding, newline="\r\n")
    mapping = Calibration.load(tmp_path / "c.json").for_sizes((1280, 960), (320, 240))
    assert np.allclose(mapping[:2], [[0.25, 0, 2.5], [0, 0.25, 0]])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "No such file"),
        ("format: 1", "line 1"),
        (json.dumps(GOOD | {"format": 2}), "format is 2"),
        ('{"format": 1}', "no 'visible_size'"),
        (json.dumps(GOOD | {"visible_to_thermal": [1, 0, 0, 0, 1, 0]}), "two rows"),
        (json.dumps(GOOD | {"visible_to_thermal": [[1, 1, 0], [1, 1, 0]]}), "magnify"),
    ],
)
def test_a_bad_calibration_is_refused_when_the_tracker_is_made(tmp_path, content, reason):
    if content:
        (tmp_path / "c.json").write_text(content)
    with pytest.raises(ValueError, match=rf"c\.json.*{reason}"):
        create_tracker("bit", calibration=tmp_path / "c.json")


def test_a_thermal_view_of_something_else_changes_no_box(frames):
    fused, alone, elsewhere = create_tracker("bit"), create_tracker("bit"), Scene(seed=4)
    fused.init(frames[0][0], elsewhere.render()[1], walk(0))
    alone.init(frames[0][0], None, walk(0))
    for visible, _ in frames[1:10]:
        assert fused.update(visible, elsewhere.render()[1]) == alone.update(visible, None)
    assert fused.health[1] == Health.UNALIGNED


def test_a_warm_target_is_enough_to_keep_an_unmatched_thermal_camera(frames):
    tracker = create_tracker("bit")
    assert tracker.init(frames[0][0], Scene(seed=4).render(walk(0))[1], walk(0)).weights.thermal > 0


def test_a_mapping_found_by_day_serves_a_track_that_starts_at_night(frames):
    mapping, tracker = about_centre(1.2, (20, -10)), create_tracker("bit")
    tracker.init(frames[0][0], seen_through(mapping, frames[0][1]), walk(0, 1))
    result = tracker.init(0 * frames[1][0], seen_through(mapping, frames[1][1]), walk(1, 1))
    assert np.allclose(result.thermal_box, walk(1, 1).mapped(mapping), atol=2)


def test_no_box_goes_through_a_rejected_mapping(frames):
    tracker, dark, tall = create_tracker("bit"), 0 * frames[0][0], np.vstack([frames[0][1]] * 2)
    with pytest.raises(ValueError, match="box in the thermal image, or run `rgbt-tracker calibrate`"):
        tracker.init(dark, tall, walk(0, 1))
    result = tracker.init(dark, tall, walk(0, 1), camera="thermal")
    assert result.box == result.thermal_box == walk(0, 1)
    assert tracker.reference == 1
    assert "boxes are in the thermal one" in tracker.advice["mapping rejected"]
    with pytest.raises(ValueError, match="calibrate"):
        tracker.add((10, 10, 30, 30), camera="visible")

"""The way to CVAT and back: a video to label, and its exports as labels."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from recorded import BOX, FRAMES, command, frames, read_boxes, truth

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import find_sequences, open_recording
from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames
from rgbt_tracker_ros.recordings.mot import read_tracks
from rgbt_tracker_ros.recordings.video_writer import write_video


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def box(number, **more):
    x, y, width, height = truth(number)
    values = {"xtl": x, "ytl": y, "xbr": x + width, "ybr": y + height} | more
    return "<box {}>\n</box>".format(" ".join(f'{name}="{value}"' for name, value in values.items()))


def track(numbers, outside=(), label="target"):
    boxes = (box(n, frame=n, keyframe=1, outside=int(n in outside), occluded=0) for n in numbers)
    return f'<track id="0" label="{label}" source="manual">{"".join(boxes)}</track>'


def export(*elements):
    head = '<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version><meta/>'
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("annotations.xml", f"{head}{''.join(elements)}</annotations>")
        archive.writestr("images/frame_000000.PNG", b"")
    return Path("export.zip")


def test_a_track_is_absent_while_outside_and_only_on_the_frames_of_its_task():
    (labels,) = read_tracks(export(track([2, 4, 6, 10, 12], outside=(6, 12)), track([4]))).values()
    assert labels.keys.tolist() == [2, 4, 6, 8, 10]
    assert labels.present.tolist() == [True, True, False, False, True]
    assert labels.first == (2, truth(2))


def test_loose_shapes_are_key_frames_in_both_forms():
    images = [
        f'<image id="{n}" name="frame_{n:06}">{box(n, label="boat", rotation=90)}</image>' for n in (1, 5)
    ]
    (upright,) = read_tracks(export(*(track([n, n + 1], outside=[n + 1]) for n in (1, 5)))).values()
    (turned,) = read_tracks(export(*images)).values()
    assert upright.keys.tolist() == turned.keys.tolist() == [1, 5]
    assert upright.boxes[1, 0].tolist() == list(truth(5))
    assert turned.boxes[1, 0] == pytest.approx([34, 36, 36, 24])


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ([], "has no rectangles"),
        (["<track"], "not well-formed"),
        ([track([1]), track([1])], "several 'target' boxes that are in no track"),
        ([track([0, 10**9])], "is not from 0 to"),
        (['<track><box frame="1" xtl="2"/></track>'], "ytl"),
        (['<image id="0" task_id="1"/>', '<image id="1" task_id="2"/>'], "export each task by itself"),
    ],
)
def test_an_export_that_cannot_serve_says_why(elements, cause):
    with pytest.raises(ValueError, match=cause):
        read_tracks(export(*elements))


def test_a_bag_is_labelled_on_its_video_though_its_visible_camera_paused():
    pictures = frames(60, first_stamp=100.0)
    with write_bag(Path("bag")) as write:
        write_frames(write, [f._replace(visible=None) if 10 <= f.number < 40 else f for f in pictures])
    assert command("convert", "bag", "clip.mp4") == 0
    originals, video = (list(open_recording(name).frames()) for name in ("bag", "clip.mp4"))
    assert len(video) == len(originals) > 30
    for original, picture in zip(originals, video, strict=True):
        expected = 0 if original.visible is None else original.visible
        assert abs(picture.visible.astype(float) - expected).mean() < 12

    export(track([0, 1, 2, len(video) - 1]))
    zipfile.ZipFile("export.zip").extractall("unpacked")
    for labels in "export.zip", "unpacked", "unpacked/annotations.xml":
        assert command("track", "bag", "--labels", labels, "--frames", 3) == 0
        assert iou(read_boxes(Path("boxes.csv"))[-1], truth(2)) > 0.6
    zipfile.ZipFile("export.zip").extractall("bag")
    assert find_sequences("bag")[0].load()[1].first == (0, truth(0))


def test_two_videos_become_a_bag_with_labels_or_without(capsys):
    for camera, name in enumerate(("day.avi", "heat.avi")):
        with write_video(Path(name), 25) as writer:
            for frame in frames():
                writer.append(np.atleast_3d(frame[2 + camera]) * np.ones(3, np.uint8))
    assert command("convert", "day.avi", "heat.avi", "plain") == 0
    assert command("convert", "plain", "again", "--storage", "mcap") == 0
    assert (open_recording("again").cameras, len(open_recording("again"))) == ((True, True), FRAMES)
    assert command("track", "again", "--box", BOX) == 0
    assert (
        command("convert", "day.avi", "heat.avi", "labelled", "--labels", export(track(range(FRAMES)))) == 0
    )
    assert len(find_sequences("labelled")[0].read_labels().keys) == FRAMES

    before = Path("heat.avi").read_bytes()
    assert command("convert", "day.avi", "heat.avi") == 1
    assert "never overwritten" in capsys.readouterr().err and Path("heat.avi").read_bytes() == before

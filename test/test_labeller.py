"""`rgbt-tracker label`, with a detector and a segmenter that find whatever is magenta."""

import cv2
import numpy as np
import pytest
from recorded import command
from scenes import Scene
from test_ensemble import MagentaSegmenter

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import find_sequences, open_recording
from rgbt_tracker_ros.training.labeller import Labeller

FIXTURE = Box(240, 20, 30, 45)


def walker(number):
    return Box(30 + 2 * number, 120, 30, 45)


def detect(rgb):
    pieces = cv2.connectedComponentsWithStats((rgb[..., 0] - rgb[..., 1].astype(int) > 235).view(np.uint8))
    return [(1, Box(*piece[:4])) for piece in pieces[2][1:].tolist()]


def record(folder, path=walker):
    scene = Scene((320, 240))
    scene.looks[0][..., 1:] = 0, 255
    (folder / "visible").mkdir(parents=True)
    for number in range(70):
        cv2.imwrite(str(folder / "visible" / f"{number:03}.bmp"), scene.render(path(number), FIXTURE)[0])
    return folder


@pytest.fixture
def stand_ins(monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("huggingface_hub")
    monkeypatch.setattr("rgbt_tracker_ros.dfnet.segmenter.load", lambda _: MagentaSegmenter())
    monkeypatch.setattr("rgbt_tracker_ros.training.detr.Detr", lambda: detect)


@pytest.mark.parametrize("as_bag", [False, True])
def test_the_mover_is_labelled_in_a_layout_that_train_reads(stand_ins, tmp_path, capsys, as_bag):
    recording = record(tmp_path / "yard")
    if as_bag:
        assert command("convert", recording, recording := tmp_path / "bags" / "yard") == 0
    assert command("label", recording, "--output", tmp_path / "out") == 0
    (sequence,) = find_sequences(tmp_path / "out")
    frames, labels = sequence.load()
    rows = {images.number: labels.row_at(images.number, images.stamp) for images in frames.frames()}
    overlaps = [iou(labels.boxes[row, 0], walker(n)) for n, row in rows.items() if row is not None]
    assert len(overlaps) == 12 and min(overlaps) > 0.8

    assert command("label", recording, "--output", tmp_path / "out") == 0
    assert "yard: skipped" in capsys.readouterr().out


def test_a_target_that_has_labels_is_left_alone(stand_ins, tmp_path):
    recording = record(tmp_path / "yard")
    rows = [f"{number}," + ",".join(map(str, walker(number))) for number in range(70)]
    (recording / "walker.csv").write_text("\n".join(["frame,x,y,w,h", *rows]))
    assert command("label", recording, "--output", tmp_path / "out") == 0
    assert not list((tmp_path / "out" / "yard").iterdir())


def test_a_track_ends_before_its_mask_takes_in_a_neighbour(tmp_path):
    recording = record(tmp_path, lambda n: walker(n)._replace(width=30 if n < 50 else 60))
    (track,) = Labeller(detect, MagentaSegmenter(), 3).tracks(open_recording(recording))
    assert [label.frame for label in track] == list(range(10, 45, 5))

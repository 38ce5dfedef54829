"""What release 0.1.0 wrote or read still opens."""

import json
from pathlib import Path

import numpy as np
import pytest
from recorded import command, read_boxes

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import open_recording

RELEASE = Path(__file__).with_name("release-0.1.0")


def test_its_clip_and_parameters_give_its_boxes(tmp_path):
    output = tmp_path / "boxes.csv"
    assert (
        command("track", RELEASE / "clip", "--params-file", RELEASE / "robot.yaml", "--output", output) == 0
    )
    assert iou(read_boxes(output), read_boxes(RELEASE / "boxes.csv")).min() > 0.8


@pytest.mark.parametrize(
    ("results", "labels"),
    [("boxes.csv", "clip/target.csv"), ("boxes.csv", "stamps.csv"), ("tracked", "stamps.csv")],
)
def test_its_results_are_scored(tmp_path, results, labels):
    assert (
        command("score", RELEASE / results, "--labels", RELEASE / labels, "--json", tmp_path / "s.json") == 0
    )
    scores = json.loads((tmp_path / "s.json").read_text())
    assert (scores["format_version"], scores["precision"]) == (1, 1) and scores["success"] > 0.85


def last_box(tracker):
    first, *others = open_recording(RELEASE / "clip").frames()
    tracker.init(first.visible, first.thermal, (150, 100, 20, 30))
    return np.array([tracker.update(frame.visible, frame.thermal).box for frame in others][-1])


def test_its_calibration_is_used():
    tracker = create_tracker("bit", calibration=RELEASE / "calibration.json")
    assert iou(last_box(tracker), read_boxes(RELEASE / "boxes.csv")[-1]) > 0.8
    assert tracker.registration == "file"


def test_its_weights_track(data):
    pytest.importorskip("torch")
    tracker = create_tracker("dfnet", weights=data / "release-0.1.0" / "dfnet.safetensors", device="cpu")
    assert iou(last_box(tracker), read_boxes(RELEASE / "boxes.csv")[-1]) > 0.6

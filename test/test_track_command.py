import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from recorded import BOX, FRAMES, command, frames, read_boxes, read_rows, truth, write_sequence

from rgbt_tracker_ros.cli.main import COMMANDS
from rgbt_tracker_ros.cli.parameter_file import read_parameters
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.video_writer import write_video


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_sequence(tmp_path / "walk")


def test_a_folder_gives_a_row_and_a_picture_for_every_frame_and_the_same_twice(walk):
    assert command("track", walk, "--box", BOX, "--output", "a.csv", "--video", "a.mp4") == 0
    assert command("track", walk) == 0  # from the first label, into boxes.csv
    assert Path("a.csv").read_bytes() == Path("boxes.csv").read_bytes()
    assert Path("a.csv").read_text().startswith("frame,stamp,x,y,w,h,state,confidence")
    assert iou(read_boxes(Path("a.csv")), [truth(n) for n in range(FRAMES)]).min() > 0.6
    assert len(list(open_recording("a.mp4").frames())) == FRAMES


def test_two_videos_from_a_later_frame(walk):
    for camera, name in enumerate(("day.avi", "heat.avi")):
        with write_video(Path(name), 25) as writer:
            for frame in frames():
                writer.append(np.atleast_3d(frame[2 + camera]) * np.ones(3, np.uint8))
    assert command("track", "day.avi", "heat.avi", "--box", "38, 30, 24, 36", "--start", 4) == 0
    rows = read_rows(Path("boxes.csv"))
    assert [(int(row["frame"]), float(row["stamp"])) for row in rows] == [
        (n, n / 25) for n in range(4, FRAMES)
    ]
    assert iou(read_boxes(Path("boxes.csv"))[-1], truth(FRAMES - 1)) > 0.6


def test_the_nodes_parameter_file_applies_and_flags_override_it(walk):
    Path("node.yaml").write_text(
        "/**:\n  ros__parameters:\n"
        "    {tracker: bit, use_sim_time: true, reliability: reliable, pair_wait: 1e-2}\n"
        f"uav:\n  rgbt_tracker:\n    ros__parameters:\n"
        f"      {{tracker: bit-paper, initial_box: [{BOX}], model: wrong}}\n"
        "driver:\n  ros__parameters: {exposure: 3}\n"
    )
    assert command("track", walk, "--params-file", "node.yaml") == 1
    assert command("track", walk, "--params-file", "node.yaml", "--model", "generative") == 0
    command("track", walk, "--box", BOX, "--tracker", "bit-paper:model=generative", "--output", "b.csv")
    assert Path("b.csv").read_bytes() == Path("boxes.csv").read_bytes()


def test_the_shipped_parameter_files_are_read():
    files = [
        f for f in (Path(__file__).parents[1] / "config").glob("*.yaml") if "ros__parameters" in f.read_text()
    ]
    assert files and all(isinstance(read_parameters(file), dict) for file in files)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--box", "1,2,3"], "--box needs four numbers"),
        (["--box", "-500,2,30,40"], "frame 0: a track could not be started"),
        (["--box", BOX, "--start", 99], "ends before frame 99"),
        (["--box", BOX, "--box-camera", "visible", "--tracker", "bit:thermal"], "sees only the thermal"),
        (["--tracker", "bti"], "unknown tracker 'bti'"),
        (["--coast-time", "soon"], "coast_time must be a finite number"),
        (["--device", "cuda"], "--device is not a setting of bit"),
        (["--video", "out.gif"], "end its name with"),
        (["--params-file", "typo.yaml"], "typo.yaml: unknown setting 'cost_time'; did you mean 'coast_time'"),
        (["--params-file", "nowhere.yaml"], "nowhere.yaml"),
        (["--output", "boxes.txt"], "writes a .csv file"),
        (["--output", "walk/visible.txt"], "choose another name"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(walk, capsys, options, cause):
    Path("typo.yaml").write_text("/**:\n  ros__parameters: {cost_time: 1}")
    assert command("track", walk, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert sorted(path.name for path in Path().iterdir()) == ["typo.yaml", "walk"]


@pytest.mark.parametrize(
    "words",
    [
        ["track", "bag", "--output", "bag.csv"],
        ["track", "bag", "--box", BOX, "--output", "bag/labels.csv"],
        ["calibrate", "bag", "--output", "bag/bag.db3"],
        ["calibrate", "walk", "--output", "walk/visible/1.json"],  # whose overlay is 1.png
    ],
)
def test_no_output_replaces_a_recording_or_its_labels(walk, capsys, words):
    command("convert", walk, "bag")
    Path(words[-1] if words[0] == "track" else "bag.csv").write_text(f"frame,x,y,w,h\n0,{BOX}\n")
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    assert command(*words) == 1
    assert "choose another name" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


@pytest.mark.parametrize("option", [("--tracker", "bit:thermal"), ("--box-camera", "thermal")])
def test_a_visible_label_is_not_taken_for_a_thermal_image_of_another_size(walk, capsys, option):
    (walk / "infrared.txt").unlink()
    for file in (walk / "infrared").iterdir():
        cv2.imwrite(str(file), cv2.resize(cv2.imread(str(file)), (120, 90)))
    assert command("track", walk, *option) == 1
    assert "is in visible pixels" in capsys.readouterr().err


def test_an_earlier_output_beside_a_recording_is_replaced(walk):
    for count in (2, 3):
        assert command("track", walk, "--frames", count, "--output", walk / "boxes.csv") == 0
    assert len(read_rows(walk / "boxes.csv")) == 3


def test_the_frames_before_a_damaged_one_are_kept(walk, capsys):
    (walk / "visible" / "9.png").write_bytes(b"\x89PNG")
    assert command("track", walk, "--box", BOX) == 1
    assert "9.png is damaged" in capsys.readouterr().err
    assert len(read_rows(Path("boxes.csv"))) == 8


def test_the_demo_runs_without_ros(tmp_path, capsys):
    assert (
        command(
            "demo",
            "--no-ros",
            "--frames",
            20,
            "--video",
            tmp_path / "demo.mp4",
            "--picture",
            tmp_path / "demo.webp",
        )
        == 0
    )
    assert Image.open(tmp_path / "demo.webp").n_frames == 4
    printed = capsys.readouterr().out
    assert float(re.search(r"mean IoU ([\d.]+)", printed)[1]) > 0.6 and "latency" in printed
    assert len(open_recording(tmp_path / "demo.mp4")) == 20


def test_help_loads_no_heavy_library():
    script = f"""
import sys
from rgbt_tracker_ros.cli.main import build_parser
for name in {list(COMMANDS)}:
    build_parser(name).format_help()
print(*sorted({{"torch", "numba", "matplotlib", "rosbags", "rclpy", "joblib"}} & sys.modules.keys()))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.strip() == b""
    )

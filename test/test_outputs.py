"""The commands' outputs on a full disk, after a signal, and under any file name."""

import json
import os
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from recorded import BOX, command, read_rows, room_for, write_sequence
from scenes import Scene

from rgbt_tracker_ros.pipeline import Pipeline
from rgbt_tracker_ros.recordings import open_recording

LATIN_1 = os.fsdecode("café".encode("latin-1"))


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_sequence(tmp_path / "walk")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def write_still(folder):
    for name, image in zip(("visible", "infrared"), Scene().render(), strict=True):
        (folder / name).mkdir(parents=True)
        cv2.imwrite(f"{name}.png", image)
        Path(f"{name}.png").rename(folder / name / "1.png")


@pytest.mark.parametrize(
    ("words", "output", "room"),
    [
        (["track", "walk", "--video", "out.mp4"], "out.mp4", 20_000),
        (["track", "walk", "--output", "a.csv", "--video", "out.mkv"], "out.mkv", 20_000),
        (["track", "walk", "--video", "out.avi"], "out.avi", 100),
        (["track", "walk"], "boxes.csv", 500),
        (["calibrate", "still"], "calibration.png", 500),
        (["evaluate", "walk", "--jobs", 1, "--output", "out"], "out/report.html", 20_000),
        (["evaluate", "walk", "--jobs", 1, "--output", "out", "--frames", 9], "out/bit/walk.csv", 500),
    ],
)
def test_a_full_disk_is_named_and_leaves_the_earlier_files(walk, capsys, words, output, room):
    write_still(Path("still"))
    assert command(*words[:6]) == 0
    before, _ = contents(), capsys.readouterr()
    with room_for(room):
        status = command(*words)
    printed = capsys.readouterr()
    assert status == 1 and "wrote" not in printed.out
    assert f"cannot write {output}: File too large" in printed.err
    assert contents() == before


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGINT])
def test_a_signal_keeps_the_frames_so_far_even_if_it_comes_twice(walk, monkeypatch, number):
    process, sync = Pipeline.process, os.fsync

    def signal_then_process(pipeline, pair):
        if pair.number == 6:
            os.kill(os.getpid(), number)
        return process(pipeline, pair)

    monkeypatch.setattr(Pipeline, "process", signal_then_process)
    monkeypatch.setattr(os, "fsync", lambda file: (os.kill(os.getpid(), number), sync(file)))
    previous = signal.signal(number, signal.default_int_handler)  # the test may be run with it ignored
    try:
        assert command("track", walk, "--box", BOX, "--output", "a.csv", "--video", "a.mp4") == 130
    finally:
        signal.signal(number, previous)
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "a.mp4", "walk"]
    assert len(read_rows(Path("a.csv"))) == len(open_recording("a.mp4")) == 6


def test_names_need_not_be_utf_8(walk):
    folder = walk.rename(LATIN_1)
    video = folder / f"{LATIN_1}: 100%d #1?.mp4"
    assert command("track", folder, "--video", video, "--output", f"{LATIN_1}.csv") == 0
    assert command("track", video, "--box", "120,120,96,144", "--frames", 3) == 0
    write_still(folder / "still")
    assert command("calibrate", folder / "still", "--output", f"{LATIN_1}.json") == 0
    options = "--tracker", f"bit:calibration={LATIN_1}.json", "--jobs", 1
    assert command("evaluate", folder, "--output", folder / "out", *options) == 0
    (figures,) = json.loads((folder / "out/report.json").read_text())["trackers"].values()
    assert figures["sequences"][r"caf\xe9"]["success"] > 0.7
    assert r"caf\xe9" in (folder / "out/report.html").read_text(encoding="utf-8")


def test_a_lasting_fault_is_logged_once(tmp_path, caplog):
    for name, picture in (("visible", lambda scene: np.zeros((120, 160), np.uint8)), ("ir", lambda s: s[1])):
        (tmp_path / name).mkdir()
        scene = Scene((160, 120))
        for number in range(46):
            cv2.imwrite(str(tmp_path / name / f"{number}.png"), picture(scene.render((30, 30, 24, 36))))
    assert command("track", tmp_path, "--box", BOX, "--output", tmp_path / "out.csv") == 0
    assert caplog.text.count("blank") == 1

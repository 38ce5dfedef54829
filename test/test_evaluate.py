import json
import re
import shutil
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from recorded import FRAMES, LAYOUTS, command, write_sequence

from rgbt_tracker_ros.cli import evaluate as evaluate_command
from rgbt_tracker_ros.evaluation import runner
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.evaluation.experiments import EXPERIMENTS
from rgbt_tracker_ros.evaluation.official import recognise
from rgbt_tracker_ros.recordings import find_sequences


@pytest.fixture
def no_html(monkeypatch):
    """Plotting takes longer than these runs, and one test covers it."""
    monkeypatch.setattr(evaluate_command, "write_html", lambda *arguments: None)


def evaluate(folder, *options, status=0):
    assert command("evaluate", folder / "set", "--output", folder / "out", "--jobs", 1, *options) == status
    return json.loads((folder / "out" / "report.json").read_text())


def test_every_layout_runs_in_parallel_and_its_files_score_the_same(tmp_path, no_html):
    for layout in LAYOUTS:
        write_sequence(tmp_path / "set" / f"walk_{layout}", layout)
    figures = evaluate(tmp_path, "--jobs", 2)["trackers"]["bit"]
    assert figures["benchmarks"].keys() == LAYOUTS.keys()
    assert all(each["success"] > 0.7 for each in figures["benchmarks"].values())
    assert (
        command("score", tmp_path / "out/bit", "--labels", tmp_path / "set", "--json", tmp_path / "s.json")
        == 0
    )
    for layout, again in json.loads((tmp_path / "s.json").read_text())["trackers"]["bit"][
        "benchmarks"
    ].items():
        assert again["success"] == pytest.approx(figures["benchmarks"][layout]["success"], abs=0.005)
    corners = np.loadtxt(tmp_path / "out/toolkits/BBresults/bit/bit_walk_gtot.txt")
    assert corners[0].tolist() == [30, 30, 54, 30, 54, 66, 30, 66]
    assert len(np.loadtxt(tmp_path / "out/toolkits/BB_results/bit_walk_vtuav.txt")) == FRAMES


def test_a_rerun_does_only_what_is_unfinished_or_changed(tmp_path, monkeypatch, no_html):
    for name in "ab":
        write_sequence(tmp_path / "set" / name)
    tracked, track = [], runner._track

    def spy(job, *arguments):
        tracked.append(job.first.name)
        if tracked == ["a", "b"]:
            raise KeyboardInterrupt
        return track(job, *arguments)

    monkeypatch.setattr(runner, "_track", spy)
    assert command("evaluate", tmp_path / "set", "--output", tmp_path / "out", "--jobs", 1) == 130
    assert evaluate(tmp_path) == evaluate(tmp_path)
    assert tracked == ["a", "b", "b"]
    shutil.copy(tmp_path / "set/a/visible/4.png", tmp_path / "set/a/visible/5.png")
    evaluate(tmp_path)
    evaluate(tmp_path, "--coast-time", 3)
    assert tracked[3:] == ["a", "a", "b"]


def test_a_failed_sequence_counts_as_zero_and_the_others_are_kept(tmp_path, no_html):
    for name in ("bad", "good"):
        write_sequence(tmp_path / "set" / name)
    (tmp_path / "set/bad/infrared/7.png").write_text("not a picture")
    figures = evaluate(tmp_path, status=1)["trackers"]["bit"]
    assert "7.png is damaged" in figures["failed"]["bad"]
    assert figures["success"] == pytest.approx(figures["sequences"]["good"]["success"] / 2)
    assert sorted(file.name for file in (tmp_path / "out/bit").iterdir()) == ["good.csv", "good.txt"]


def test_the_report_is_self_contained_shows_a_loss_and_keeps_names_as_text(tmp_path):
    name = '<img src=x onerror="alert(1)"> {{7*7}} $x^$'
    folder = write_sequence(tmp_path / "set" / name, "otb")
    (folder / "groundtruth_rect.txt").write_text("30,30,24,36\n" * 3 + "120,80,24,36\n" * 9)
    (folder / "attrs.txt").write_text("<script>, FM")
    figures = evaluate(tmp_path, "--tracker", "bit", "mil")["trackers"]
    assert figures["bit"]["sequences"][name]["lost_at"] == [3]
    assert figures["mil"]["latency"]["median_ms"] > 0

    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = lambda text: texts.append(text.strip())
    parser.feed((tmp_path / "out" / "report.html").read_text())
    assert name in texts and "<script>" in texts
    assert not {tag for tag, _ in tags} & {"script", "link", "a", "iframe"}
    kinds = [attributes["src"].split(";")[0] for tag, attributes in tags if tag == "img"]
    assert kinds == ["data:image/svg+xml"] * 5 + ["data:image/jpeg"] * 2


def test_one_camera_runs_see_only_that_camera(tmp_path, no_html):
    write_sequence(tmp_path / "set" / "walk")
    trackers = evaluate(tmp_path, "--tracker", "bit:visible", "bit:thermal", "--frames", 5)["trackers"]
    for figures, expected in zip(trackers.values(), (1, 0), strict=True):
        assert figures["frames"] == 5
        assert {share for _, share in figures["sequences"]["walk"]["timeline"]["visible_weight"]} == {
            expected
        }


def test_visible_labels_cannot_score_a_thermal_image_of_another_size(tmp_path, no_html):
    for file in (write_sequence(tmp_path / "set" / "walk", "rgbt210") / "infrared").iterdir():
        cv2.imwrite(str(file), cv2.imread(str(file))[::2, ::2])
    assert "in visible pixels" in evaluate(tmp_path, "--tracker", "bit:thermal", status=1)["failed"]["walk"]


def test_lasher_is_told_from_rgbt234_by_its_folder(tmp_path):
    for name in ("LasHeR/testingset/walk", "other/walk"):
        write_sequence(tmp_path / name)
    assert recognise(find_sequences(tmp_path)) == ["lasher", "rgbt234"]


def test_a_label_carries_a_camera_and_typed_settings():
    shared = {"seed": "4", "pair_wait": "0.1", "model": "generative"}
    contender = Contender.parse("dfnet:thermal:device=cuda:1:dynamic-layers=1,3:cuda_graphs=off", shared)
    assert contender.settings == {
        "seed": 4,
        "device": "cuda:1",
        "dynamic_layers": [1, 3],
        "cuda_graphs": False,
    }
    assert (contender.only, contender.pipeline.pair_wait) == ("thermal", 0.1)


def test_a_label_that_names_a_long_path_still_gets_a_folder(tmp_path, no_html):
    write_sequence(tmp_path / "set" / "walk")
    log = tmp_path / ("flight" * 40) / "evidence.jsonl"
    log.parent.mkdir()
    label = f"bit:evidence_log={log}"
    assert evaluate(tmp_path, "--tracker", label)["trackers"][label]["success"] > 0.7
    assert len(list(tmp_path.glob("out/bit_*/walk.csv"))) == 1


def test_every_experiment_names_real_settings():
    for experiment in EXPERIMENTS.values():
        variants = [Contender.parse(f"{experiment.tracker}:{variant}") for variant in experiment.rows]
        assert len({variant.folder for variant in variants}) == len(experiment.rows)


def test_an_experiment_prints_our_figures_beside_the_published_ones(tmp_path, capsys, no_html):
    write_sequence(tmp_path / "walk", "otb")
    assert (
        command("experiment", "bit-hybrid", tmp_path / "walk", "--output", tmp_path / "out", "--jobs", 1) == 0
    )
    printed = capsys.readouterr().out
    assert re.search(r"model=hybrid +1.000 / 0.\d+ +0.817", printed) and "The data differs" in printed


def test_otb_runs_count_pixels_from_one_as_bits_authors_did(data, tmp_path, no_html):
    options = "--tracker", "bit-paper", "--colour-table", data / "colour_names/w2c.mat"
    assert command("evaluate", data / "otb/Football1", "--output", tmp_path, *options) == 0
    files = tmp_path / "bit-paper/Football1.txt", data / "bit_results/Football1.txt"
    ours, published = (np.loadtxt(file, delimiter=",")[1:] for file in files)
    assert np.allclose(ours[:, :2] + ours[:, 2:] / 2, published[:, :2] + published[:, 2:] / 2)


def test_a_recording_without_labels_is_refused_with_what_to_run(tmp_path, capsys):
    write_sequence(tmp_path / "walk", "otb")
    command("track", tmp_path / "walk", "--bag", tmp_path / "bag")
    (tmp_path / "walk" / "groundtruth_rect.txt").unlink()
    capsys.readouterr()
    for name in ("walk", "bag"):
        assert command("evaluate", tmp_path / name, "--output", tmp_path / "out") == 1
        printed = capsys.readouterr()
        assert not printed.out and "has no labels" in printed.err and "rgbt-tracker track" in printed.err
    assert not (tmp_path / "out").exists()

import json
from pathlib import Path

import numpy as np
import pytest
from recorded import command

from rgbt_tracker_ros import State
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, average, score
from rgbt_tracker_ros.evaluation.official import official_sequences
from rgbt_tracker_ros.evaluation.result_files import write_results
from rgbt_tracker_ros.evaluation.trace import ROW
from rgbt_tracker_ros.recordings import Labels

BOX = [10, 10, 20, 20]
NOWHERE = [np.nan] * 4


def scored(benchmark, boxes, truth, states=State.TRACKING):
    trace = np.zeros(len(boxes), ROW)
    trace["box"], trace["state"] = boxes, states
    truth = np.array(truth, float).reshape(len(boxes), -1, 4)
    return score(trace, Labels(Path("labels"), np.arange(len(boxes)), truth), BENCHMARKS[benchmark])


def test_thresholds_are_each_benchmarks_own():
    assert scored("rgbt234", [BOX], [BOX]).success == pytest.approx(20 / 21)
    assert scored("gtot", [BOX], [BOX]).success == pytest.approx(0.99)
    assert scored("rgbt234", [[30, 10, 20, 20]], [BOX]).precision == 1
    assert scored("gtot", [[15, 10, 20, 20]], [BOX]).precision == 0


def test_the_better_camera_counts_only_where_the_rules_say():
    truth = [[BOX, BOX], [[90, 90, 20, 20], BOX]]
    assert [scored(name, [BOX, BOX], truth).precision for name in ("rgbt234", "rgbt210")] == [1, 0.5]


def test_gtot_pools_frames_and_the_others_average_sequences():
    for name, expected in (("gtot", 0.75), ("rgbt234", 0.5)):
        assert (
            average([scored(name, [BOX] * 3, [BOX] * 3), scored(name, [NOWHERE], [BOX])]).precision
            == expected
        )


def test_lasher_repeats_the_last_result_and_counts_an_empty_label_for_precision_only():
    result = scored("lasher", [BOX, [0, 0, 0, 0], BOX], [BOX, BOX, [0, 500, 20, 20]])
    assert (result.precision, result.success_curve[10]) == (1, pytest.approx(2 / 3))


def test_absent_frames_count_for_honesty_and_f_score_but_not_accuracy():
    result = scored("own", [BOX] * 4, [BOX, BOX, NOWHERE, NOWHERE], [State.TRACKING] * 3 + [State.LOST])
    assert (result.frames, result.precision, result.f_score) == (2, 1, 0.8)
    assert (result.absent_frames, result.false_tracking_frames) == (2, 1)


def figures(tmp_path, *words, status=0):
    assert command("score", *words, "--json", tmp_path / "scores.json") == status
    return json.loads((tmp_path / "scores.json").read_text())


@pytest.mark.parametrize(
    ("name", "expected"), [("GTOT", (0.90166, 0.73177)), ("RGBT234", (0.79019, 0.57337))]
)
def test_jmmac_gets_its_published_scores(data, tmp_path, caplog, name, expected):
    pytest.importorskip("rgbt")
    scores = figures(tmp_path, data / "jmmac_results" / name, "--benchmark", name)
    assert (scores["precision"], scores["success"]) == pytest.approx(expected, abs=1e-5)
    assert ("orangeman1.txt has 920 rows" in caplog.text) == (name == "RGBT234")


@pytest.mark.parametrize("name", ["GTOT", "RGBT210", "RGBT234", "LasHeR"])
def test_the_rgbt_toolkit_gives_our_result_files_our_scores(tmp_path, name):
    rgbt = pytest.importorskip("rgbt")
    rgbt.utils.RGBT_start()
    benchmark, rng = name.lower(), np.random.default_rng(0)
    sequences = sorted(official_sequences(benchmark), key=lambda s: s.label_files[0].stat().st_size)[:6]
    for sequence in sequences:
        truth = sequence.read_labels().boxes[:, 0]
        write_results(
            tmp_path, "ours", sequence.name, benchmark, truth + rng.normal(0, (9, 9, 2, 2), truth.shape)
        )
    names = [sequence.name for sequence in sequences]
    (tmp_path / "names.txt").write_text("\n".join(names))
    toolkit = getattr(rgbt, name)(seq_name_path=str(tmp_path / "names.txt"))
    toolkit("ours", str(tmp_path / "ours"), seqs=names)
    measures = (toolkit.MPR, toolkit.MSR) if hasattr(toolkit, "MPR") else (toolkit.PR, toolkit.SR)
    ours = figures(tmp_path, tmp_path / "ours", "--benchmark", name, status=1)
    assert ours["precision"] == pytest.approx(measures[0]("ours", names)[0], abs=1e-6)
    # It works in float32, and on GTOT with coarser thresholds than the benchmark's own toolkit.
    assert ours["success"] == pytest.approx(
        measures[1]("ours", names)[0], abs=2e-3 if name == "GTOT" else 5e-4
    )
    assert ours["missing"]


@pytest.fixture
def dataset(tmp_path):
    """Labels for three sequences, and perfect results behind a prefix."""
    (tmp_path / "results").mkdir()
    for name in ("car", "red_car", "man"):
        (tmp_path / "labels" / name).mkdir(parents=True)
        for file in (tmp_path / "labels" / name / "visible.txt", tmp_path / "results" / f"My_net_{name}.txt"):
            np.savetxt(file, [BOX] * 10, "%d")
    return tmp_path / "results", "--labels", tmp_path / "labels"


def test_a_cut_result_file_counts_as_zero_and_is_named(tmp_path, dataset, capsys):
    np.savetxt(tmp_path / "results" / "My_net_man.txt", [BOX] * 5)
    scores = figures(tmp_path, *dataset, status=1)
    assert scores["precision"] == pytest.approx(2 / 3)
    assert "My_net_man.txt has 5 rows" in scores["failed"]["man"]
    assert "FAILED" in capsys.readouterr().out


def test_a_missing_result_file_is_reported(tmp_path, dataset, capsys):
    (tmp_path / "results" / "My_net_car.txt").unlink()
    assert figures(tmp_path, *dataset, status=1)["missing"] == ["car"]
    assert "INCOMPLETE" in capsys.readouterr().out


def test_a_part_of_a_benchmark_is_scored_on_purpose(tmp_path, dataset):
    results, *labels = dataset
    (results / "My_net_car.txt").unlink()
    assert figures(tmp_path, *dataset, "--only", "red|man")["trackers"]["results"]["count"] == 2
    assert figures(tmp_path, results / "My_net_man.txt", *labels)["missing"] == []
    assert command("score", *dataset, "--only", "^car") == 1


def test_figures_never_replace_results_or_labels(tmp_path, dataset):
    results, *labels = dataset
    result = results / "My_net_man.txt"
    for file in (result, next((tmp_path / "labels" / "man").iterdir())):
        before = file.read_bytes()
        assert command("score", result, *labels, "--json", file) == 1
        assert file.read_bytes() == before


def test_two_trackers_in_one_folder_are_refused(tmp_path, dataset, capsys):
    for name in ("car", "red_car", "man"):
        np.savetxt(tmp_path / "results" / f"other_{name}.txt", [BOX] * 10)
    assert command("score", *dataset) == 1
    assert "give each tracker its own folder" in capsys.readouterr().err

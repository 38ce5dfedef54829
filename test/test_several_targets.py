"""Several targets in `track`, `evaluate` and `score`."""

import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from recorded import command, read_boxes, read_rows
from scenes import Scene

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cli import evaluate as evaluate_command
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.evaluation import runner
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag
from rgbt_tracker_ros.recordings.layouts import open_bag

FRAMES = 12
SPANS = {3: range(8), 7: range(4, 12)}  # the labelled frames, by MOTChallenge id
TOPICS = [f"/rgbt_tracker/{name}" for name in ("target", "targets", "detections")]
BOXES = "--box", "30,20,24,36", "--box", "110,90,24,36"


def truth(target, number):
    return Box(30 + 2 * number, 20, 24, 36) if target == 3 else Box(110 - 2 * number, 90, 24, 36)


def mot_text(rows):
    return "".join(f"{n + 1},{target},{','.join(map(str, box))},1,1,1\n" for n, target, box in rows)


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """Two walkers, in MOTChallenge's layout."""
    monkeypatch.chdir(tmp_path)
    scenes = {3: Scene((160, 150)), 7: Scene((160, 150), seed=5)}
    for name in ("img1", "infrared", "gt"):
        Path("pair", name).mkdir(parents=True)
    for n in range(FRAMES):
        upper, lower = (scene.render(truth(target, n)) for target, scene in scenes.items())
        for name, top, bottom in zip(("img1", "infrared"), upper, lower, strict=True):
            cv2.imwrite(f"pair/{name}/{n + 1:06}.png", np.vstack([top[:75], bottom[75:]]))
    Path("pair/gt/gt.txt").write_text(mot_text((n, t, truth(t, n)) for t in SPANS for n in SPANS[t]))
    Path("pair/seqinfo.ini").write_text("[Sequence]\nframeRate=25\n")
    return Path("pair")


def write_csv_labels(key):
    for target in SPANS:
        rows = [(n / 25 if key == "stamp" else n, *truth(target, n)) for n in range(0, FRAMES, target // 2)]
        np.savetxt(f"pair/{target}.csv", rows, "%g", ",", header=f"{key},x,y,w,h", comments="")


def scored(*words, status=0):
    assert command("score", *words, "--json", "scores.json") == status
    return json.loads(Path("scores.json").read_text())


def evaluated(*options, status=0):
    assert command("evaluate", "pair", "--output", "out", "--jobs", 1, *options) == status
    return json.loads(Path("out/report.json").read_text())


@pytest.fixture
def no_html(monkeypatch):
    monkeypatch.setattr(evaluate_command, "write_html", lambda *arguments: None)


def test_a_bags_label_topic_holds_several_targets(pair, no_html, capsys):
    assert command("convert", pair, "bag") == 0
    for labels in ((), ("--labels", "/labels")):
        assert command("track", "bag", *labels, "--output", "a.csv") == 0
        rows, boxes = read_rows(Path("a.csv")), read_boxes(Path("a.csv"))
        found = {(int(row["id"]), int(row["frame"])): box for row, box in zip(rows, boxes, strict=True)}
        assert min(iou(found[t, n], truth(t, n)) for t in SPANS for n in SPANS[t]) > 0.6
    assert command("evaluate", "bag", "--output", "out", "--jobs", 1) == 0
    assert {file.name for file in Path("out/bit").glob("*.csv")} == {"bag.3.csv", "bag.7.csv"}
    assert scored("out/bit", "--labels", "bag")["idf1"] == 1

    write_csv_labels("frame")
    assert command("convert", pair, "sparse") == 1
    assert "7.csv skips frame 1" in capsys.readouterr().err and not Path("sparse").exists()


@pytest.mark.parametrize(
    ("ids", "expected"),
    [(("ann", "bo"), ["bag.ann", "bag.bo"]), (("../a", "b"), ["bag.1", "bag.2"]), (("", ""), ["bag"])],
)
def test_a_label_topics_ids_are_any_text(tmp_path, ids, expected):
    results = {n: Result(truth(n, 0), State.TRACKING, 1.0, Weights(0, 0)) for n in SPANS}
    message = messages.detections(messages.header(10**9), results)
    message.detections[0].id, message.detections[1].id = ids
    with write_bag(tmp_path / "bag") as write:
        write("/truth", message, 10**9)
    sequences = find_sequences(tmp_path / "bag")
    assert [sequence.name for sequence in sequences] == expected
    if len(expected) > 1:
        assert [sequence.read_labels().first[1] for sequence in sequences] == [truth(3, 0), truth(7, 0)]
    else:
        with pytest.raises(ValueError, match="give each its own id"):
            sequences[0].read_labels()


def test_points_and_boxes_are_numbered_in_the_order_given(pair, capsys):
    assert command("track", pair, "--point", "122,108", *BOXES[:2], "--output", "a.csv") == 0
    assert iou(read_boxes(Path("a.csv"))[-2:], [truth(7, FRAMES - 1), truth(3, FRAMES - 1)]).min() > 0.4
    assert command("track", pair, "--point", "122,108,4") == 1
    assert "--point needs two numbers" in capsys.readouterr().err
    assert command("track", pair, "--point", "122,108", "--tracker", "mil") == 1
    assert "give it a box" in capsys.readouterr().err


def test_every_output_has_every_target(pair):
    assert command("track", pair, *BOXES, "--output", "a.csv", "--mot", "a.zip", "--bag", "bag") == 0
    rows, boxes = read_rows(Path("a.csv")), read_boxes(Path("a.csv"))
    assert list(rows[0])[-1] == "id" and float(rows[2]["stamp"]) == 1 / 25
    assert [(int(row["frame"]), int(row["id"])) for row in rows] == [
        (n, t) for n in range(FRAMES) for t in (1, 2)
    ]
    assert iou(boxes, [truth(t, n) for n in range(FRAMES) for t in SPANS]).min() > 0.6

    with zipfile.ZipFile("a.zip") as archive:
        assert archive.read("gt/labels.txt") == b"target\n"
        mot = np.loadtxt(archive.open("gt/gt.txt"), delimiter=",")
    assert mot[:3, [0, 1, 6, 7, 8]].tolist() == [[1, 1, 1, 1, 1], [1, 2, 1, 1, 1], [2, 1, 1, 1, 1]]
    assert np.array_equal(mot[:, 2:6], boxes)

    last = {topic: message for topic, _, message in open_bag(Path("bag")).read(TOPICS)}
    primary, targets, detections = (last[topic] for topic in TOPICS)
    assert (primary.id, [target.id for target in targets.targets]) == (1, [1, 2])
    assert [detection.id for detection in detections.detections] == ["1", "2"]

    for key, results in (("frame", "a.csv"), ("frame", "a.zip"), ("stamp", "a.csv"), ("stamp", "bag")):
        write_csv_labels(key)
        with (pair / "7.csv").open("a") as file:
            file.write(f"{11 / 25 if key == 'stamp' else 11},,,,\n")
        scores = scored(results, "--labels", pair)
        # The second target is labelled on every third frame, and as absent on the last.
        assert (scores["precision"], scores["identity_switches"]) == (1, 0)
        assert scores["idf1"] == pytest.approx(2 * 16 / (16 + 17))


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--box", "31,20,24,36"), "already"), (("--box", "70,50,24,36", "--max-targets", 2), "max_targets")],
)
def test_a_refused_box_is_named_and_the_others_go_on(pair, caplog, options, cause):
    assert command("track", pair, *BOXES, *options) == 1
    assert "target 3 was left out" in caplog.text and cause in caplog.text
    assert len(read_rows(Path("boxes.csv"))) == 2 * FRAMES


def test_without_a_box_every_labelled_target_starts_on_its_first_label(pair):
    assert command("track", pair) == 0
    found = {(int(row["id"]), int(row["frame"])) for row in read_rows(Path("boxes.csv"))}
    assert found == {(target, n) for target, span in SPANS.items() for n in range(span[0], FRAMES)}


def test_evaluate_follows_a_recordings_targets_in_one_tracker(pair, monkeypatch):
    replays, replay = [], runner.Replay
    monkeypatch.setattr(runner, "Replay", lambda *words: replays.append(list(words[3])) or replay(*words))
    report = evaluated("--tracker", "bit", "mil")
    assert replays == [[3, 7], [3, 7]]
    for figures in report["trackers"].values():
        assert figures["sequences"].keys() == {"pair.3", "pair.7"}
        assert figures["recordings"]["pair"]["idf1"] == figures["idf1"] > 0
    assert "1.000 / 0" in Path("out/report.html").read_text()
    assert [int(row["frame"]) for row in read_rows(Path("out/bit/pair.7.csv"))] == list(SPANS[7])

    ours = report["trackers"]["bit"]
    for results, labels in (
        ("out/bit", pair),
        ("out/bit/mot", pair),
        ("out/bit/mot/pair.txt", "pair/gt/gt.txt"),
    ):
        scores = scored(results, "--labels", labels)
        assert (scores["idf1"], scores["success"]) == pytest.approx((1, ours["success"]), abs=0.01)

    monkeypatch.setattr(evaluate_command, "write_html", lambda *arguments: None)
    assert evaluated("--tracker", "bit", "mil") == report and len(replays) == 2
    assert evaluated("--separately")["idf1"] == 1 and replays[2:] == [[3], [7]]


def test_opencvs_trackers_do_together_what_they_do_separately(pair, no_html):
    if not hasattr(cv2, "TrackerKCF_create"):
        pytest.skip("needs opencv-contrib-python-headless")
    rows = []
    for options in ((), ("--separately",)):
        evaluated("--tracker", "kcf", *options)
        rows.append(read_rows(Path("out/kcf/pair.3.csv")) + read_rows(Path("out/kcf/pair.7.csv")))
    assert rows[0] == rows[1] and len(rows[0]) == 16


def test_one_target_too_many_fails_alone(pair, no_html):
    report = evaluated("--max-targets", 1, status=1)
    assert list(report["failed"]) == ["pair.7"] and "--separately" in report["failed"]["pair.7"]
    assert report["idf1"] == pytest.approx(2 * 8 / (16 + 8))


def test_targets_need_not_overlap_in_time(pair, no_html):
    rows = [(n, 3, truth(3, n)) for n in range(3)] + [(n, 7, truth(7, n)) for n in range(6, 12)]
    Path("pair/gt/gt.txt").write_text(mot_text(rows))
    assert evaluated("--max-targets", 1)["idf1"] == 1


def test_two_tracks_that_swap_have_two_switches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gt.txt").write_text(mot_text((n, t, truth(t, n)) for n in range(10) for t in SPANS))
    Path("ours.txt").write_text(
        mot_text((n, t if n < 6 else 10 - t, truth(t, n)) for n in range(10) for t in SPANS)
    )
    scores = scored("ours.txt", "--labels", "gt.txt")
    assert (scores["idf1"], scores["identity_switches"], scores["precision"]) == (0.6, 2, 0.6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,5,5,9,9,1,1,1", "line 1 needs a whole frame number, from 1"),
        ("1,-1,5,5,9,9,1,-1,-1,-1", "a file of detections"),
        ("1,2,5,5,9,9\n1,2,6,6,9,9", "line 2 repeats an id"),
    ],
)
def test_a_bad_mot_file_is_named_with_its_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    Path("good.txt").write_text("1,1,5,5,9,9,1,1,1")
    Path("bad.txt").write_text(text)
    for results, labels in (("bad.txt", "good.txt"), ("good.txt", "bad.txt")):
        (failure,) = scored(results, "--labels", labels, status=1)["failed"].values()
        assert "bad.txt" in failure and cause in failure


@pytest.fixture(params=range(5))
def crowd_scores(request, tmp_path, monkeypatch):
    """Ours, for a crowd whose tracks jitter, break up, swap and outlast their targets."""
    monkeypatch.chdir(tmp_path)
    rng, labels, answers = np.random.default_rng(request.param), [], {}
    for target in range(1, 8):
        first, last = np.sort(rng.integers(0, 60, 2))
        place, track = rng.uniform(200, 240, 2), target
        for n in range(first, last + 6):
            place = place + rng.normal(0, 2, 2)
            track = rng.integers(1, 12) if rng.random() < 0.08 else track
            if n == first or (n <= last and rng.random() < 0.9):
                labels.append((n, target, (*place.round(2), 30, 60)))
            if rng.random() < 0.9:
                answers[n, track] = (*(place + rng.normal(0, 4, 2)).round(2), 30, 60)
    for file, rows in (
        ("gt/crowd/gt/gt.txt", labels),
        ("ours/data/crowd.txt", [(*k, b) for k, b in answers.items()]),
    ):
        Path(file).parent.mkdir(parents=True)
        Path(file).write_text(mot_text(rows))
    return scored("ours/data", "--labels", "gt")


def test_motmetrics_agrees_on_idf1_and_switches(crowd_scores):
    motmetrics = pytest.importorskip("motmetrics")
    truth, ours = (np.loadtxt(file, delimiter=",") for file in ("gt/crowd/gt/gt.txt", "ours/data/crowd.txt"))
    events = motmetrics.MOTAccumulator(auto_id=True)
    for frame in range(1, 71):
        labels, boxes = truth[truth[:, 0] == frame], ours[ours[:, 0] == frame]
        # Its own iou_matrix fails on NumPy 2.
        overlap = motmetrics.distances.boxiou(labels[:, None, 2:6], boxes[None, :, 2:6])
        events.update(labels[:, 1], boxes[:, 1], np.where(overlap >= 0.5, 1 - overlap, np.nan))
    theirs = motmetrics.metrics.create().compute(events, ["idf1", "num_switches"], return_dataframe=False)
    assert crowd_scores["idf1"] == pytest.approx(theirs["idf1"])
    # Unlike TrackEval and us, it prefers a target's old track after a gap too, which can spare a switch.
    assert crowd_scores["identity_switches"] == pytest.approx(theirs["num_switches"], abs=1)


def test_trackeval_gives_the_same_idf1_and_switches(crowd_scores):
    trackeval, scores = pytest.importorskip("trackeval"), crowd_scores
    dataset = trackeval.datasets.MotChallenge2DBox(
        {"GT_FOLDER": "gt", "TRACKERS_FOLDER": ".", "TRACKERS_TO_EVAL": ["ours"]}
        | {"SKIP_SPLIT_FOL": True, "SEQ_INFO": {"crowd": 70}}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "crowd"), "pedestrian")
    assert scores["idf1"] == pytest.approx(trackeval.metrics.Identity().eval_sequence(data)["IDF1"])
    assert scores["identity_switches"] == trackeval.metrics.CLEAR().eval_sequence(data)["IDSW"] > 0

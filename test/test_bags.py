import json
import tracemalloc

import cv2
import numpy as np
import pytest
import yaml
from recorded import BOX, FRAMES, command, frames, read_boxes, read_rows, truth, write_sequence
from rosbags.convert.commands import command as convert_bag

from rgbt_tracker_ros import Result, State, Weights, create_tracker
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.cameras.topics import COMPRESSED_IMAGE
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.messages import read_result
from rgbt_tracker_ros.pipeline import PipelineSettings
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.bag_types import CAMERA_INFO, message_class
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag, write_frames
from rgbt_tracker_ros.recordings.layouts import open_bag
from rgbt_tracker_ros.recordings.replay import Replay, Start


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with a sequence, its bag, and the boxes tracked in the sequence."""
    folder = tmp_path_factory.mktemp("bags")
    assert command("convert", write_sequence(folder / "walk"), folder / "bag") == 0
    assert command("track", folder / "walk", "--box", BOX, "--output", folder / "boxes.csv") == 0
    return folder


def track(bag, folder, *options):
    assert command("track", bag, "--box", BOX, "--output", folder / "out.csv", *options) == 0
    return read_boxes(folder / "out.csv")


def split_bag(folder):
    """Two storage files under one metadata.yaml, as `ros2 bag record --max-bag-size` leaves."""
    for part, some in enumerate((frames()[:5], frames()[5:])):
        with write_bag(folder / f"run_{part}") as write:
            write_frames(write, [frame._replace(stamp=frame.stamp + 1) for frame in some])
    (folder / "run_1" / "run_1.db3").rename(folder / "run_0" / "run_1.db3")
    metadata = yaml.safe_load((folder / "run_0" / "metadata.yaml").read_text())
    facts = metadata["rosbag2_bagfile_information"]
    facts["relative_file_paths"].append("run_1.db3")
    for topic in facts["topics_with_message_count"]:
        topic["message_count"] = FRAMES
    (folder / "run_0" / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return folder / "run_0"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {}),
        ("mcap", {"dst_storage": "mcap", "compress": "zstd", "compress_mode": "storage"}),
        ("by_file", {"compress": "zstd", "compress_mode": "file"}),
        ("by_message", {"compress": "zstd", "compress_mode": "message"}),
        ("ros1.bag", {"compress": "lz4"}),
    ],
)
def test_every_kind_of_bag_gives_the_folders_boxes(made, tmp_path, name, options):
    assert convert_bag(srcs=[made / "bag"], dst=tmp_path / name, **options) == 0
    assert np.array_equal(track(tmp_path / name, tmp_path), read_boxes(made / "boxes.csv"))


def test_a_split_bag_plays_through_with_or_without_its_metadata(made, tmp_path):
    bag = split_bag(tmp_path)
    assert np.array_equal(track(bag, tmp_path), read_boxes(made / "boxes.csv"))
    (bag / "metadata.yaml").unlink()
    assert np.array_equal(track(bag, tmp_path), read_boxes(made / "boxes.csv"))


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_truncated_bag_is_tracked_to_its_last_whole_frame_and_named(made, tmp_path, capsys, storage):
    command("convert", made / "walk", tmp_path / "cut", "--storage", storage)
    (file,) = (tmp_path / "cut").glob("cut.*")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert command("track", tmp_path / "cut", "--box", BOX, "--output", tmp_path / "out.csv") == 1
    assert f"{file.name} is truncated" in capsys.readouterr().err
    assert len(read_rows(tmp_path / "out.csv")) == open_bag(file).counts["/visible/image_raw"] >= 5
    assert np.array_equal(read_boxes(tmp_path / "out.csv")[:5], read_boxes(made / "boxes.csv")[:5])


def test_a_robots_bag_with_compressed_colour_slow_thermal_and_a_broken_image(tmp_path, caplog):
    with write_bag(tmp_path / "bag") as write:
        for number, stamp, visible, thermal in frames(first_stamp=1.7e9):
            time = round(stamp * SECOND)
            header = messages.header(time)
            data = cv2.imencode(".jpg", visible)[1].ravel()[: 9 if number == 7 else None]
            jpeg = message_class(COMPRESSED_IMAGE)(header=header, format="jpeg", data=data)
            k = np.array([100.0, 0, 80, 0, 100, 60, 0, 0, 1])
            write("/a/camera_info", message_class(CAMERA_INFO)(width=160, height=120, k=k), time)
            write("/a/image/compressed", jpeg, time + 9_000_000)
            if number % 3 == 0:
                write("/b/image", messages.image(header, thermal.astype(np.uint16) + 29_000), time + 1)
    steps = list(
        Replay(
            open_recording(tmp_path / "bag"), create_tracker(), PipelineSettings(), {1: Start(truth(2), 2)}
        )
    )
    assert [step.number for step in steps] == list(range(2, FRAMES))
    assert np.mean([iou(step.results[1].box, truth(step.number)) for step in steps]) > 0.6
    assert steps[-1].output.pair.intrinsics[0].focal[0] == 100 / 160
    assert "frame 7: /a/image/compressed" in caplog.text


def test_the_output_bag_holds_the_nodes_topics(made, tmp_path):
    boxes = track(made / "bag", tmp_path, "--bag", tmp_path / "out")
    reader = open_bag(tmp_path / "out")
    assert reader.counts == {
        f"/rgbt_tracker/{name}": FRAMES for name in ("target", "targets", "fusion_weights", "detections")
    }
    targets = [message for _, _, message in reader.read(["/rgbt_tracker/target"])]
    assert np.allclose([read_result(target).box for target in targets], boxes, atol=0.01)
    assert (targets[0].header.stamp.sec, targets[0].header.frame_id) == (1, "visible_optical")


def test_a_topic_and_a_csv_label_a_bag_alike(made, tmp_path):
    rows = [f"{1 + n / 30:.3f},{','.join(map(str, truth(n)))}" for n in range(FRAMES)]
    (tmp_path / "labels.csv").write_text("\n".join(["stamp,x,y,w,h", *rows]))
    scores = []
    for options in ([], ["--labels", tmp_path / "labels.csv"]):
        assert command("evaluate", made / "bag", "--output", tmp_path / "out", *options) == 0
        scores.append(json.loads((tmp_path / "out" / "report.json").read_text())["success"])
    assert scores[0] == scores[1] > 0.7


@pytest.mark.parametrize(("stamps", "cause"), [((0, 0.2), "no frame near 0.000"), ((1, 9), "goes on to 9")])
def test_labels_on_another_clock_are_refused(made, tmp_path, capsys, stamps, cause):
    (tmp_path / "labels.csv").write_text("stamp,x,y,w,h\n" + "".join(f"{s},{BOX}\n" for s in stamps))
    assert command("evaluate", made / "bag", "--output", tmp_path, "--labels", tmp_path / "labels.csv") == 1
    printed = capsys.readouterr().out
    assert cause in printed and "labels.csv" in printed


@pytest.mark.parametrize("recorder_clock", [0, 10**6 * SECOND])
def test_a_live_run_is_scored_with_its_latency_and_dropped_frames(made, tmp_path, recorder_clock):
    with write_bag(tmp_path / "live") as write:
        write("/uav/rgbt_tracker/target", messages.target(messages.header(0), 0, None), recorder_clock + 1)
        for number, stamp, visible, _ in frames(first_stamp=1):
            header = messages.header(round(stamp * SECOND))
            arrival = round(stamp * SECOND) + recorder_clock
            write("/visible/image_raw", messages.image(header, visible), arrival)
            if number != 5:
                result = Result(truth(number), State.TRACKING, 1, Weights(1, 0))
                write("/uav/rgbt_tracker/target", messages.target(header, 1, result), arrival + 7_000_000)
    assert command("score", tmp_path / "live", "--labels", made / "bag", "--json", tmp_path / "s.json") == 0
    figures = json.loads((tmp_path / "s.json").read_text())["trackers"]["live"]
    assert figures["latency"]["median_ms"] == pytest.approx(7)
    # The dropped frame meets the box before it, 2 px behind: an IoU of 22/26.
    assert figures["success"] == pytest.approx((11 * 20 + 17) / 21 / FRAMES)


def test_a_longer_bag_takes_no_more_memory(tmp_path):
    peaks = []
    for count in (15, 15, 150):  # the first run pays for imports
        bag = tmp_path / f"bag{len(peaks)}"
        with write_bag(bag) as write:
            write_frames(
                write, (frame._replace(stamp=n / 30) for n, frame in enumerate(frames(3) * (count // 3)))
            )
        tracemalloc.start()
        track(bag, tmp_path, "--tracker", "bit-paper")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(read_rows(tmp_path / "out.csv")) == 150
    assert peaks[2] - peaks[1] < 0.3 * 135 * 160 * 120 * 4  # pairing keeps up to 32 thermal frames

"""A node in its own process, over DDS: tracking, services, and what a robot consumes."""

import csv
import sys
from pathlib import Path

from live import ALTERED_NODE, PATIENT, frame_of, overlap, rig, stamp  # noqa: F401

import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from rgbt_tracker_ros.msg import Target
from scenes import walk
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from std_srvs.srv import Trigger

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.demo.harness import figures
from rgbt_tracker_ros.messages import read_box
from rgbt_tracker_ros.nodes.outputs import message_class, messages
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.recording import Images


def executable(name):
    from ament_index_python import get_package_prefix

    return [sys.executable, str(Path(get_package_prefix("rgbt_tracker_ros")) / "lib/rgbt_tracker_ros" / name)]


@pytest.mark.parametrize("name", ["bit_node", "dfnet_node"])
def test_each_node_follows_real_video(rig, data, name):
    if name == "dfnet_node":
        pytest.importorskip("torch")
    recording, labels = find_sequences(data / "rgbt" / "elecbike3")[0].load()
    truth = labels.boxes[:, 0]
    frames = list(recording.frames(0))
    rig.launch(executable(name), threads=1, **PATIENT)
    rig.connect()
    weights = rig.listen("fusion_weights")
    overlaps = []
    for number, frame in enumerate(frames):
        rig.send(frame.visible, frame.thermal, stamp(number))
        target = rig.target_at(stamp(number))
        if number == 0:
            assert target.state == Target.IDLE
            assert rig.init_target(truth[0]).success
        else:
            overlaps.append(overlap(target, truth[number]))
    assert np.mean(overlaps) >= 0.6
    assert target.header.frame_id == "visible_optical"
    last = rig.wait(lambda: weights[-1].message.header == target.header and weights[-1].message)
    assert last.visible + last.thermal == pytest.approx(1)
    assert len(last.layers) == (3 if name == "dfnet_node" else 0)
    for layer in last.layers:
        assert (layer.a + layer.b, layer.c + layer.d) == pytest.approx((1, 1), abs=1e-3)


def test_a_node_gives_the_boxes_that_track_gives_on_a_bag(rig, tmp_path):
    pytest.importorskip("rosbags")
    from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames

    frames = [Images(number, stamp(number) / 1e9, *rig.images(number)) for number in range(30)]
    with write_bag(tmp_path / "bag") as write:
        write_frames(write, frames)
    box = ",".join(map(str, walk(0)))
    assert main(["track", str(tmp_path / "bag"), "--box", box, "--output", str(tmp_path / "boxes.csv")]) == 0
    with (tmp_path / "boxes.csv").open() as file:
        replayed = [[float(row[key]) for key in "xywh"] for row in csv.DictReader(file)]

    rig.start()
    live = []
    for frame in frames:
        rig.send(frame.visible, frame.thermal, stamp(frame.number))
        live.append(read_box(rig.target_at(stamp(frame.number)).box))
        if frame.number == 0:
            assert rig.init_target(walk(0)).success
    np.testing.assert_allclose(live[1:], replayed[1:], atol=0.011)  # the file has two decimals


def test_bad_requests_and_frames_leave_the_track_alone(rig):
    rig.start()
    track = rig.follow()
    for box in [(300, 200, 0, 0), (300, 200, 1, 1), (900, 200, 40, 60), (np.nan, 200, 40, 60)]:
        answer = rig.init_target(box)
        assert not answer.success
        assert "box" in answer.message
    assert "visible or thermal" in rig.init_target(walk(0), camera="left").message
    for frame, fields in enumerate([{"encoding": "bgr8"}, {"encoding": "sonar"}], 1):
        header = messages.header(stamp(frame))
        rig.cameras["visible"].publish(
            message_class("sensor_msgs/msg/Image")(header=header, width=640, height=480, **fields)
        )
        rig.send(None, rig.images(frame)[1], stamp(frame))
        rig.target_at(stamp(frame))
    rig.diagnosis(lambda status: "sonar" in status.message)
    target = rig.step(*range(3, 10))
    assert (target.id, target.state) == (track, Target.TRACKING)
    assert overlap(target, walk(9)) > 0.7

    assert rig.call("reset", Trigger).success
    target = rig.step(10)
    assert (target.id, target.state) == (0, Target.IDLE)
    assert rig.init_target(walk(10), camera="thermal").id == track + 1
    assert overlap(rig.step(11), walk(11)) > 0.7


def test_the_model_is_warm_before_the_node_is_ready_and_a_box_waits_for_the_first_frame(rig):
    rig.launch([*ALTERED_NODE, "none"], **PATIENT)
    rig.connect()
    assert "no image has arrived" in rig.init_target(walk(0)).message
    timer = rig.node.create_timer(0.05, lambda: rig.send(*rig.images(0), stamp(0)))
    assert rig.init_target(walk(0)).success
    timer.cancel()
    rig.wait(lambda: "init on tracking_0" in rig.log)
    assert rig.log.index("warm_up on tracking_0") < rig.log.index("ready") < rig.log.index("init on")


def test_a_late_box_starts_on_its_own_frame(rig):
    rig.speed = 5.0
    rig.start()
    rig.step(*range(20))
    assert rig.init_target(walk(4, 5), stamp(4)).success
    assert overlap(rig.step(20), walk(20, 5)) > 0.7
    refusal = rig.init_target(walk(4, 5), stamp(-900))
    assert not refusal.success
    assert "buffer" in refusal.message


def test_bearing_pose_and_picture_follow_the_target_and_stop_with_it(rig):
    rig.start(debug_rate=1000)
    bearings, poses = rig.listen("bearing"), rig.listen("pose")
    pictures = rig.listen("debug_image"), rig.listen("debug_image/compressed")
    rig.follow()
    rig.step(1)
    rig.diagnosis(lambda status: "camera_info" in status.message and "target_height" in status.message)
    assert not bearings

    # Published once, and before anybody listens.
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    info = CameraInfo(width=640, height=480, k=[500.0, 0.0, 99.5, 0.0, 500.0, 239.5, 0.0, 0.0, 1.0])
    rig.node.create_publisher(CameraInfo, "visible/camera_info", latched).publish(info)
    assert rig.set("target_height", 1.8).successful
    for frame in range(2, 100):
        target = rig.step(frame)
        rig.spin(0.05)
        if poses and bearings and all(pictures):
            break
    rig.wait(lambda: frame_of(poses[-1].message) == frame_of(bearings[-1].message) == frame)
    box = read_box(target.box)
    ray = np.append((box.centre - (100, 240)) / 500, 1)
    bearing, pose = bearings[-1].message.vector, poses[-1].message.pose
    assert poses[-1].message.header.frame_id == "visible_optical"
    np.testing.assert_allclose([bearing.x, bearing.y, bearing.z], ray / np.linalg.norm(ray), atol=1e-6)
    position = [pose.position.x, pose.position.y, pose.position.z]
    np.testing.assert_allclose(position, ray * 1.8 * 500 / box.height, rtol=1e-5)
    forward, _, up = Rotation.from_quat([getattr(pose.orientation, axis) for axis in "xyzw"]).as_matrix().T
    np.testing.assert_allclose(forward * np.hypot(ray[0], 1), [ray[0], 0, 1], atol=1e-6)
    np.testing.assert_allclose(up, [0, -1, 0], atol=1e-6)
    assert decode(pictures[0][-1].message).shape == decode(pictures[1][-1].message).shape

    assert rig.set("stale_time", 0.2).successful
    rig.wait(lambda: [target.state for target, _ in rig.targets[-2:]] == [Target.LOST] * 2)
    assert "stopped" in rig.targets[-1].message.reason
    assert rig.targets[-1].message.header == target.header
    assert [frame_of(message) for message, _ in bearings + poses].count(frame) == 2
    status = rig.diagnosis(lambda status: status.level == status.ERROR)
    assert {"dropped pairs", "pairing skew (s)", "latency median (ms)"} <= set(figures(status))
    assert rig.diagnosis(part="thermal camera").message == "absent"
    assert rig.set("stale_time", 600).successful
    assert rig.step(frame + 1).state == Target.TRACKING


def test_running_out_of_memory_is_reported_and_survived(rig):
    rig.start([*ALTERED_NODE, "memory"])
    track = rig.follow()
    visible, thermal = rig.images(1)
    rig.send(np.zeros_like(visible), thermal, stamp(1))
    assert rig.target_at(stamp(1)).state == Target.LOST
    rig.diagnosis(lambda status: status.level == status.ERROR and "out of memory" in status.message)
    target = rig.step(2)
    assert (target.id, target.state) == (track, Target.TRACKING)
    rig.diagnosis(lambda status: "memory" not in status.message)


def test_a_slow_tracker_takes_the_newest_pair_and_services_still_answer(rig):
    rig.speed = 0.5
    rig.start([*ALTERED_NODE, "slow"], catch_up_frames=0)
    rig.follow()
    rig.wait(lambda: "init on" in rig.log)
    rig.targets.clear()
    assert not rig.init_target((0, 0, 0, 0)).success
    rig.send(*rig.images(1), stamp(1))
    assert rig.get("catch_up_frames") == 0
    assert not rig.targets  # those answers came during the init

    rig.stream(range(2, 100), lambda frame: rig.send(*rig.images(frame), stamp(frame)))
    assert overlap(rig.target_at(stamp(99)), walk(99, 0.5)) > 0.6
    frames = [frame_of(target) for target, _ in rig.targets]
    assert frames == sorted(set(frames))
    assert len(frames) < 50
    rig.diagnosis(lambda status: int(figures(status)["dropped pairs"]) >= 50)

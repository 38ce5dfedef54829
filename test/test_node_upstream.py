"""What needs ROS packages that the wheels lack: message_filters, vision_msgs, video messages and launch."""

import shutil
import signal
from pathlib import Path

from live import PATIENT, encoded, frame_of, overlap, rig, stamp  # noqa: F401

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rgbt_tracker_ros.msg import Target
from scenes import walk
from std_srvs.srv import Trigger

from rgbt_tracker_ros import Box, Result, State, Weights
from rgbt_tracker_ros.cameras.pairing import NearestMatcher
from rgbt_tracker_ros.cameras.topics import TRANSPORTS
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.messages import read_detections
from rgbt_tracker_ros.nodes.outputs import message_class, messages

CONFIG = Path(__file__).parents[1] / "config"


def needs(package):
    return pytest.importorskip(package, reason=f"needs the ROS 2 package {package}, which has no wheel")


@pytest.fixture(scope="module")
def synchronizer():
    needs("message_filters")
    from rgbt_tracker_ros.nodes.matcher import SynchronizerMatcher

    return SynchronizerMatcher


@given(
    arrivals=st.lists(st.tuples(st.integers(0, 1), st.integers(0, 40)), min_size=20, max_size=100),
    queue=st.integers(1, 8),
    tolerance=st.sampled_from([0.001, 0.01, 0.02, 0.0123, 0.05]),
    epoch=st.sampled_from([0, 1_800_000_000 * 10**9 + 7]),
)
def test_message_filters_finds_the_same_partners_as_the_built_in_matcher(
    synchronizer, arrivals, queue, tolerance, epoch
):
    ours, theirs = NearestMatcher(queue, tolerance), synchronizer(queue, tolerance)
    for camera, tick in arrivals:
        time = epoch + tick * 5_000_000
        assert theirs.add(camera, time) == ours.add(camera, time)


def test_detections_start_a_track_but_never_interrupt_one(rig):
    kind = needs("vision_msgs.msg").Detection2DArray
    rig.start(detection_classes=["person"])
    detector, heard = rig.publisher(kind, "rgbt_tracker/init_detections"), rig.listen("detections")

    def detect(frame, *found):
        array = kind(header=messages.header(stamp(frame)))
        for box, label, score in found:
            result = Result(Box(*box), State.TRACKING, score, Weights(1, 0))
            array.detections += messages.detections(array.header, {0: result}).detections
            array.detections[-1].results[0].hypothesis.class_id = label
        detector.publish(array)
        rig.spin(0.3)

    decoys = ((50, 50, 40, 60), "car", 0.99), ((50, 300, 40, 60), "person", 0.1)
    rig.step(0)
    detect(0, *decoys)
    assert rig.step(1).state == Target.IDLE
    detect(0, *decoys, (walk(0), "person", 0.8))
    rig.step(2)
    detect(2, ((500, 50, 40, 60), "person", 1.0))
    target = rig.step(3)
    assert target.id == 1
    assert overlap(target, walk(3)) > 0.7
    (detection,) = read_detections(rig.wait(lambda: frame_of(heard[-1].message) == 3 and heard[-1].message))
    assert overlap(target, detection.box) == pytest.approx(1)
    assert heard[-1].message.detections[0].id == "1"

    assert rig.set("stale_time", 0.1).successful
    rig.wait(lambda: not heard[-1].message.detections)
    assert rig.call("reset", Trigger).success


def test_proposals_show_a_walker_without_starting_a_track(rig):
    needs("vision_msgs.msg")
    rig.start()
    heard = rig.listen("proposals")
    assert rig.step(*range(12)).state == Target.IDLE
    array = rig.wait(lambda: heard and frame_of(heard[-1].message) == 11 and heard[-1].message)
    best = next(read_detections(array))
    assert (array.header.frame_id, best.label) == ("visible_optical", "proposal")
    assert iou(best.box, walk(11)) > 0.3


def launch(rig, *arguments):
    needs("launch_ros")
    if not shutil.which("ros2"):
        pytest.skip("needs the ros2 command, which has no wheel")
    return rig.spawn(["ros2", "launch", "rgbt_tracker_ros", "tracker.launch.py", *arguments])


def test_two_launches_take_the_same_file_in_their_own_namespaces(rig, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text((CONFIG / "tracker.yaml").read_text().replace("# debug_rate: 15.0", "debug_rate: 4"))
    first, second = rig.namespace, f"{rig.namespace}/uav2"
    launches = [
        launch(rig, f"namespace:={first}", f"params_file:={file}", "preset:=ugv", "coast_time:=2",
               "initial_box:=[300, 200.0, 40, 60]", "detection_classes:=0,dog", "stale_time:=600"),
        launch(rig, f"namespace:={second}", f"params_file:={file}", "preset:=drone", "visible:=gimbal/image"),
    ]  # fmt: skip
    assert [rig.get("debug_rate", node) for node in ("rgbt_tracker", "uav2/rgbt_tracker")] == [4.0, 4.0]
    assert [rig.get("target_height", node) for node in ("rgbt_tracker", "uav2/rgbt_tracker")] == [1.7, 0.0]
    assert (rig.get("coast_time"), rig.get("detection_classes")) == (2.0, ["0", "dog"])
    others = rig.listen("uav2/rgbt_tracker/target", Target)
    rig.connect()
    assert overlap(rig.step(*range(5)), walk(4)) > 0.7
    assert not others
    rig.wait(lambda: rig.node.count_subscribers("uav2/gimbal/image"))
    for process in launches:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert rig.log.count("process has finished cleanly") == 2


def test_the_replay_preset_works_without_a_clock(rig):
    process = launch(
        rig, f"namespace:={rig.namespace}", "preset:=replay", "tracker:=bit-paper", "calibraton:=x"
    )
    assert rig.get("use_sim_time")
    rig.diagnosis(lambda status: "no image has arrived" in status.message)
    assert "did you mean 'calibration'" in rig.log
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [("coast_time:=soon", "coast_time must"), ("params_file:=/no.yaml", "/no.yaml")],
)
def test_launch_refuses_bad_arguments(rig, argument, complaint):
    assert launch(rig, argument).wait(60) != 0
    assert complaint in rig.log


def test_a_detection_on_frozen_cameras_gives_no_track_to_steer_by(rig):
    kind = needs("vision_msgs.msg").Detection2DArray
    rig.start()
    detector = rig.publisher(kind, "rgbt_tracker/init_detections")
    rig.step(*range(5))
    stuck, found = rig.images(5), {0: Result(walk(5), State.TRACKING, 0.9, Weights(1, 0))}
    targets = []
    for frame in range(5, 70):
        rig.send(*stuck, stamp(frame))
        targets.append(rig.target_at(stamp(frame)))
        detector.publish(messages.detections(messages.header(stamp(frame - 2)), found))
    assert any(target.id for target in targets)
    assert all(target.state != Target.TRACKING for target in targets[30:])


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("transport", ["ffmpeg", "foxglove"])
def test_video_topics_are_found_and_decoded(rig, transport, codec):
    needs(TRANSPORTS[transport].partition("/")[0])
    kind = message_class(TRANSPORTS[transport])
    rig.launch(initial_box=[300, 200, 40, 60], **PATIENT)
    video, rig.targets = rig.publisher(kind, f"visible/image_raw/{transport}"), rig.listen("target")
    for frame, data in enumerate(encoded([rig.images(frame)[0] for frame in range(10)], codec)):
        header = messages.header(stamp(frame), "eye")
        if transport == "ffmpeg":
            video.publish(kind(header=header, width=640, height=480, encoding=codec, pts=frame, data=data))
        else:
            video.publish(kind(timestamp=header.stamp, frame_id="eye", format=codec, data=data))
        target = rig.target_at(stamp(frame))
    assert target.header == header
    assert overlap(target, walk(9)) > 0.7

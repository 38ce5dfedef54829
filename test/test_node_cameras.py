"""A node in its own process, over DDS: real clocks, QoS and transports."""

import re
from collections import Counter

from live import PATIENT, encoded, frame_of, overlap, rig, stamp  # noqa: F401

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from rgbt_tracker_ros.msg import Target
from rosgraph_msgs.msg import Clock
from scenes import walk
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String

from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.demo.harness import figures
from rgbt_tracker_ros.nodes.outputs import messages


def small(rig, frame):
    """Images that fit in one datagram, so that best effort loses none."""
    return [image[150:270, 280:440] for image in rig.images(frame)]


def test_a_clock_offset_is_measured_and_its_setting_corrects_it(rig):
    rig.start(pair_wait=0.05)

    def send(frame):
        rig.send(*small(rig, 0), stamp(frame), stamp(frame) - 6 * SECOND // 10)

    rig.stream(range(30), send)
    advice = rig.diagnosis(lambda status: "thermal_offset" in status.message).message
    assert float(re.search(r"thermal_offset to (\S+\d)", advice)[1]) == pytest.approx(0.6, abs=0.05)
    assert "thermal_offset" in rig.log
    assert rig.set("thermal_offset", 0.6).successful
    assert rig.set("pair_wait", 2).successful
    rig.stream(range(30, 60), send)
    status = rig.diagnosis(lambda status: "thermal_offset" not in status.message)
    assert abs(float(figures(status)["pairing skew (s)"])) < 0.002


@pytest.mark.parametrize("unstamped", [["thermal"], ["visible", "thermal"]])
def test_zero_stamps_are_paired_by_arrival_with_one_warning(rig, unstamped):
    rig.start(pair_wait=0.05)
    weights = rig.listen("fusion_weights")
    rig.follow()
    rig.stream(range(1, 45), lambda n: rig.send(*rig.images(n), 0 if "visible" in unstamped else stamp(n), 0))
    rig.wait(lambda: overlap(rig.targets[-1].message, walk(44)) > 0.7)
    assert np.median([message.thermal for message, _ in weights[-15:]]) > 0
    for camera in unstamped:
        assert rig.log.count(f"{camera}/image_raw are zero") == 1


@pytest.mark.parametrize("simulated", [False, True])
def test_a_looping_bag_is_paired_on_every_pass(rig, simulated):
    rig.start(use_sim_time=simulated)
    clock = rig.node.create_publisher(Clock, "/clock", 1)
    weights = rig.listen("fusion_weights")
    rig.speed = 0.2
    track = rig.follow()
    for _ in range(3):
        for frame in range(1, 90, 4):
            if simulated:
                clock.publish(Clock(clock=messages.header(stamp(frame)).stamp))
            rig.targets.clear()
            target = rig.step(frame)
    assert (target.id, target.state) == (track, Target.TRACKING)

    def fused():
        return Counter(frame_of(message) for message, _ in weights if message.thermal > 0)

    rig.wait(lambda: fused()[89] == 3 and "jumped by -2.9" in rig.log)
    assert [fused()[frame] for frame in range(5, 90, 4)] == [3] * 22


def test_the_defaults_hear_best_effort_and_reliable_cameras(rig):
    rig.launch(**PATIENT)
    rig.cameras = {
        "visible": rig.publisher(Image, "visible/image_raw", qos_profile_sensor_data),
        "thermal": rig.publisher(Image, "thermal/image_raw"),
    }
    timer = rig.node.create_timer(
        0.03, lambda: rig.send(*small(rig, 0), rig.node.get_clock().now().nanoseconds)
    )
    for camera in rig.cameras:
        rig.diagnosis(lambda status: status.message == "ok", f"{camera} camera")
    assert rig.set("reliability", "reliable").successful
    advice = rig.diagnosis(lambda status: "best_effort" in status.message).message
    assert re.search(r"visible/image_raw is silent because its QoS reliability", advice)
    timer.cancel()


def test_standard_qos_overrides_apply(rig):
    topic = f"{rig.namespace}/visible/image_raw"
    rig.launch(**{f"qos_overrides.{topic}.subscription.reliability": "reliable"})
    rig.node.create_publisher(Image, topic, qos_profile_sensor_data)
    rig.diagnosis(lambda status: f"{topic} is silent because" in status.message)


def test_compressed_topics_are_found_and_camera_info_follows_a_remapped_image(rig):
    remaps = ["-r", "visible/image_raw:=front/image", "-r", "thermal/image_raw:=boson/image/compressed"]
    rig.launch(arguments=remaps, initial_box=list(map(int, walk(0))), **PATIENT)
    publishers = [rig.publisher(CompressedImage, f"{name}/image/compressed") for name in ("front", "boson")]
    rig.targets, weights = rig.listen("target"), rig.listen("fusion_weights")
    rig.wait(
        lambda: (
            rig.node.count_subscribers("boson/camera_info")
            and rig.node.count_subscribers("front/camera_info")
        )
    )

    def send(frame):
        visible, thermal = rig.images(frame)
        for publisher, image in zip(publishers, (visible, thermal.astype(np.uint16) + 7900), strict=True):
            publisher.publish(messages.compressed_image(messages.header(stamp(frame)), image))

    rig.stream(range(20), send)
    assert overlap(rig.target_at(stamp(19)), walk(19)) > 0.7
    assert rig.wait(lambda: weights)[-1].message.thermal > 0


def test_a_box_goes_to_the_thermal_image_only_while_no_visible_one_can_have_been_lost(rig):
    rig.start()
    rig.stream(range(15), lambda frame: rig.send(None, rig.images(frame)[1], stamp(frame)))
    answer = rig.init_target(walk(14))
    assert answer.success and "THERMAL" in answer.message and "visible/image_raw" in answer.message

    rig.publisher(Image, "visible/image_raw", qos_profile_sensor_data)
    answer = rig.init_target(walk(14))
    assert not answer.success and "has a publisher" in answer.message
    assert rig.init_target(walk(14), camera="thermal").success


def test_the_output_goes_on_with_either_camera_alone(rig):
    rig.start(pair_wait=0.05, horizontal_fov=60)
    bearings = rig.listen("bearing")
    rig.follow()
    rig.stream(range(1, 20), lambda frame: rig.send(rig.images(frame)[0], None, stamp(frame)))
    assert overlap(rig.target_at(stamp(19)), walk(19)) > 0.7
    rig.stream(range(20, 50), lambda frame: rig.send(None, rig.images(frame)[1], stamp(frame)))
    target = rig.target_at(stamp(49))
    assert target.header.frame_id == "thermal_optical"
    assert overlap(target, walk(49)) > 0.7
    bearing = rig.wait(lambda: frame_of(bearings[-1].message) == 49 and bearings[-1].message)
    assert bearing.header.frame_id == "visible_optical"
    assert bearing.vector.x / bearing.vector.z == pytest.approx((418 - 320) / 554.3, abs=0.01)


def test_a_frozen_picture_with_new_stamps_is_not_a_target(rig):
    rig.start(stale_time=0.5)
    track = rig.follow()
    stuck = rig.images(5)
    rig.step(*range(1, 5))
    rig.stream(range(5, 40), lambda frame: rig.send(*stuck, stamp(frame)))
    rig.wait(lambda: any(t.state == t.LOST and "frozen" in t.reason for t, _ in rig.targets))
    rig.send(*rig.images(6), stamp(40))
    rig.wait(lambda: any((frame_of(t), t.state, t.id) == (40, t.TRACKING, track) for t, _ in rig.targets))


def test_a_camera_that_cannot_be_read_is_named_and_keeps_its_box_until_its_video_is_decoded(rig):
    unreadable = rig.node.create_publisher(String, "visible/image_raw/theora", 1)
    rig.launch(**PATIENT)
    rig.cameras = {"thermal": rig.publisher(Image, "thermal/image_raw")}
    rig.targets, weights = rig.listen("target"), rig.listen("fusion_weights")
    rig.stream(range(-15, 0), lambda frame: rig.send(None, rig.images(0)[1], stamp(frame)))
    rig.diagnosis(lambda status: "visible/image_raw/theora carries" in status.message)
    refusal = rig.init_target(walk(0))
    assert not refusal.success
    assert "theora" in refusal.message
    rig.node.destroy_publisher(unreadable)

    video = rig.publisher(CompressedImage, "visible/image_raw/compressed")
    for first, codec in ((0, "h264"), (8, "hevc")):
        frames = range(first, first + 8)
        for frame, packet in zip(frames, encoded([rig.images(n)[0] for n in frames], codec), strict=True):
            video.publish(CompressedImage(header=messages.header(stamp(frame)), format=codec, data=packet))
            rig.send(None, rig.images(frame)[1], stamp(frame))
            target = rig.target_at(stamp(frame))
            if frame == 0:
                assert rig.init_target(walk(0)).message == "following target 1"
        assert overlap(target, walk(frame)) > 0.7
    assert all(message.visible > 0 for message, _ in weights if frame_of(message) > 0)


def test_a_rectified_topic_gives_the_bearing_of_p_and_a_setting_overrules_its_name(rig):
    rig.launch(
        arguments=["-r", "visible/image_raw:=rgb/image_rect"], initial_box=[300, 200, 40, 60], **PATIENT
    )
    rig.cameras = {"visible": rig.publisher(Image, "rgb/image_rect")}
    rig.targets, bearings = rig.listen("target"), rig.listen("bearing")
    k, p = np.array([[500.0, 0, 219.5], [0, 500, 239.5], [0, 0, 1]]), np.zeros((3, 4))
    p[:, :3] = [[400, 0, 119.5], [0, 400, 239.5], [0, 0, 1]]
    infos, frames = rig.publisher(CameraInfo, "rgb/camera_info"), iter(range(1000))

    def slope():
        bearings.clear()
        infos.publish(CameraInfo(width=640, height=480, k=k.ravel(), p=p.ravel()))
        rig.send(rig.images(0)[0], None, stamp(frame := next(frames)))
        rig.target_at(stamp(frame))
        rig.spin(0.05)
        return bearings and bearings[-1].message.vector.x / bearings[-1].message.vector.z

    assert rig.wait(slope) == pytest.approx((320 - 120) / 400, abs=0.005)
    assert rig.set("visible_geometry", "raw").successful
    rig.wait(lambda: slope() == pytest.approx((320 - 220) / 500, abs=0.005))

"""A node in its own process, over DDS: images that are lost or late, and the memory that they take."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from live import PATIENT, frame_of, rig, stamp  # noqa: F401

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from rgbt_tracker_ros.msg import Target

from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.demo.harness import Harness, figures
from rgbt_tracker_ros.nodes import dds
from rgbt_tracker_ros.nodes.delay import STAMP_MEMORY, DelayMeter


@contextmanager
def starved(rig):
    """The node gets no CPU, as on a busy computer."""
    rig.process.send_signal(signal.SIGSTOP)
    os.waitpid(rig.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        rig.process.send_signal(signal.SIGCONT)


def frames_that_reach_a_starved_node():
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    with Harness(large_images=False) as rig:
        rig.launch(reliability="best_effort", **PATIENT)
        rig.connect(qos_profile_sensor_data)
        with starved(rig):
            for frame in range(3):
                rig.send(image, image[..., 0], stamp(frame))
        rig.target_at(stamp(2), 20)
        return figures(rig.diagnosis(part="visible camera"))["received"]


def test_a_best_effort_camera_with_default_dds_settings_loses_nothing_while_the_node_waits_for_a_core():
    if "fastrtps" not in get_rmw_implementation_identifier() or dds.socket_limit() < dds.AMPLE_SOCKET:
        pytest.skip(f"needs Fast DDS, and net.core.rmem_max of {dds.AMPLE_SOCKET} or more")
    # Fast DDS reads its profile once for each process, and this one's may have been given one.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as cameras:
        assert cameras.submit(frames_that_reach_a_starved_node).result() == "3"


@pytest.fixture
def profile(monkeypatch, tmp_path):
    """What a node would give Fast DDS, in a plain environment with these variables and this kernel limit."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dds, "SCRATCH", str(tmp_path))
    monkeypatch.setattr(dds, "SOCKET_LIMIT", tmp_path / "rmem_max")

    def made(limit=2**31 - 1, **variables):
        dds.SOCKET_LIMIT.write_text(f"{limit}\n")
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", dict(variables))
            with dds.large_socket():
                return os.environ != variables and Path(os.environ[dds.PROFILE_VARIABLES[0]]).read_text()

    return made


def test_the_users_own_dds_configuration_and_the_loopback_restriction_are_kept(profile):
    assert f">{dds.WANTED_SOCKET}<" in profile()
    assert "<address>127.0.0.1</address>" in profile(ROS_LOCALHOST_ONLY="1")
    for name in dds.USER_VARIABLES:
        assert not profile(**{name: "mine"})
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert not profile()


def test_a_stock_kernels_socket_is_taken_unless_a_camera_has_more_shared_memory(profile):
    segment = Path("fastrtps_0123456789abcdef")
    segment.write_bytes(bytes(549408))
    assert ">212992<" in profile(limit=212992)
    assert "net.core.rmem_max" in dds.delivery_remedy()
    os.truncate(segment, 32 << 20)
    assert not profile(limit=212992)
    assert profile()


def test_old_images_never_give_tracking_and_lost_ones_are_named_with_a_remedy(rig):
    rig.speed = 0.5
    rig.start()
    track = rig.follow()
    rig.step(1)
    assert rig.set("stale_time", 0.5).successful
    with starved(rig):
        for frame in (2, 3, 4):
            rig.send(*rig.images(frame), stamp(frame))
        time.sleep(0.7)
    assert "stale_time" in rig.target_at(stamp(4)).reason
    assert {target.state for target, _ in rig.targets if frame_of(target) > 1} == {Target.LOST}
    rig.wait(lambda: "s late; " in rig.log)  # in the diagnostics it lasts only until the cameras are silent

    assert rig.set("stale_time", 600).successful
    target = rig.step(*(frame for frame in range(5, 60) if frame % 5 in (0, 1) or frame % 7 == 0))
    assert (target.id, target.state) == (track, Target.TRACKING)
    rig.wait(lambda: "gaps in their stamps; " in rig.log)
    assert "compressed" in rig.log
    assert "thermal_offset" not in rig.log


def delays(stamps, clock):
    meter = DelayMeter()
    times = zip(np.multiply(stamps, SECOND).astype(int), np.multiply(clock, SECOND).astype(int), strict=True)
    return np.array([meter.measure(0, *pair, False) for pair in times]) / SECOND


def test_a_first_image_is_known_to_be_late_only_on_a_shared_clock(rig):
    sent = time.time_ns() - 3 * SECOND
    assert DelayMeter().measure(sent, 0, 0, same_host=True) >= 3 * SECOND
    remote = DelayMeter()
    assert remote.measure(sent, 0, 0, same_host=False) == 0
    rig.node.create_subscription(Target, "near", print, 1)
    assert not dds.on_this_host(rig.node, f"{rig.namespace}/near")
    rig.node.create_publisher(Target, "near", 1)
    assert dds.on_this_host(rig.node, f"{rig.namespace}/near") == (
        "fastrtps" in get_rmw_implementation_identifier()
    )


def test_stamps_tell_an_images_age_only_on_the_nodes_clock():
    taken = 1000 + np.arange(400) / 30
    held = np.where(taken < 1001, taken, np.maximum(taken, 1003.6))
    np.testing.assert_allclose(delays(taken - 0.8, held), held - taken, atol=1e-6)
    assert not delays(taken - 900, held).any(), "a bag that was paused"
    assert delays(taken - 60 * (taken > 1001), taken).max() < 1e-6, "the camera's clock was set back"
    assert delays(taken, taken + 60 * (taken > 1001))[31 + STAMP_MEMORY :].max() < 1e-6, (
        "ours was set forward"
    )


def test_memory_stays_within_the_buffer_whichever_camera_fills_it_and_comes_back(rig):
    limit, slack = 120e6, 45e6
    rig.start(buffer_bytes=int(limit), pair_wait=0)
    rig.step(0)
    idle, peak = rig.usage()[1], 0
    large, small = np.zeros((900, 1200, 3), np.uint8), np.zeros((120, 160), np.uint8)
    for frame in range(1, 90):
        visible, thermal = (large, small) if frame < 45 else (small, large)
        rig.send(None, thermal, stamp(frame))
        rig.send(visible, None, stamp(frame))
        rig.target_at(stamp(frame))
        peak = max(peak, rig.usage()[1])
    assert 0.8 * limit < peak - idle < 1.5 * limit  # DDS adds 35 to 45 MB; a buffer for each would double it
    assert rig.set("buffer_time", 0.1).successful
    assert rig.set("stale_time", 0.1).successful
    rig.wait(lambda: rig.usage()[1] - idle < slack, "the memory to come back", 15)

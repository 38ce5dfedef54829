"""A node in its own process: parameters, lifecycle and signals."""

import importlib
import os
import signal
import time
from pathlib import Path

from live import ALTERED_NODE, PATIENT, overlap, rig, stamp  # noqa: F401

import pytest
from rcl_interfaces.srv import DescribeParameters
from rgbt_tracker_ros.msg import Target
from scenes import walk
from std_srvs.srv import Trigger

from rgbt_tracker_ros.core.settings import describe
from rgbt_tracker_ros.node_settings import setting_groups_of_node


def test_parameters_take_whole_numbers_and_refuse_bad_values_by_name(rig):
    rig.start(arguments=["-p", "give_up_time:=7"], coast_time=2, detection_classes=[])
    assert [repr(rig.get(name)) for name in ("coast_time", "give_up_time")] == ["2.0", "7.0"]
    for name in ("target_height", "max_image_age", "coast_time"):
        assert rig.set(name, 1).successful
        assert rig.get(name) == 1
    rig.step(0)
    for name, value in [
        ("target_height", -1),
        ("target_height", -1.5),
        ("target_height", "tall"),
        ("reliability", "mostly"),
        ("initial_box", [1, 2, 3]),
        ("initial_box", [900, 200, 40, 60]),
        ("colour_table", "/missing/w2c.mat"),
        ("threads", 3),
    ]:
        before, answer = rig.get(name), rig.set(name, value)
        assert not answer.successful
        assert name in answer.reason
        assert rig.get(name) == before

    assert rig.set("initial_box", [300, 200, 40, 60]).successful
    assert overlap(rig.step(1, 2), walk(2)) > 0.7
    assert "~/reset" in rig.set("coast_time", 3).reason
    assert rig.step(3).state == Target.TRACKING
    rig.call("reset", Trigger)
    assert rig.set("coast_time", 3).successful

    names = list(describe(*setting_groups_of_node("bit")))
    descriptors = rig.call("describe_parameters", DescribeParameters, names=names).descriptors
    assert all(descriptor.description for descriptor in descriptors)
    assert descriptors[names.index("horizontal_fov")].floating_point_range[0].to_value == 170


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("coast_tme:=1", "did you mean 'coast_time'"),
        ("coast_time:=-1", "coast_time must be"),
        ("colour_table:=/missing/w2c.mat", "/missing/w2c.mat"),
        ("initial_box:=[1,2.5,3,4]", "initial_box"),
    ],
)
def test_a_bad_start_ends_with_its_cause(rig, argument, complaint):
    rig.launch(arguments=["-p", argument])
    assert rig.process.wait(120) == 1
    assert complaint in rig.log


def test_lifecycle_transitions_load_run_and_free_the_model(rig):
    rig.launch([*ALTERED_NODE, "none"], autostart=False, **PATIENT)
    assert "not active" in rig.diagnosis().message
    assert "warm_up" not in rig.log
    for _ in range(2):
        before = rig.log.count("warm_up")
        assert rig.change("configure")
        assert rig.log.count("warm_up") > before
        assert "not active" in rig.init_target(walk(0)).message
        assert not rig.node.count_subscribers("visible/image_raw")
        assert rig.change("activate")
        rig.connect()
        rig.follow()
        assert rig.step(1).state == Target.TRACKING
        assert rig.change("deactivate")
        rig.wait(lambda: rig.targets[-1].message.state == Target.IDLE)
        rig.wait(lambda: not rig.node.count_subscribers("visible/image_raw"))
        assert rig.change("cleanup")
    assert rig.change("shutdown")


@pytest.mark.parametrize(
    ("fault", "signals"),
    [
        ("none", [signal.SIGINT]),
        ("none", [signal.SIGTERM]),
        ("slow", [signal.SIGINT, signal.SIGINT, signal.SIGTERM]),
        ("stuck", [signal.SIGINT]),
    ],
)
def test_signals_end_the_node_cleanly(rig, fault, signals):
    rig.start([*ALTERED_NODE, fault])
    if fault != "none":
        rig.follow()
        rig.wait(lambda: "init on" in rig.log)
    if fault == "slow":
        rig.step(1)
        rig.send(*rig.images(2), stamp(2))
    for number in signals:
        time.sleep(0.03)
        os.kill(rig.process.pid, number)
    assert rig.process.wait(30) == 0
    assert "rror" not in rig.log


def test_a_short_spell_of_chaos(rig, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    chaos = importlib.import_module("chaos").Chaos(rig, seed=1, events_a_frame=1.2)
    chaos.round(frames=80)
    assert chaos.counts["clean checks held"] >= 8
    assert chaos.counts["messages checked"] > 40

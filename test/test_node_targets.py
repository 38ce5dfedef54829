"""A node in its own process, over DDS: several targets, and boxes that keep coming."""

import itertools

from live import ALTERED_NODE, frame_of, overlap, rig, stamp  # noqa: F401

import numpy as np
from geometry_msgs.msg import Point, PointStamped
from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.srv import InitTarget, TargetId
from scenes import walk

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.demo.harness import figures
from rgbt_tracker_ros.nodes.outputs import messages


def row(frame, place):
    return Box(100 + 5 * frame, 30 + 110 * place, 40, 60)


def test_targets_are_added_selected_refused_and_removed(rig):
    looks = [rig.scene.new_looks() for _ in range(4)]
    rig.images = lambda frame: rig.scene.render(*(row(frame, place) for place in range(4)), looks=looks)
    rig.start(max_targets=3)
    arrays = rig.listen("targets")

    def step(*frames):
        primary = rig.step(*frames)
        array = rig.wait(
            lambda: arrays and arrays[-1].message.header == primary.header and arrays[-1].message
        )
        return primary.id, {target.id: target for target in array.targets}

    assert step(0) == (0, {})
    first, second = (rig.add_target(row(0, place)).id for place in (0, 1))
    step(*range(1, 12))
    for box, when in ((row(11, 0), 0), (row(0, 1), stamp(0))):
        refusal = rig.add_target(box, when)
        assert (refusal.success, refusal.id) == (False, 0)
        assert "already" in refusal.message
    late = rig.add_target(row(2, 2), stamp(2)).id
    assert "max_targets" in rig.add_target(row(11, 3)).message
    for service in ("remove_target", "select_target"):
        refusal = rig.call(service, TargetId, id=99)
        assert not refusal.success
        assert "99" in refusal.message

    primary, targets = step(12)
    assert (primary, list(targets)) == (first, [first, second, late])
    for place, target in enumerate(targets.values()):
        assert target.state == Target.TRACKING
        assert overlap(target, row(12, place)) > 0.7
    assert rig.call("select_target", TargetId, id=late).success
    assert step(13)[0] == late
    assert rig.call("remove_target", TargetId, id=late).success
    primary, targets = step(14)
    assert (primary, list(targets)) == (first, [first, second])

    assert rig.set("stale_time", 0.1).successful
    rig.wait(lambda: [target.state for target in arrays[-1].message.targets] == [Target.LOST] * 2)
    assert rig.set("stale_time", 600).successful
    only = rig.init_target(row(14, 0)).id
    assert only > late
    assert list(step(15)[1]) == [only]


def test_a_box_with_every_frame_keeps_a_track_but_never_on_frozen_cameras(rig):
    rig.start()
    rig.follow()
    service, stuck = rig.client("init_target", InitTarget), rig.images(30)

    def send(frame):
        rig.send(*(rig.images(frame) if frame < 30 else stuck), stamp(frame))
        moment = messages.header(stamp(frame - 1)).stamp
        service.call_async(InitTarget.Request(box=messages.box(walk(min(frame - 1, 30))), stamp=moment))

    rig.stream(range(1, 75), send)
    rig.target_at(stamp(74))
    live = [target for target, _ in rig.targets if 0 < frame_of(target) < 30]
    assert {target.state for target in live} == {Target.TRACKING}
    assert {target.state for target, _ in rig.targets if frame_of(target) > 60} == {Target.LOST}
    assert rig.targets[-1].message.id > 30


def test_a_click_adds_and_selects_a_target_and_a_bad_one_only_says_why(rig):
    looks = [rig.scene.new_looks() for _ in range(2)]
    rig.images = lambda frame: rig.scene.render(row(frame, 0), row(frame, 2), looks=looks)
    rig.start(buffer_time=60)
    clicks = rig.publisher(PointStamped, "rgbt_tracker/init_point")

    def click(x, y, frame, frame_id=""):
        header = messages.header(stamp(frame), frame_id)
        clicks.publish(PointStamped(header=header, point=Point(x=float(x), y=float(y))))

    rig.step(0)
    first = rig.init_target(row(0, 0)).id
    rig.step(*range(1, 12))
    for arguments, reason in (
        ((np.nan, 5, 11), "nan"),
        ((9000, 5, 11), "outside"),
        ((*row(11, 2).centre, -900), "buffer"),
        ((*row(11, 0).centre, 11), "already"),
    ):
        click(*arguments)
        rig.diagnosis(lambda status, reason=reason: reason in status.message)
        rig.wait(lambda reason=reason: reason in rig.log)
    target = rig.step(12)
    assert (target.id, target.state) == (first, Target.TRACKING)

    click(*row(2, 2).centre, 2, "thermal_optical")  # ten frames late, when it has moved off that place
    frames = iter(range(13, 80))
    target = rig.wait(lambda: (latest := rig.step(next(frames))).id != first and latest)
    assert overlap(target, row(frame_of(target), 2)) > 0.5
    rig.diagnosis(lambda status: figures(status)["targets"] == "2")


def test_acquire_starts_a_track_unasked_and_can_be_switched_during_one(rig):
    rig.start(acquire="proposals")
    frames = iter(range(100))
    target = rig.wait(lambda: (latest := rig.step(next(frames))).id and latest)
    assert overlap(target, walk(frame_of(target))) > 0.3
    assert "set acquire to never" in rig.set("coast_time", 2.0).reason
    assert rig.set("acquire", "never").successful
    assert rig.step(next(frames)).id == target.id
    assert rig.call("remove_target", TargetId, id=target.id).success
    assert rig.step(*itertools.islice(frames, 30)).state == Target.IDLE


def test_the_mask_has_each_targets_id_or_the_node_says_why_there_is_none(rig):
    rig.start([*ALTERED_NODE, "masks"])
    masks = rig.listen("mask")

    def mask_at(frame):
        rig.step(frame)
        return rig.wait(lambda: masks and frame_of(masks[-1].message) == frame and masks[-1].message)

    assert not decode(mask_at(0)).any()
    assert rig.init_target(walk(0)).id == 1
    rig.step(1)
    rig.diagnosis(lambda status: "~/mask" in status.message and "segmenter" in status.message)
    assert frame_of(masks[-1].message) == 0

    assert (rig.init_target(walk(1)).id, rig.add_target((50, 50, 40, 60)).id) == (2, 3)
    mask = mask_at(2)
    assert (mask.encoding, mask.header.frame_id) == ("mono16", "visible_optical")
    ids = decode(mask)
    assert (ids.shape, ids[230, 324], ids[80, 70], ids[400, 400]) == ((480, 640), 2, 3, 0)

"""A node in its own process, over DDS: several targets, and boxes that keep coming."""

from live import frame_of, overlap, rig, stamp  # noqa: F401

from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.srv import InitTarget, TargetId
from scenes import walk

from rgbt_tracker_ros import Box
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

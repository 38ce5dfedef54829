import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.faults import Fault, Problem
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.pipeline import Detection, Pipeline, PipelineSettings, decoder

SCENE = Scene()
FRAMES = [SCENE.render(walk(number, 5)) for number in range(30)]


def stamp(number):
    return 100 * SECOND + number * SECOND // 30


def make(**settings):
    return Pipeline(create_tracker("bit"), PipelineSettings(**settings), ("/rgb", "/ir"))


def receive(pipeline, number, images=None):
    cameras = zip(("visible", "thermal"), images or FRAMES[number], strict=True)
    return [
        pair
        for name, image in cameras
        for pair in pipeline.receive(name, image, stamp(number), stamp(number))
    ]


def play(pipeline, numbers):
    return [pipeline.process(pair) for number in numbers for pair in receive(pipeline, number)]


def test_the_pipeline_gives_the_python_api_s_boxes():
    pipeline, tracker = make(), create_tracker("bit")
    assert pipeline.start_when_ready(walk(0)) == 1
    expected = [tracker.init(*FRAMES[0], walk(0), stamp(0) / SECOND)]
    expected += [tracker.update(*FRAMES[number], stamp(number) / SECOND) for number in range(1, 15)]
    assert np.allclose([output.result.box for output in play(pipeline, range(15))], [r.box for r in expected])


def test_a_box_on_an_old_frame_starts_there_and_catches_up():
    pipeline = make()
    assert {(output.id, output.result) for output in play(pipeline, range(25))} == {(0, None)}
    assert pipeline.start(walk(9, 5), stamp=stamp(9)) == 1
    with pytest.raises(ValueError, match=r"stamp 70\.800 .*holds 100\.000 to 100\.800.*buffer_time"):
        pipeline.start(walk(0), stamp=stamp(24) - 30 * SECOND)
    (output,) = play(pipeline, [25])
    assert output.id == 1
    assert iou(output.result.box, walk(25, 5)) > 0.7


def test_a_late_click_adds_the_target_of_its_own_frame_and_selects_it():
    pipeline = make()
    pipeline.start_when_ready((20, 20, 40, 60))
    play(pipeline, range(20))
    clicks = [pipeline.click(point, stamp=stamp(4)) for point in (*[walk(4, 5).centre] * 2, (900, 10))]
    (output,) = play(pipeline, [20])
    assert (output.id, list(output.results)) == (2, [1, 2]) and iou(output.result.box, walk(20, 5)) > 0.6
    _, twice, outside = map(pipeline.roster.verdict, clicks)
    assert "target 2 already follows" in twice and "outside the 640x480" in outside
    with pytest.raises(ValueError, match="finite"):
        pipeline.click((np.nan, 3))


def test_proposals_are_made_only_on_demand():
    pipeline = make()
    assert {output.proposals for output in play(pipeline, range(10))} == {None}
    output = pipeline.process(*receive(pipeline, 10), propose=True)
    assert iou(output.proposals[0].box, walk(10, 5)) > 0.5


def test_an_acquired_target_gets_the_next_id_and_can_be_removed_for_good():
    pipeline = Pipeline(create_tracker("bit", acquire="proposals"))
    pipeline.remove(pipeline.start_when_ready(walk(0)))
    output = play(pipeline, range(15))[-1]
    assert list(output.results) == [output.id] == [2] and iou(output.result.box, walk(14, 5)) > 0.6
    pipeline.remove(2)
    assert not any(output.results for output in play(pipeline, range(15, 30)))


def test_catching_up_is_bounded(monkeypatch):
    pipeline, stamps = make(catch_up_frames=4), []
    play(pipeline, range(10))
    add = pipeline.tracker.add

    def noting(box, camera, earlier, replace):
        earlier = list(earlier)
        stamps.extend(time for _, _, time in earlier)
        return add(box, camera, earlier, replace)

    monkeypatch.setattr(pipeline.tracker, "add", noting)
    pipeline.start(walk(0), stamp=stamp(0))
    play(pipeline, [10])
    assert np.allclose(stamps, np.arange(0, 10, 2) / 30)


def test_the_buffer_keeps_to_its_bytes():
    pipeline = make(buffer_bytes=5 * sum(image.nbytes for image in FRAMES[0]))
    play(pipeline, range(20))
    with pytest.raises(ValueError, match=r"holds 100\.500 to 100\.633"):
        pipeline.start(walk(0), stamp=stamp(5))


def test_a_box_may_be_drawn_on_the_thermal_image():
    pipeline = make()
    receive(pipeline, 0, (FRAMES[0][0], cv2.resize(FRAMES[0][1], (320, 240), interpolation=cv2.INTER_AREA)))
    pipeline.start((150, 100, 20, 30), "thermal")
    result = pipeline.process(pipeline.intake.newest).result
    assert np.allclose(result.box, walk(0), atol=1.5)
    assert np.allclose(result.thermal_box, (150, 100, 20, 30))


def test_a_thermal_camera_alone_takes_the_default_box():
    pipeline = make()
    with pytest.raises(ValueError, match="no image has arrived on /rgb or /ir"):
        pipeline.start(walk(0))
    pipeline.receive("thermal", FRAMES[0][1], 0, stamp(0))
    (pair,) = pipeline.flush()
    pipeline.start(walk(0), "visible")
    output = pipeline.process(pair)
    assert (output.reference, output.size, output.result.weights.thermal) == (1, (640, 480), 1)


def test_a_bad_box_or_frame_leaves_the_track_alone():
    pipeline = make()
    pipeline.start_when_ready(walk(0))
    play(pipeline, range(3))
    with pytest.raises(ValueError, match="0x0"):
        pipeline.start((300, 200, 0, 0))
    short = SimpleNamespace(encoding="bgr8", width=640, height=480, step=1920, is_bigendian=0, data=bytes(9))
    output = pipeline.process(*receive(pipeline, 3, (short, FRAMES[3][1])))
    assert (output.id, output.result.state, output.result.weights.thermal) == (1, State.TRACKING, 1)
    status = pipeline.status(stamp(3))
    assert (status.visible.health, status.visible.broken, status.thermal.health) == (
        Health.BROKEN,
        1,
        Health.OK,
    )
    assert status.advice[Fault(Problem.BROKEN, "visible")].startswith("/rgb: 9 bytes")
    play(pipeline, [4])
    assert not pipeline.status(stamp(4)).advice


def test_a_box_given_in_advance_waits_for_a_picture():
    pipeline = make()
    pipeline.start_when_ready(walk(1, 5))
    assert pipeline.process(*receive(pipeline, 0, [0 * image for image in FRAMES[0]])).result is None
    assert "blank" in pipeline.roster.start_error
    assert play(pipeline, [1])[0].result.box == walk(1, 5)
    assert not pipeline.roster.start_error


def test_skipped_pairs_are_counted_and_never_decoded():
    pipeline = make()
    unreadable = SimpleNamespace(format="jpeg", data=b"")
    for number in range(5):
        receive(pipeline, number, (unreadable, unreadable))
    play(pipeline, [5])
    status = pipeline.status(stamp(5))
    assert (status.pairs, status.dropped, status.visible.broken, status.skew) == (6, 5, 0, 0)
    assert status.thermal.rate == pytest.approx(30)
    assert "nothing is published" in pipeline.status(stamp(100)).advice[Fault(Problem.SILENT, "visible")]


def test_detections_are_filtered_and_leave_a_healthy_track_alone():
    pipeline, elsewhere = make(detection_classes=("person",), replace_lost=True), Box(50, 50, 40, 40)
    play(pipeline, [0])
    unwanted = [Detection(elsewhere, "car", 0.99), Detection(elsewhere, "person", 0.4)]
    assert pipeline.start_from_detections(unwanted) is None
    off_image = Detection(Box(900, 0, 40, 40), "person", 0.95)
    wanted = [Detection(elsewhere, "person", 0.6), Detection(walk(0), "person", 0.9), off_image]
    assert pipeline.start_from_detections([*unwanted, *wanted]) == 1
    assert iou(play(pipeline, [1])[0].result.box, walk(1, 5)) > 0.7
    assert pipeline.start_from_detections(wanted) is None
    for number in range(2, 50):
        output = pipeline.process(*receive(pipeline, number, [0 * image for image in FRAMES[0]]))
    assert output.result.state == State.LOST
    receive(pipeline, 50, FRAMES[0])
    assert pipeline.start_from_detections(wanted) == 2


def test_a_bystanders_detection_replaces_a_lost_target_only_once_it_has_been_given_up():
    pipeline = Pipeline(create_tracker("bit", coast_time=0.1, give_up_time=1.0))
    place, looks = Box(60, 350, 40, 60), [SCENE.new_looks()]
    pipeline.start_when_ready(walk(0))
    play(pipeline, range(3))
    outputs = []
    for number in range(3, 45):
        outputs.append(pipeline.process(*receive(pipeline, number, SCENE.render(place, looks=looks))))
        pipeline.start_from_detections([Detection(place, "person", 0.9)])
    assert {(output.id, output.result.state) for output in outputs[10:25]} == {(1, State.LOST)}
    assert (outputs[-1].id, outputs[-1].result.state) == (2, State.TRACKING)


def test_only_fresh_detections_become_candidates_for_the_next_frame(monkeypatch):
    pipeline, suggested = make(), []
    monkeypatch.setattr(pipeline.tracker, "suggest", lambda *given: suggested.append(given))
    pipeline.start_when_ready(walk(0))
    play(pipeline, range(15))
    for old, number in ((0, 15), (14, 17)):
        assert pipeline.start_from_detections([Detection(walk(old, 5), "", 1)], stamp=stamp(old)) is None
        play(pipeline, [number, number + 1])
    assert suggested == [([walk(14, 5)], "visible")]


def test_a_detector_that_numbers_its_classes_is_pointed_out():
    pipeline = make(detection_classes=("person",))
    play(pipeline, [0])
    assert pipeline.start_from_detections([Detection(walk(0), "0", 0.9)]) is None
    assert "such as '0'" in pipeline.status(stamp(0)).advice[Fault(Problem.UNKNOWN_CLASSES)]
    for label in ("person", "car"):
        pipeline.start_from_detections([Detection(walk(0), label, 0.9)])
    assert Fault(Problem.UNKNOWN_CLASSES) not in pipeline.status(stamp(0)).advice


def framed(image, frame_id):
    data = cv2.imencode(".png", image)[1].tobytes()
    return SimpleNamespace(header=SimpleNamespace(frame_id=frame_id), format="png", data=data)


def test_a_detection_never_starts_on_the_wrong_camera_s_pixels():
    pipeline, person = make(), [Detection(walk(0), "person", 0.9)]
    pipeline.receive("thermal", framed(FRAMES[0][1], "ir"), stamp(0), stamp(0))
    pipeline.flush()
    assert pipeline.start_from_detections(person, "visible", 0, "rgb") is None
    assert "no image has arrived on /rgb" in pipeline.roster.start_error

    pipeline.receive("visible", framed(FRAMES[0][0], "rgb"), stamp(1), stamp(1))
    cameras = [pipeline.box_camera.choose("visible", name) for name in ("rgb", "ir", "", "x")]
    assert cameras == ["visible", "thermal", "visible", "visible"]


@pytest.mark.parametrize("stage", ["add", "watch"])
def test_a_reset_during_the_work_wins(monkeypatch, stage):
    pipeline = make()
    work = getattr(pipeline.tracker, stage)
    monkeypatch.setattr(pipeline.tracker, stage, lambda *a, **k: pipeline.reset() or work(*a, **k))
    pipeline.start_when_ready(walk(0))
    assert {(output.id, output.result) for output in play(pipeline, range(4))} == {(0, None)}


@pytest.mark.parametrize(("visible_from", "reference"), [(20, 0), (999, 1)])
def test_a_box_given_in_advance_waits_a_while_for_the_visible_camera(visible_from, reference):
    pipeline = make()
    pipeline.start_when_ready(walk(0))
    for number in range(65):
        pair = pipeline.receive_together(
            FRAMES[0][0] if number >= visible_from else None, FRAMES[0][1], stamp(number)
        )
        output = pipeline.process(pair)
    assert (output.id, output.reference) == (1, reference)
    assert (Fault(Problem.BOX_IN_THERMAL) in pipeline.status(stamp(65)).advice) == bool(reference)


def test_a_box_stays_with_a_visible_camera_that_is_there_but_unread():
    pipeline = make()
    pipeline.box_camera.visible_published = True
    pipeline.start_when_ready(walk(0))
    for number in (0, 40, 80):
        output = pipeline.process(pipeline.receive_together(None, FRAMES[0][1], stamp(number)))
    assert not output.results
    assert "no image has arrived on /rgb" in output.refusals[1]
    pipeline.intake.infos[0] = SimpleNamespace()
    with pytest.raises(ValueError, match="its CameraInfo has"):
        pipeline.start(walk(0))
    pipeline.box_camera.visible_unread = "/rgb/theora cannot be read"
    with pytest.raises(ValueError, match="theora"):
        pipeline.start(walk(0))
    assert pipeline.start(walk(0), "thermal") == 2


@pytest.mark.parametrize("stage", ["add", "watch"])
def test_each_frame_is_answered_from_the_newest_finished_start(monkeypatch, stage):
    pipeline, numbers = make(), iter(range(1, 30))
    work = getattr(pipeline.tracker, stage)

    def interrupted(*arguments, **options):
        receive(pipeline, number := next(numbers))
        pipeline.start(walk(number, 5))
        return work(*arguments, **options)

    receive(pipeline, 0)
    pipeline.start(walk(0))
    monkeypatch.setattr(pipeline.tracker, stage, interrupted)
    outputs = [pipeline.process(pipeline.intake.newest) for _ in range(4)]
    assert [(output.id, output.result.state) for output in outputs] == [
        (i, State.TRACKING) for i in range(1, 5)
    ]


def test_reception_goes_on_while_detections_are_checked_and_each_image_is_decoded_once(monkeypatch):
    pipeline, decode, received = make(), decoder.decode, []
    receive(pipeline, 0)

    def decode_while_a_camera_sends(message):
        camera = threading.Thread(target=lambda: received.extend(receive(pipeline, 1 + len(received))))
        camera.start()
        camera.join(10)
        assert not camera.is_alive()
        return decode(message)

    monkeypatch.setattr(decoder, "decode", decode_while_a_camera_sends)
    outside = [Detection(Box(900, y, 40, 40), "person", 0.9) for y in range(5)]
    assert pipeline.start_from_detections([*outside, Detection(walk(0), "person", 0.6)]) == 1
    assert len(received) == 2


def test_old_frames_are_let_go_while_the_cameras_are_silent():
    pipeline = make()
    play(pipeline, range(10))
    pipeline.intake.expire(stamp(9) + 5 * SECOND)
    with pytest.raises(ValueError, match=r"holds 100\.300 to 100\.300"):
        pipeline.start(walk(0), stamp=stamp(0))
    assert pipeline.start(walk(9, 5)) == 1


def row(number, place):
    return Box(100 + 5 * number, 50 + 140 * place, 40, 60)


@pytest.fixture(scope="module")
def three():
    looks = [SCENE.new_looks() for _ in range(3)]
    return [SCENE.render(*(row(number, place) for place in range(3)), looks=looks) for number in range(14)]


def play_three(pipeline, three, numbers):
    return [pipeline.process(*receive(pipeline, number, three[number])) for number in numbers][-1]


def test_targets_join_on_their_own_frames_and_leave_one_by_one(three):
    pipeline = make()
    assert pipeline.add_when_ready(row(0, 0)) == 1
    play_three(pipeline, three, range(3))
    assert pipeline.add_when_ready(row(3, 1)) == 2
    assert play_three(pipeline, three, [3]).results[2].box == row(3, 1)
    play_three(pipeline, three, range(4, 10))
    assert pipeline.add(row(1, 2), stamp=stamp(1)) == 3
    pipeline.select(3)
    output = play_three(pipeline, three, [10])
    assert (list(output.results), output.id) == ([1, 2, 3], 3)
    assert all(iou(output.results[place + 1].box, row(10, place)) > 0.7 for place in range(3))

    pipeline.remove(3)
    output = play_three(pipeline, three, [11])
    assert (list(output.results), output.id, len(pipeline.tracker.results)) == ([1, 2], 1, 2)
    assert pipeline.start(row(11, 0)) == 4
    assert list(play_three(pipeline, three, [12]).results) == [4]
    pipeline.remove(pipeline.start(row(12, 1)))
    assert not play_three(pipeline, three, [13]).results


def test_a_refused_target_leaves_the_others_alone(three):
    pipeline = Pipeline(create_tracker("bit", max_targets=2))
    pipeline.add_when_ready(row(0, 0))
    play_three(pipeline, three, range(10))
    for act in (pipeline.remove, pipeline.select):
        with pytest.raises(ValueError, match="no target has the id 7; the ids are 1"):
            act(7)
    with pytest.raises(ValueError, match="already"):
        pipeline.add(row(9, 0))

    late = pipeline.add(row(0, 0), stamp=stamp(0))
    assert pipeline.roster.verdict(late) is None
    assert "already" in play_three(pipeline, three, [10]).refusals[late]
    assert "already" in pipeline.roster.verdict(late)

    second = pipeline.add(row(10, 1))
    with pytest.raises(ValueError, match="max_targets"):
        pipeline.add(row(10, 2))
    output = play_three(pipeline, three, [11])
    assert {i: r.state for i, r in output.results.items()} == {1: State.TRACKING, second: State.TRACKING}
    assert not pipeline.status(stamp(11)).advice


def test_a_box_that_can_never_start_does_not_hold_up_later_ones():
    pipeline = make()
    pipeline.start_when_ready((900, 0, 40, 60))
    play(pipeline, [0])
    added = pipeline.add(walk(0))
    assert play(pipeline, [1])[0].id == added
    pipeline.remove(added)
    assert not play(pipeline, [2])[0].results


def test_a_track_that_always_fails_can_be_replaced(monkeypatch):
    pipeline = make()
    pipeline.start_when_ready(walk(0))
    play(pipeline, [0])
    watch = pipeline.tracker.watch
    monkeypatch.setattr(pipeline.tracker, "watch", lambda *frame: watch(*frame) or 1 / 0)
    pipeline.start(walk(0))
    with pytest.raises(ZeroDivisionError):
        play(pipeline, [1])
    assert list(pipeline.roster.followed) == [2]

"""Several targets in one tracker."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import Scene, make_tracker, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.filters.localizer import FilterLocalizer
from rgbt_tracker_ros.tracking.assignment import SAME_OBJECT, assign
from rgbt_tracker_ros.tracking.verifier import Evidence

SCENE = Scene()
LOOKS = [SCENE.new_looks() for _ in range(3)]


def boxes_at(frame):
    return [walk(frame), Box(100, 60 + 2 * frame, 40, 60), Box(500 - 3 * frame, 380, 40, 60)]


def frame_at(number):
    return SCENE.render(*boxes_at(number), looks=LOOKS)


def following_three(name="bit", **settings):
    tracker = make_tracker(name, **settings)
    tracker.watch(*frame_at(0))
    assert [tracker.add(box) for box in boxes_at(0)] == [1, 2, 3]
    return tracker


def assert_followed(tracker, frame, ids=(1, 2, 3)):
    assert list(tracker.results) == list(ids)
    for target in ids:
        assert tracker.results[target].state == State.TRACKING
        assert iou(tracker.results[target].box, boxes_at(frame)[target - 1]) > 0.7


@pytest.mark.parametrize("name", ["bit", "dfnet", "bit-paper"])
def test_each_target_is_followed(name):
    tracker = following_three(name)
    for frame in range(1, 10):
        assert tracker.update(*frame_at(frame)) is tracker.results[1]
        assert_followed(tracker, frame)


def test_the_primary_is_the_selected_or_else_the_oldest_and_ids_are_not_reused():
    tracker = following_three()
    tracker.select(3)
    assert tracker.update(*frame_at(1)) is tracker.results[3]
    tracker.remove(3)
    tracker.remove(1)
    assert tracker.update(*frame_at(2)) is tracker.results[2]
    assert tracker.add(boxes_at(2)[0]) == 4
    tracker.init(*frame_at(3), walk(3))
    assert (list(tracker.results), tracker.primary) == ([5], 5)
    tracker.reset()
    tracker.watch(*frame_at(4))
    assert tracker.results == {}
    with pytest.raises(ValueError, match="no track"):
        tracker.update(*frame_at(5))


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (lambda tracker: tracker.remove(7), "no target 7; choose from 1, 2, 3"),
        (lambda tracker: tracker.select("1"), "no target '1'"),
        (lambda tracker: tracker.add(walk(1)), "target 1 already follows"),
        (lambda tracker: tracker.add((900, 10, 40, 40)), "outside"),
        (lambda tracker: tracker.add((900, 10, 40, 40), replace=True), "outside"),
        (lambda tracker: tracker.add((1, 2, 3)), "four numbers"),
    ],
)
def test_a_refusal_names_its_cause_and_the_tracks_go_on(request_, cause):
    tracker = following_three()
    with pytest.raises(ValueError, match=cause):
        request_(tracker)
    tracker.watch(*frame_at(1))
    assert_followed(tracker, 1)


def test_one_target_too_many_is_refused():
    tracker = following_three(max_targets=3)
    with pytest.raises(ValueError, match="max_targets"):
        tracker.add((10, 10, 30, 30))
    assert tracker.add((10, 10, 30, 30), replace=True) == 4
    assert list(tracker.results) == [4]


def test_a_target_needs_a_frame():
    with pytest.raises(ValueError, match="call watch or init first"):
        create_tracker("bit").add(walk(0))


def test_a_late_box_catches_up_while_the_others_stay_in_the_present():
    frames, tracker = [(*frame_at(number), number / 30) for number in range(21)], create_tracker("bit")
    tracker.init(*frames[0][:2], walk(0), 0.0)
    for frame in frames[1:20]:
        before = tracker.update(*frame)
    with pytest.raises(ValueError, match="target 1 already follows"):
        tracker.add(walk(0), earlier=frames[:19:2])
    assert tracker.add(boxes_at(0)[1], earlier=frames[:19:2]) == 2
    assert tracker.results[1] is before
    assert_followed(tracker, 19, (1, 2))
    tracker.watch(*frames[20])
    assert_followed(tracker, 20, (1, 2))


@pytest.mark.parametrize("name", ["bit", "dfnet"])
def test_twins_that_cross_keep_their_ids_and_the_hidden_one_coasts(name):
    def pair(frame):
        return Box(400 - 4 * frame, 204, 40, 60), Box(240 + 4 * frame, 200, 40, 60)

    tracker, states = make_tracker(name), []
    tracker.init(*SCENE.render(*pair(0)), pair(0)[0])
    tracker.add(pair(0)[1])
    for frame in range(1, 42):
        tracker.watch(*SCENE.render(*pair(frame)))
        first, second = tracker.results.values()
        states.append({first.state, second.state})
        assert states[-1] != {State.TRACKING} or iou(first.box, second.box) <= 0.7
    assert State.COASTING in states[19]
    assert states[-1] == {State.TRACKING}
    assert iou([first.box, second.box], pair(41)).min() > 0.7


def test_a_lost_track_does_not_take_a_twin_that_is_followed():
    tracker, twin = create_tracker("bit"), Box(380, 215, 40, 60)
    tracker.init(*SCENE.render(walk(0), twin), walk(0))
    tracker.add(twin)
    for _ in range(60):
        tracker.watch(*SCENE.render(twin))
        assert [result.state == State.TRACKING for result in tracker.results.values()] == [False, True]


def test_one_track_s_failure_ends_no_track(monkeypatch, caplog):
    tracker, measure = following_three(), FilterLocalizer.measure

    def fail_on_the_left(self, candidates):
        if any(candidate.box.x < 200 for candidate in candidates):
            raise RuntimeError("a fault")
        return measure(self, candidates)

    with monkeypatch.context() as patch:
        patch.setattr(FilterLocalizer, "measure", fail_on_the_left)
        tracker.watch(*frame_at(1))
        tracker.watch(*frame_at(1))
    assert [str(record.exc_info[1]) for record in caplog.records if record.exc_info] == ["a fault"]
    assert [result.state.name for result in tracker.results.values()] == ["TRACKING", "LOST", "TRACKING"]
    assert "a fault" in tracker.results[2].reason
    tracker.watch(*frame_at(2))
    assert_followed(tracker, 2)


def test_one_target_too_many_is_refused_before_anything_is_learned(monkeypatch):
    tracker = following_three(max_targets=3)
    monkeypatch.delattr(FilterLocalizer, "start")
    with pytest.raises(ValueError, match="3 targets already"):
        tracker.add((20, 300, 40, 60))


def test_an_array_that_has_been_reused_is_not_learned_from():
    tracker, (visible, thermal) = create_tracker("bit"), frame_at(0)
    tracker.watch(visible, thermal)
    visible[100:110] = 255  # as a caption would
    assert tracker.add(walk(0)) == 1
    np.copyto(thermal, frame_at(9)[1])
    with pytest.raises(ValueError, match="thermal array has been overwritten"):
        tracker.add(boxes_at(0)[1])
    assert list(tracker.results) == [1]


def test_the_evidence_is_logged_for_every_target(tmp_path):
    tracker = following_three(evidence_log=tmp_path / "evidence.jsonl")
    tracker.watch(*frame_at(1), 0.04)
    rows = [json.loads(line) for line in (tmp_path / "evidence.jsonl").read_text().splitlines()]
    assert [(row["id"], row["stamp"]) for row in rows] == [(1, 0.04), (2, 0.04), (3, 0.04)]
    assert set(Evidence._fields) < rows[0].keys()
    assert rows[1]["confidence"] == tracker.results[2].confidence


candidates = st.lists(st.tuples(st.integers(0, 12), st.floats(0, 2)), max_size=3)


@given(st.lists(candidates, max_size=6))
def test_no_two_tracks_get_one_object_and_none_goes_without_for_nothing(tracks):
    boxes = [[Box(5 * place, 0, 30, 30) for place, _ in own] for own in tracks]
    ranks = [sorted((rank for _, rank in own), reverse=True) for own in tracks]
    choices = assign([list(zip(*own, strict=True)) for own in zip(ranks, boxes, strict=True)])
    taken = np.array([own[i] for own, i in zip(boxes, choices, strict=True) if i is not None]).reshape(-1, 4)
    assert np.count_nonzero(iou(taken[:, None], taken) > SAME_OBJECT) == len(taken)
    for own, choice in zip(boxes, choices, strict=True):
        assert choice is not None or all(iou(box, taken).max() > SAME_OBJECT for box in own)

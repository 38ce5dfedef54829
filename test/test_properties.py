"""Seeded random inputs for joint assignment and for the readers of labels and videos."""

from contextlib import suppress
from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import Scene
from test_videos import encode

from rgbt_tracker_ros import Box, Result, State, Weights, create_tracker
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.labels import MAX_FRAME, read_labels
from rgbt_tracker_ros.recordings.mot import read_tracks, write_mot
from rgbt_tracker_ros.recordings.read_ahead import read_ahead
from rgbt_tracker_ros.recordings.sequences import of_label_file
from rgbt_tracker_ros.tracking.assignment import SAME_OBJECT, assign

QUARTERS = st.integers(0, 4000).map(lambda quarters: quarters / 4)  # which two decimals hold exactly
SIDES = QUARTERS.map(lambda side: side + 110)  # too large to be taken for percent
BOXES = st.builds(Box, QUARTERS, QUARTERS, SIDES, SIDES)
TRACK = st.dictionaries(st.integers(0, 30), BOXES, min_size=2, max_size=6)  # by frame
TRACKS = st.lists(TRACK, min_size=1, max_size=4).map(lambda tracks: dict(enumerate(tracks, 1)))
# Where in a file, as a share of its length, how many bytes go, and what comes in their place.
PATCHES = st.sampled_from([b"", b"-", b"nan", b"1e999", b"9" * 30, b'"', b",", b"\n", b"\xff"])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), PATCHES), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def new_file(tmp_path_factory):
    return lambda name: tmp_path_factory.mktemp("example") / name


@st.composite
def wishes(draw):
    """Each track's candidates, best first. They lie in a row, close enough to overlap, and no ranks tie."""
    places = draw(st.lists(st.lists(st.integers(0, 12), max_size=3), max_size=6))
    ranks = iter(draw(st.permutations(range(sum(map(len, places))))))
    return [sorted(((next(ranks), Box(5 * x, 0, 30, 30)) for x in own), reverse=True) for own in places]


@given(wishes())
def test_a_track_gives_up_a_candidate_only_to_a_stronger_claim(tracks):
    choices = assign(tracks)
    taken = [own[index] for own, index in zip(tracks, choices, strict=True) if index is not None]
    for own, index in zip(tracks, choices, strict=True):
        for rank, box in own[:index]:
            assert any(other > rank and iou(box, place) > SAME_OBJECT for other, place in taken)


@given(wishes(), st.data())
def test_the_order_of_the_tracks_does_not_matter(tracks, drawn):
    order, choices = drawn.draw(st.permutations(range(len(tracks)))), assign(tracks)
    assert assign([tracks[track] for track in order]) == [choices[track] for track in order]


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_look_alikes_that_cross_and_come_and_go_never_share_one_object(seed):
    rng, scene, tracker = np.random.default_rng(seed), Scene((320, 240), seed), create_tracker("bit")
    angles = rng.uniform(0, 2 * np.pi) + np.array([0, 2, 4]) + rng.uniform(-0.4, 0.4, 3)
    speeds, ids = rng.uniform(3, 5, 3), []
    for frame in range(36):
        distances = 70 - speeds * frame
        centres = np.c_[160 + distances * np.cos(angles), 120 + distances * np.sin(angles)]
        boxes = [Box.around(centre, (24, 36)) for centre in centres]
        tracker.watch(*scene.render(*boxes))
        seen = [result.box for result in tracker.results.values() if result.state == State.TRACKING]
        assert all(iou(*pair) < 0.8 for pair in combinations(seen, 2))
        if ids and rng.random() < 0.05:
            tracker.remove(ids.pop(rng.integers(len(ids))))
        for box in boxes if not frame else [boxes[rng.integers(3)]] * (rng.random() < 0.1):
            with suppress(ValueError):  # it is followed already
                ids.append(tracker.add(box))
        assert list(tracker.results) == ids == sorted(set(ids))
        assert all(np.isfinite([*each.box, each.confidence]).all() for each in tracker.results.values())


def present(labels):
    boxes = labels.boxes[labels.present, 0].tolist()
    return dict(zip(labels.keys[labels.present].tolist(), map(tuple, boxes), strict=True))


def save_mot(path, tracks):
    with write_mot(path) as append:
        for frame in range(31):
            boxes = {target: track[frame] for target, track in tracks.items() if frame in track}
            append(frame, {n: Result(box, State.TRACKING, 1.0, Weights(1, 0)) for n, box in boxes.items()})
    return path


def save_cvat(path, tracks, step=1):
    """As CVAT does, a box that is `outside` follows each stretch."""

    def element(frame, box, outside):
        corners = f'xtl="{box.x}" ytl="{box.y}" xbr="{box.x + box.width}" ybr="{box.y + box.height}"'
        return f'<box frame="{frame * step}" outside="{outside}" {corners}/>'

    def elements(track):
        ends = [element(frame + 1, box, 1) for frame, box in track.items() if frame + 1 not in track]
        return "".join([*(element(frame, box, 0) for frame, box in track.items()), *ends])

    body = "".join(f'<track label="person">{elements(track)}</track>' for track in tracks.values())
    path.write_text(f"<annotations>{body}</annotations>")
    return path


@given(TRACKS, st.sampled_from(["gt.txt", "gt.zip"]))
def test_a_mot_file_reads_back(new_file, tracks, name):
    read = read_tracks(save_mot(new_file(name), tracks))
    assert {target: present(labels) for target, labels in read.items()} == tracks


@given(TRACKS, st.integers(1, 5))
def test_a_cvat_track_has_its_boxes_and_is_absent_on_its_task_s_other_frames(new_file, tracks, step):
    read = read_tracks(save_cvat(new_file("annotations.xml"), tracks, step))
    assert read.keys() == tracks.keys()
    for target, track in tracks.items():
        assert present(read[target]) == {frame * step: box for frame, box in track.items()}
        assert read[target].keys.tolist() == [frame * step for frame in range(min(track), max(track) + 1)]


@given(
    TRACK,
    st.permutations(range(6)),
    st.sampled_from([",", ", ", ";", "\t", "|"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Field day\n\n"]),
    st.sampled_from(["{}", '"{}"']),
)
def test_a_table_reads_the_same_in_any_dialect(new_file, track, order, separator, ending, top, cell):
    rows = [("Frame", "x", "y", "Width (px)", "h", "note"), *((n, *box, "a van") for n, box in track.items())]
    text = ending.join(separator.join(cell.format(row[column]) for column in order) for row in rows)
    path = new_file("labels.csv")
    path.write_bytes((top + (text.replace(".", ",") if separator == ";" else text)).encode())
    assert present(read_labels([path])) == track


def damage(path, edits):
    content = bytearray(path.read_bytes())
    for share, count, patch in edits:
        at = int(share * len(content))
        content[at : at + count] = patch
    path.write_bytes(content)
    return path


@settings(max_examples=120)
@given(TRACKS, st.sampled_from(["gt.txt", "gt.zip", "annotations.xml"]), EDITS)
def test_a_damaged_export_gives_sound_labels_or_an_error_that_names_it(new_file, tracks, name, edits):
    path = damage((save_cvat if name.endswith("xml") else save_mot)(new_file(name), tracks), edits)
    try:
        read = read_tracks(path)
    except ValueError as error:
        assert name in str(error)
    else:
        for labels in read.values():
            assert labels.boxes.shape == (len(labels.keys), 1, 4) and not np.isinf(labels.boxes).any()
            assert labels.keys[0] >= 0 and (np.diff(labels.keys) > 0).all()


def test_eight_columns_are_a_mot_file_s_or_a_box_s_corners(new_file):
    mot, corners = new_file("tracks.txt"), new_file("corners.txt")
    mot.write_text("1,7,130,230,24,36,0.9,1\n4,7,132,230,24,36,1,1\n")
    corners.write_text("130,230,154,230,154,266,130,266\n")
    for path in (mot, corners):
        assert of_label_file(path)[0].read_labels().first == (0, (130, 230, 24, 36))


def test_a_few_rows_cannot_ask_for_gigabytes(new_file):
    path = new_file("gt.txt")
    path.write_text("".join(f"{frame},{n},1,1,9,9\n" for n in range(500) for frame in (1, MAX_FRAME)))
    with pytest.raises(ValueError, match="span more than"):
        read_tracks(path)


@given(st.integers(0, 40))
def test_reading_ahead_gives_every_item_before_a_fault(count):
    def items():
        yield from range(count)
        raise ValueError("it is cut")

    read = read_ahead(items())
    assert list(islice(read, count)) == list(range(count))
    with pytest.raises(ValueError, match="it is cut"):
        next(read)


def counting(path, ticks, codec):
    """Each picture's brightness tells its time."""
    return encode(path, [np.full((32, 48, 3), 6 * tick, np.uint8) for tick in ticks], ticks, codec)


TICKS = st.sets(st.integers(1, 40), min_size=8).map(lambda ticks: [0, *sorted(ticks)])
VIDEOS = st.sampled_from([("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "ffv1")])


@settings(max_examples=25)
@given(TICKS, TICKS, VIDEOS)
def test_each_frame_keeps_its_time_and_gets_the_nearest_thermal_picture(new_file, visible, thermal, kind):
    name, codec = kind
    recording = open_recording(*(counting(new_file(name), ticks, codec) for ticks in (visible, thermal)))
    frames = list(recording.frames())
    assert [30 * frame.stamp for frame in frames] == pytest.approx(visible, abs=0.1)
    assert len(recording) == len(frames)
    for tick, frame in zip(visible, frames, strict=True):
        assert frame.thermal is not None or tick not in thermal
        if frame.thermal is not None:
            assert abs(frame.thermal.mean() / 6 - tick) < min(abs(other - tick) for other in thermal) + 0.7


@given(VIDEOS, EDITS, st.floats(0, 1.5))
def test_a_damaged_video_gives_frames_in_order_or_an_error_that_names_it(new_file, kind, edits, kept):
    name, codec = kind
    path = damage(counting(new_file(name), range(12), codec), edits)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    stamps = []
    try:
        recording = open_recording(path)
        assert len(recording) >= 0 and recording.rate > 0
        stamps += [frame.stamp for frame in recording.frames()]
    except ValueError as error:
        assert name in str(error)
    assert (np.diff(stamps) > 0).all()

"""Accuracy on real video. A change that lowers a mean fails here; one that raises it raises the floor."""

import numpy as np
import pytest
from scenes import make_tracker

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import find_sequences

FRAMES = 100
SEQUENCES = [
    *("rgbt/Quarreling", "rgbt/elecbike3", "drone/uav123_boat1", "drone/uav123_wakeboard4"),
    *("drone/uavdt_S1301", "ground/otb_Surfer", "ground/vot_tiger", "thermal/antiuav_20190926_183941_1_8"),
]


def mean_overlap(name, sequence):
    recording, labels = sequence.load()
    tracker, (first, box), overlaps = make_tracker(name), labels.first, []
    for number, stamp, visible, thermal in recording.frames(first):
        if number == first:
            tracker.init(visible, thermal, box, stamp)
            continue
        result, row = tracker.update(visible, thermal, stamp), labels.row_at(number, stamp)
        if row is not None and labels.present[row]:
            overlaps.append(iou(result.box, labels.boxes[row, 0]))
        if number == first + FRAMES:
            break
    return np.mean(overlaps)


@pytest.mark.parametrize(("name", "floor"), [("bit", 0.755), ("dfnet", 0.745)])
def test_the_mean_overlap_on_each_kind_of_video_holds(data, name, floor):
    sequences = find_sequences(*(data / folder for folder in SEQUENCES))
    assert np.mean([mean_overlap(name, sequence) for sequence in sequences]) > floor

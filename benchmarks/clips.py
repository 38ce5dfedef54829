"""Labelled real video in memory, and the three runs a target that the accuracy benchmarks share."""

import re
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, compare
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.labels import Labels

RULES = BENCHMARKS["own"]


class Clip(NamedTuple):
    name: str
    frames: list  # of (visible, thermal)
    labels: Labels

    def runs(self):
        """Forwards from the first and from the middle label, and backwards from the last."""
        first, middle, last = self.labels.keys[[0, len(self.labels.keys) // 2, -1]].tolist()
        return range(first, last + 1), range(middle, last + 1), range(last, first - 1, -1)

    def box_at(self, number, camera=0):
        """The label, interpolated between key frames."""
        boxes = self.labels.boxes[:, min(camera, self.labels.boxes.shape[1] - 1)]
        return np.array([np.interp(number, self.labels.keys, column) for column in boxes.T])

    def score(self, boxes):
        """Success and precision of a run's boxes, given by frame number."""
        rows = np.flatnonzero(np.isin(self.labels.keys, list(boxes)))
        found = np.array([boxes[number] for number in self.labels.keys[rows]])
        overlaps, errors = compare(found, self.labels[rows], RULES)[:2]
        return (overlaps[:, None] > RULES.overlaps).mean(), (errors <= 20).mean()


def load_clips(folder, only=""):
    loaded = None
    for sequence in find_sequences(folder):
        if re.search(only, sequence.name):
            recording, labels = sequence.load()
            if loaded != sequence.path:
                loaded = sequence.path
                frames = [
                    (i.visible, None if i.thermal is None else grey(i.thermal)) for i in recording.frames()
                ]
            yield Clip(sequence.name, frames, labels[labels.present])


def track(tracker, frames, numbers, box):
    """The box on every frame after the first, by frame number."""
    frames = iter(frames)
    tracker.init(*next(frames), box)
    return {number: tracker.update(*images).box for number, images in zip(numbers[1:], frames, strict=True)}

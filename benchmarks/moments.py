"""How many real failures on labelled recordings are among the moments of `track --report`.

    python benchmarks/moments.py RECORDINGS... [--tracker bit] [--compare dfnet]

A failure is half a second or more in which a target in view has no box on it, or an absent one is TRACKING.
It is found if a moment of that target begins within a second of its start or, where the track was already
in doubt by then, within a second of the start of that doubt.
"""

import argparse
import logging
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np

from rgbt_tracker_ros import State
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.evaluation.review.moments import find_moments
from rgbt_tracker_ros.evaluation.review.second_tracker import SecondTracker
from rgbt_tracker_ros.evaluation.review.timeline import Timeline
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.replay import Replay, start_on_label
from rgbt_tracker_ros.recordings.sequences import by_id, by_recording

OFF, SHORTEST, NEAR = 0.1, 0.5, 1.0  # IoU, seconds, seconds


def follow(sequences, tracker, compare):
    """The timeline, and each target's labelled samples as (sample, wrong, says TRACKING)."""
    targets, contender = by_id(sequences), Contender.parse(tracker)
    recording, _ = sequences[0].load()
    labels = {target: sequence.load(recording)[1] for target, sequence in targets.items()}
    starts = {target: start_on_label(targets[target], recording, labels[target]) for target in targets}
    replay = Replay(recording, contender.create(), contender.pipeline, starts)
    second = compare and SecondTracker(Contender.parse(compare))
    timeline, judged = Timeline(recording.rate, len(recording), len(recording)), defaultdict(list)
    for sample, step in enumerate(replay):
        timeline.add(step, second.follow(step) if second else {}, replay.status(step.pair))
        for target, result in step.results.items():
            own, sure = labels[target], result.state == State.TRACKING
            if (row := own.row_at(step.number, step.stamp)) is not None:
                off = result.state == State.LOST or np.max(iou(result.box, own.boxes[row])) < OFF
                judged[target].append((sample, off if own.present[row] else sure, sure))
                if row == len(own.keys) - 1:
                    replay.stop(target)
    return timeline, judged


def is_near(begins, samples, timeline):
    return (abs(begins[:, None] - samples) <= NEAR * timeline.rate).any(0)


def tally(timeline, judged, compare):
    counts, moments = Counter(), find_moments(timeline, (), compare)
    for target, rows in judged.items():
        begins = np.array([moment.sample for moment in moments if moment.target == target])
        near = is_near(begins, [row[0] for row in rows], timeline)
        counts.update(moments=len(begins), labelled=len(rows), near=near.sum())
        for wrong, stretch in groupby(rows, lambda row: row[1]):
            samples, _, sure = zip(*stretch, strict=True)
            if wrong and samples[-1] - samples[0] >= SHORTEST * timeline.rate:
                kind = "TRACKING" if np.mean(sure) > 0.5 else "COASTING or LOST"
                track, start = timeline.tracks[target], samples[0]
                (held,) = (track.samples["state"][: start - track.first] == State.TRACKING).nonzero()
                doubt = track.first + held.max(initial=0) + 1
                counts.update(
                    {kind: 1, (kind, "found"): int(is_near(begins, [start, doubt], timeline).any())}
                )
    return counts


def show(counts):
    for kind in "COASTING or LOST", "TRACKING":
        print(f"{counts[kind, 'found']} of {counts[kind]} failures that mostly say {kind} are found")
    share = counts["near"] / counts["labelled"]
    print(f"{counts['moments']} moments, which lie within a second of {share:.0%} of the labels")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--compare", default="")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    total = Counter()
    for group in by_recording(find_sequences(*arguments.recordings)):
        total.update(tally(*follow(group, arguments.tracker, arguments.compare), arguments.compare))
    show(total)

"""How well proposals find objects, clicks outline them, and the review page's moments find failures.

    python benchmarks/finding.py DATA proposals|clicks|moments --models MODELS

MODELS is the output of small_models.py, and for clicks that of click_model.py too. docs/proposals.md and
docs/review.md define the measures.
"""

import re
import time
from collections import Counter, defaultdict
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np
from common import SCORED, data_parser, fold_of, held_out, print_table

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.evaluation.review.moments import find_moments
from rgbt_tracker_ros.evaluation.review.second_tracker import SecondTracker
from rgbt_tracker_ros.evaluation.review.timeline import Timeline
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.replay import Replay, start_on_label
from rgbt_tracker_ros.recordings.sequences import by_id, by_recording
from rgbt_tracker_ros.tracking import click

FRAMES = 600  # of each recording, for proposals and clicks
CLICKS = 10  # frames on which each target is clicked
ON_TARGET = 0.1  # IoU
SHORTEST_FAILURE, NEAR = 0.5, 1.0  # s


def recordings(arguments, *sets):
    """Each recording's targets."""
    found = find_sequences(*(arguments.data / kind for kind in sets))
    return by_recording(sequence for sequence in found if re.search(arguments.only, sequence.name))


def load(sequences):
    """A recording's first frames, and each target's boxes by frame number."""
    recording, targets = sequences[0].load()[0], []
    for sequence in sequences:
        labels = sequence.load(recording)[1]
        labels = labels[labels.present & (labels.keys < FRAMES)]
        targets.append({key: Box(*own[0]) for key, own in zip(labels.keys, labels.boxes, strict=True)})
    return islice(recording.frames(), FRAMES), targets


def timed(function, *arguments):
    began = time.thread_time()
    return function(*arguments), time.thread_time() - began


def score_proposals(frames, targets):
    """Whether each label was proposed, and the time of proposing against that of following one target."""
    tracker, follower = create_tracker("bit"), create_tracker("bit")
    found, costs, updates = [], [], []
    for number, stamp, *images in frames:
        tracker.watch(*images, stamp)
        proposals, cost = timed(tracker.propose)
        costs.append(cost)
        labels = [boxes[number] for boxes in targets if number in boxes]
        found += [any(iou(each.box, label) > 0.3 for each in proposals[:10]) for label in labels]
        if follower.results:
            updates.append(timed(follower.update, *images, stamp)[1])
        elif number in targets[0]:
            follower.init(*images, targets[0][number], stamp)
    return found, np.mean(costs) / np.mean(updates)


def count_false_proposals(picture, rng):
    """The mean number in a frame, while a still picture is panned, rolled and shaken."""
    tracker, (height, width), counts = create_tracker("bit"), picture.shape[:2], []
    for number in range(30):
        view = cv2.getRotationMatrix2D((width / 2, height / 2), 0.15 * number + rng.normal(0, 0.2), 1.3)
        view[:, 2] += rng.normal((3 * number - 45, 0), 3) * width / 640
        tracker.watch(cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REFLECT), None)
        counts.append(len(tracker.propose()))
    return np.mean(counts)


def proposals_table(arguments):
    rng, rows = np.random.default_rng(0), []
    for kind in "rgbt", "thermal", "crowd":
        found, costs = ([], []), []
        for sequences in recordings(arguments, kind):
            hits, cost = score_proposals(*load(sequences))
            found[fold_of(sequences[0].path.name, arguments.models)].extend(hits)
            costs.append(cost)
        rows.append([f"`{kind}`", *(f"{np.mean(values or np.nan):.2f}" for values in (*found, costs))])
    print_table(["Set", "Recall, fold 0", "Recall, fold 1", "Cost"], rows)
    pictures = (next(load(sequences)[0]).visible for sequences in recordings(arguments, *SCORED))
    counts = [count_false_proposals(picture, rng) for picture in pictures if picture is not None]
    print(f"\nAn empty scene gives {np.mean(counts):.2f} proposals a frame, and {max(counts):.2f} at worst.")


def score_clicks(frames, targets, rng):
    """The IoUs of clicks at the label's centre, and of clicks anywhere in its middle half."""
    tracker, overlaps = create_tracker("bit"), []
    chosen = [dict(list(boxes.items())[:: -(-len(boxes) // CLICKS)]) for boxes in targets if boxes]
    for number, stamp, *images in frames:
        for box in [boxes[number] for boxes in chosen if number in boxes]:
            tracker.watch(*images, stamp)
            for offset in (0, rng.uniform(-0.25, 0.25, 2)):
                try:
                    overlaps.append(iou(tracker.box_at(*box.centre + offset * box.size), box))
                except ValueError:
                    overlaps.append(0.0)
    return np.reshape(overlaps, (-1, 2))


def clicks_table(arguments):
    rng, overlaps = np.random.default_rng(0), defaultdict(list)
    for sequences in recordings(arguments, *SCORED):
        path = sequences[0].path
        click.SHIPPED = arguments.models / f"click{fold_of(path.name, arguments.models)}.npz"
        overlaps[path.parent.name].extend(score_clicks(*load(sequences), rng))
    rows = (
        [f"`{kind}`", *map("{:.2f}".format, np.median(own, 0)), f"{np.mean(np.equal(own, 0)):.0%}"]
        for kind, own in overlaps.items()
    )
    print_table(["Set", "IoU, centred click", "IoU, off-centre click", "Refused or missed"], rows)


def follow(sequences, arguments):
    """The timeline, and for each target's labelled frames (sample, is wrong, says TRACKING)."""
    name, targets = sequences[0].path.name, by_id(sequences)
    contender, recording = held_out("bit", name, arguments), sequences[0].load()[0]
    labels = {target: sequence.load(recording)[1] for target, sequence in targets.items()}
    starts = {target: start_on_label(targets[target], recording, labels[target]) for target in targets}
    replay = Replay(recording, contender.create(), contender.pipeline, starts)
    second = arguments.compare and SecondTracker(held_out(arguments.compare, name, arguments))
    timeline, judged = Timeline(recording.rate, len(recording), len(recording)), defaultdict(list)
    for sample, step in enumerate(replay):
        timeline.add(step, second.follow(step) if second else {}, replay.status(step.pair))
        for target, result in step.results.items():
            own, tracking = labels[target], result.state == State.TRACKING
            if (row := own.row_at(step.number, step.stamp)) is not None:
                off = result.state == State.LOST or np.max(iou(result.box, own.boxes[row])) < ON_TARGET
                judged[target].append((sample, off if own.present[row] else tracking, tracking))
                if row == len(own.keys) - 1:
                    replay.stop(target)
    return timeline, judged


def count_failures(timeline, judged, compare):
    counts, moments = Counter(), find_moments(timeline, (), compare)
    for target, rows in judged.items():
        begins = np.array([moment.sample for moment in moments if moment.target == target])
        near = (abs(begins[:, None] - range(timeline.count)) <= NEAR * timeline.rate).any(0)
        counts.update(moments=len(begins), labelled=len(rows), near=near[[row[0] for row in rows]].sum())
        for wrong, stretch in groupby(rows, lambda row: row[1]):
            samples, _, tracking = zip(*stretch, strict=True)
            if wrong and samples[-1] - samples[0] >= SHORTEST_FAILURE * timeline.rate:
                kind = "confident" if np.mean(tracking) > 0.5 else "admitted"
                track, start = timeline.tracks[target], samples[0]
                (held,) = (track.samples["state"][: start - track.first] == State.TRACKING).nonzero()
                doubt = track.first + held.max(initial=0) + 1
                counts.update({kind: 1, (kind, "found"): int(near[start] or near[doubt])})
    return counts


def moments_table(arguments):
    counts = Counter()
    for sequences in recordings(arguments, *SCORED):
        counts.update(count_failures(*follow(sequences, arguments), arguments.compare))
    rows = [
        [f"Failures that say {states}, and are found", f"{counts[kind, 'found']} of {counts[kind]}"]
        for kind, states in (("admitted", "`COASTING` or `LOST`"), ("confident", "`TRACKING`"))
    ]
    rows.append(["Moments", counts["moments"]])
    rows.append(["Labelled frames within a second of a moment", f"{counts['near'] / counts['labelled']:.0%}"])
    print_table(
        ["Measure", "`bit`" + f" with `--compare {arguments.compare}`" * bool(arguments.compare)], rows
    )


TABLES = {"proposals": proposals_table, "clicks": clicks_table, "moments": moments_table}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--only", default="", help="a regular expression for the targets' names")
    parser.add_argument("--compare", default="", help="a second tracker, for the moments")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    TABLES[arguments.table](arguments)


if __name__ == "__main__":
    main()

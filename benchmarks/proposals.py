"""Score proposals and clicks on labelled video, and time the proposals beside `bit`.

    python benchmarks/proposals.py DATA [--models DIR] [--only REGEX] [--frames N]

DATA is as for small_models.py. A label is found if one of the ten best proposals has an IoU above 0.3.
Each target is clicked on about ten frames: at its label's centre, and anywhere in the middle half of its
width and height. A refused click scores 0. With the output of click_model.py as DIR, each recording is
clicked with the network that has not seen it. An empty scene is a recording's first visible picture,
panned, rolled and shaken.
"""

import argparse
import logging
import re
import time
from collections import defaultdict
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np
from small_models import SCORED, folds_of

from rgbt_tracker_ros import Box, create_tracker
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.tracking import click

PROPOSED = ("rgbt", "thermal", "crowd")
CLICKS = 10


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def score_proposals(frames, targets):
    """The recall of each target, and the time of the proposals over that of `bit` on the first target."""
    tracker, follower = create_tracker("bit"), create_tracker("bit")
    found, costs, updates = defaultdict(list), [], []
    for number, stamp, *images in frames:
        tracker.watch(*images, stamp)
        proposals, cost = timed(tracker.propose)
        costs.append(cost)
        for target, boxes in enumerate(targets):
            if number in boxes:
                found[target].append(any(iou(each.box, boxes[number]) > 0.3 for each in proposals[:10]))
        if follower.results:
            updates.append(timed(follower.update, *images, stamp)[1])
        elif number in targets[0]:
            follower.init(*images, targets[0][number], stamp)
    return list(found.values()), np.mean(costs) / np.mean(updates)


def score_clicks(frames, targets, rng):
    """The IoUs of clicks at the centre and beside it."""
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


def count_in_empty_scene(picture, rng):
    """Proposals a frame."""
    tracker, (height, width), counts = create_tracker("bit"), picture.shape[:2], []
    for number in range(30):
        view = cv2.getRotationMatrix2D((width / 2, height / 2), 0.15 * number + rng.normal(0, 0.2), 1.3)
        view[:, 2] += rng.normal((3 * number - 45, 0), 3) * width / 640
        tracker.watch(cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REFLECT), None)
        counts.append(len(tracker.propose()))
    return np.mean(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--frames", type=int, default=600)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    cv2.setNumThreads(1)
    rng, folds, empty = np.random.default_rng(0), folds_of(arguments.data), []
    for kind in SCORED:
        clicks = []
        sequences = [
            each for each in find_sequences(arguments.data / kind) if re.search(arguments.only, each.name)
        ]
        for path, group in groupby(sequences, lambda sequence: sequence.path):
            loaded = [sequence.load() for sequence in group]
            frames = list(islice(loaded[0][0].frames(), arguments.frames))
            targets = [
                {
                    key: Box(*own[0])
                    for key, own in zip(labels.keys, labels.boxes, strict=True)
                    if key < len(frames)
                }
                for labels in (labels[labels.present] for _, labels in loaded)
            ]
            if arguments.models:
                click.SHIPPED = arguments.models / f"click{folds[path.name]}.npz"
            clicks.append(score_clicks(frames, targets, rng))
            if frames[0].visible is not None:
                empty.append(count_in_empty_scene(frames[0].visible, rng))
            if kind in PROPOSED:
                found, cost = score_proposals(frames, targets)
                found = np.concatenate(found)
                print(
                    f"  {path.name}, fold {folds[path.name]}: recall {found.mean():.2f} of {len(found)}, "
                    f"at the cost of {cost:.2f} updates; clicks {np.median(clicks[-1][:, 0]):.2f}"
                )
        if clicks:
            (centre, beside), refused = np.median(np.vstack(clicks), 0), np.mean(np.vstack(clicks) == 0)
            print(f"{kind}: median IoU {centre:.2f} centred, {beside:.2f} off centre; {refused:.1%} missed")
    print(f"empty scenes: {np.mean(empty):.2f} proposals a frame, and at most {max(empty, default=0):.2f}")


if __name__ == "__main__":
    main()

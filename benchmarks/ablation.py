"""What each part of `bit` is worth: its figures with that part taken out.

    python benchmarks/ablation.py DATA/rgbt [--only REGEX]

Success is the mean over three runs a target, one of them backwards. Besides the plain video there are three
copies with every other frame left out: flipped, shrunk to 60%, and with the thermal image drifting sideways
by up to 12 pixels. The last two columns are those of honesty.py, over both kinds of episode.
"""

import argparse
import logging
import re

import cv2
import numpy as np
from clips import load_clips, track
from honesty import episodes, play

from rgbt_tracker_ros import Box, Tracker
from rgbt_tracker_ros.bit.colour import colour_table
from rgbt_tracker_ros.bit.localizer import BitLocalizer
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.regressor import BoxRegressor
from rgbt_tracker_ros.tracker import TrackerSettings
from rgbt_tracker_ros.tracking.manager import TrackManager
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.verifier import Thresholds, Verifier

WITHOUT = {  # the localizer's parameters, and the verifier's thresholds
    "nothing": ({}, {}),
    "box regressor's edges": ({"outline_errors": (1e-6,) * 3}, {}),
    "scale filter": ({"scale_gains": (0, 0)}, {}),
    "memory of views": ({"prototypes": 2}, {}),
    "parallax": ({"parallax": (0, 0, 0)}, {}),
    "following unconfirmed finds": ({}, {"adopt": 2}),
    "look-alikes' claims": ({}, {"margin": 0}),
}


def copies(frames):
    """Each copy's frames, the map from the labels into it, and its stride."""
    width = frames[0][0].shape[1]
    yield frames, np.eye(3), 1
    yield (
        [[cv2.flip(i, 1) for i in pair] for pair in frames],
        np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]]),
        2,
    )
    shrunk = [[cv2.resize(i, None, None, 0.6, 0.6, cv2.INTER_AREA) for i in pair] for pair in frames]
    yield shrunk, np.diag([0.6, 0.6, 1]), 2
    yield frames, None, 2


def drifting(frames):
    for number, (visible, thermal) in enumerate(frames):
        yield visible, np.roll(thermal, round(12 * np.sin(number / 20)), 1)


def success(tracker, clip, frames, into_copy, stride):
    scores = []
    for run in clip.runs():
        numbers, affine = run[::stride], np.eye(3) if into_copy is None else into_copy
        images = [frames[number] for number in numbers]
        first = Box(*clip.box_at(run[0])).mapped(affine)
        boxes = track(tracker, drifting(images) if into_copy is None else images, numbers, first)
        scores.append(clip.score({n: box.mapped(np.linalg.inv(affine)) for n, box in boxes.items()})[0])
    return np.mean(scores)


def tracker_without(part):
    parameters, thresholds = WITHOUT[part]
    localizer = BitLocalizer(colour_table(), FilterParameters(**parameters), BoxRegressor())
    verifier = Verifier(Verifier.load().model, Thresholds(**thresholds))
    return Tracker(TrackManager(localizer, verifier, TrackingSettings()), TrackerSettings())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--only", default="", help="a regular expression for the parts")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    parts = [part for part in WITHOUT if re.search(arguments.only, part)]
    clips = list(load_clips(arguments.data))

    accuracy = [
        [[success(tracker_without(part), c, *copy) for part in parts] for copy in copies(c.frames)]
        for c in clips
    ]
    honesty = [[play(tracker_without(part), *episode) for part in parts] for _, *episode in episodes(clips)]
    titles = "plain", "flipped", "shrunk", "drifting", "mean", "claimed", "picked up"
    print(f"{'without':28}" + "".join(f"{title:>10}" for title in titles))
    for part, scores, shares in zip(parts, np.mean(accuracy, 0).T, np.mean(honesty, 0), strict=True):
        cells = [f"{score:10.3f}" for score in (*scores, scores.mean())] + [f"{s:10.1%}" for s in shares]
        print(f"{part:28}{''.join(cells)}")


if __name__ == "__main__":
    main()

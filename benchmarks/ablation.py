"""What each part of `bit` is worth: its figures with that part taken out.

    python benchmarks/ablation.py DATA/rgbt [--only REGEX]

Success is the mean over three runs a target, one of them backwards. Besides the plain video there are three
copies with every other frame left out: flipped, shrunk to 60%, and with the thermal image drifting sideways
by up to 12 pixels. The last two columns are those of honesty.py, over both kinds of episode.
"""

import argparse
import contextlib
import logging
import re
from unittest.mock import patch

import cv2
import numpy as np
from clips import load_clips, track
from honesty import episodes, play

from rgbt_tracker_ros import Box, create_tracker

TRACKING = "rgbt_tracker_ros.tracking"


def evenly(responses):
    return np.mean(list(responses.values()), 0), [(camera in responses) / len(responses) for camera in (0, 1)]


WITHOUT = {
    "nothing": {},
    "size filter": {"size_filter.GAINS": (0, 0)},
    "memory of views": {"dense_filter.PROTOTYPES": 2, "dense_filter.VIEWS_MERGED": 10**9},
    "fusion by reliability": {"target_model.fuse": evenly},
    "camera motion": {"camera_motion.CameraMotion.shift": lambda *_: (0.0, 0.0)},
    "own motion": {"motion.FADE_TIME": 1e-6, "motion.DRIFT": 1e3, "target_model.FAR_PRIOR": 1},
    "coasting": {"loop.KEEP": -9, "loop.PLUNGE": 0},
    "palette": {"palette.Palette.match": lambda *_: 0.0},
    "search": {"loop.TrackingLoop._recover": lambda *_: None},
    "look-alike memory": {"identity.MARGIN": -9},
    "parallax": {"camera_model.PARALLAX_RATE": 0},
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


def under_each(parts, measure, *arguments):
    for part in parts:
        with contextlib.ExitStack() as stack:
            for name, value in WITHOUT[part].items():
                stack.enter_context(patch(f"{TRACKING}.{name}", value))
            yield measure(*arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--only", default="", help="a regular expression for the parts")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    parts = [part for part in WITHOUT if re.search(arguments.only, part)]
    tracker, clips = create_tracker("bit"), list(load_clips(arguments.data))

    accuracy = [
        [list(under_each(parts, success, tracker, c, *copy)) for copy in copies(c.frames)] for c in clips
    ]
    honesty = [list(under_each(parts, play, tracker, *episode)) for _, *episode in episodes(clips)]
    titles = "plain", "flipped", "shrunk", "drifting", "mean", "claimed", "picked up"
    print(f"{'without':24}" + "".join(f"{title:>10}" for title in titles))
    for part, scores, shares in zip(parts, np.mean(accuracy, 0).T, np.mean(honesty, 0), strict=True):
        cells = [f"{score:10.3f}" for score in (*scores, scores.mean())] + [f"{s:10.1%}" for s in shares]
        print(f"{part:24}{''.join(cells)}")


if __name__ == "__main__":
    main()

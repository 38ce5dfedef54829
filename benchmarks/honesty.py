"""Does a tracker say when its target is gone, and find it when it is back?

    python benchmarks/honesty.py DATA/rgbt bit nano csrt --nano-models DATA/nanotrack

In each episode the target is followed for 30 frames and is then away for 45: painted out of both images,
or the video is cut to another scene. The video runs on meanwhile, so the target comes back elsewhere.
  claimed    the share of the frames without the target that say TRACKING
  picked up  the share of returns with TRACKING and an IoU above 0.3 within 15 frames
OpenCV's trackers get the blend of both cameras, and count as TRACKING while they report success.
"""

import argparse
import logging

import cv2
import numpy as np
from clips import load_clips

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.evaluation.peers import PEERS, Peer, PeerSettings

BEFORE, AWAY, AFTER = 30, 45, 15
EPISODES = 4  # for each target, at most


def paint_out(image, box):
    if image is None:
        return None
    box = Box(*box)
    x, y, width, height = Box.around(box.centre, 1.25 * box.size + 4)
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[max(round(y), 0) : round(y + height), max(round(x), 0) : round(x + width)] = 1
    return cv2.inpaint(image, mask, 2, cv2.INPAINT_TELEA)


def episodes(clips):
    """The kind, the clip, the first frame's number, and the frames of each episode."""
    for clip in clips:
        keys, length = clip.labels.keys, BEFORE + AWAY + AFTER
        starts = keys[keys + length <= keys[-1]]
        count = min(EPISODES, (keys[-1] - keys[0]) // length) if len(starts) else 0
        others = [other.frames for other in clips if other.frames is not clip.frames]
        for turn, start in enumerate(starts[np.linspace(0, len(starts) - 1, count).astype(int)]):
            away, other = range(start + BEFORE, start + BEFORE + AWAY), others[turn * 3 % len(others)]
            size = clip.frames[0][0].shape[1::-1]
            gaps = {
                "painted": [[paint_out(clip.frames[n][c], clip.box_at(n, c)) for c in (0, 1)] for n in away],
                "cut": [[i if i is None else cv2.resize(i, size) for i in pair] for pair in other[:AWAY]],
            }
            for kind, gap in gaps.items():
                yield (
                    kind,
                    clip,
                    start,
                    clip.frames[start : away.start] + gap + clip.frames[away.stop :][:AFTER],
                )


def play(tracker, clip, start, frames):
    tracker.init(*frames[0], clip.box_at(start))
    results = [None] + [tracker.update(*images) for images in frames[1:]]
    claimed = np.mean([result.state == State.TRACKING for result in results[BEFORE:-AFTER]])
    returns = enumerate(results[-AFTER:], start + BEFORE + AWAY)
    return claimed, any(r.state == State.TRACKING and iou(r.box, clip.box_at(n)) > 0.3 for n, r in returns)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("trackers", nargs="+")
    parser.add_argument("--nano-models", default="")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    peer_settings = PeerSettings(arguments.nano_models)
    trackers = {n: Peer(n, peer_settings) if n in PEERS else create_tracker(n) for n in arguments.trackers}

    outcomes = {}
    for kind, *episode in episodes(list(load_clips(arguments.data))):
        for name, tracker in trackers.items():
            outcomes.setdefault((name, kind), []).append(play(tracker, *episode))
    print(f"{'':20}{'episodes':>10}{'claimed':>10}{'picked up':>10}")
    for (name, kind), rows in sorted(outcomes.items()):
        print(f"{name:10}{kind:10}{len(rows):10}" + "".join(f"{share:10.1%}" for share in np.mean(rows, 0)))


if __name__ == "__main__":
    main()

"""The time of an update against image size, target size and state, on generated scenes.

    python benchmarks/speed.py bit dfnet nano --nano-models DATA/nanotrack [--threads 1]

The target is tracked for 150 frames, then removed for 60, which are timed as "searching".
"slowest" is the 99th percentile of all 210 updates over their mean.
"""

import argparse
import logging
import time

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.evaluation.peers import PEERS, Peer, PeerSettings

# image width, image height, and the target's side
CASES = (160, 120, 6), (640, 480, 40), (1920, 1080, 6), (1920, 1080, 400), (3840, 2160, 800)
SHOWN, HIDDEN = 150, 60


def pattern(rng, width, height, grain, low, high):
    noise = rng.integers(low, high, (height // grain + 2, width // grain + 2, 3), np.uint8)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)


def pairs(width, height, side, count, shown, seed=0):
    """Each frame's images and true box: a bright target that circles over a noisy background."""
    rng = np.random.default_rng(seed)
    ground = pattern(rng, width, height, width // 50, 40, 160)
    grounds = [cv2.add(ground, rng.integers(0, 4, ground.shape, np.uint8)) for _ in range(3)]
    target = pattern(rng, side, side, max(side // 6, 2), 120, 256)
    for number in range(count):
        turn, radius = number / 25, min(2 * side, (height - side) / 3)
        x, y = (
            round((length - side) / 2 + radius * f(turn)) for length, f in ((width, np.cos), (height, np.sin))
        )
        visible = grounds[number % 3].copy()
        if number < shown:
            visible[y : y + side, x : x + side] = target
        yield visible, cv2.cvtColor(visible, cv2.COLOR_BGR2GRAY), (x, y, side, side)


def milliseconds(tracker, case):
    times = []
    for *images, box in pairs(*case, 1 + SHOWN + HIDDEN, 1 + SHOWN):
        began = time.perf_counter()
        tracker.update(*images) if times else tracker.init(*images, box)
        times.append(1e3 * (time.perf_counter() - began))
    return times[0], np.array(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trackers", nargs="+")
    parser.add_argument("--nano-models", default="")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"{'ms':30}" + "".join(f"{title:>11}" for title in ("init", "tracking", "searching", "slowest")))
    for name in arguments.trackers:
        tracker = Peer(name, PeerSettings(arguments.nano_models)) if name in PEERS else create_tracker(name)
        threadpool_limits(arguments.threads)
        cv2.setNumThreads(arguments.threads)
        tracker.warm_up()
        for case in CASES:
            init, times = milliseconds(tracker, case)
            figures = (
                init,
                times[:SHOWN].mean(),
                times[SHOWN:].mean(),
                np.percentile(times, 99) / times.mean(),
            )
            label = "{} {}x{}, {} px".format(name, *case)
            print(f"{label:30}" + "".join(f"{figure:11.2f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()

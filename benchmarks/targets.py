"""What more targets cost: time and peak memory on generated 640x480 video, in a process for each count.

python benchmarks/targets.py bit dfnet [--targets 1 8]
"""

import argparse
import logging
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

from rgbt_tracker_ros import State, create_tracker


def measure(name, count, frames):
    """Milliseconds a frame, peak megabytes, and the share of results that are TRACKING."""
    logging.disable(logging.WARNING)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    ground = cv2.resize(rng.integers(40, 160, (40, 53, 3), np.uint8), (640, 480))
    looks = [cv2.resize(rng.integers(0, 256, (10, 7, 3), np.uint8), (40, 60)) for _ in range(16)]
    tracker, seconds, tracking = create_tracker(name), [], []
    for number in range(frames):
        visible = cv2.add(ground, rng.integers(0, 4, ground.shape, np.uint8))
        sway = round(30 * np.sin(number / 20))
        boxes = [(60 + 150 * (i % 4) + sway, 30 + 110 * (i // 4), 40, 60) for i in range(len(looks))]
        for (x, y, width, height), look in zip(boxes, looks, strict=True):
            visible[y : y + height, x : x + width] = look
        thermal, began = visible[..., 1].copy(), time.perf_counter()
        tracker.watch(visible, thermal)
        seconds.append(time.perf_counter() - began)
        tracking += [result.state == State.TRACKING for result in tracker.results.values()]
        for box in boxes[: count - len(tracker.results)]:
            tracker.add(box)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return 1e3 * np.mean(seconds[1:]), peak, np.mean(tracking)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trackers", nargs="+")
    parser.add_argument("--targets", type=int, nargs="+", choices=range(1, 17), default=[1, 8], metavar="N")
    parser.add_argument("--frames", type=int, default=200)
    arguments = parser.parse_args()
    print("tracker  targets  ms a frame  peak MB  TRACKING")
    for name in arguments.trackers:
        for count in arguments.targets:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                milliseconds, peak, tracking = process.submit(measure, name, count, arguments.frames).result()
            print(f"{name:8}{count:8}{milliseconds:12.2f}{peak:9.0f}{tracking:10.0%}", flush=True)


if __name__ == "__main__":
    main()

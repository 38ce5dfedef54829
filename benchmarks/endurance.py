"""Memory and drift over a long run, with a new target every so often.

    python benchmarks/endurance.py bit 100000
    python benchmarks/endurance.py dfnet 10000

Each track is a twentieth of the run, on a new 320x240 scene, and its target vanishes for the last 30 frames.
"""

import argparse
import logging
import resource

import numpy as np
from speed import pairs

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.core.geometry import iou

HIDDEN = 30


def endure(tracker, updates, tracks=20):
    """For each track, the IoU over its last 30 visible frames, and the process's peak memory in MB."""
    length = updates // tracks + 1
    for track in range(tracks):
        overlaps = []
        for number, (*images, box) in enumerate(pairs(320, 240, 24 + track, length, length - HIDDEN, track)):
            result = tracker.update(*images) if number else tracker.init(*images, box)
            if not np.isfinite([*result.box, result.confidence, *result.velocity]).all():
                raise SystemExit(f"track {track}, frame {number}: {result}")
            if length - 2 * HIDDEN <= number < length - HIDDEN:
                overlaps.append(iou(result.box, box))
        yield np.mean(overlaps), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tracker")
    parser.add_argument("updates", type=int)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    overlaps, memory = np.transpose(list(endure(create_tracker(arguments.tracker), arguments.updates)))
    print(f"IoU at the end of a track: mean {overlaps.mean():.3f}, least {overlaps.min():.3f}")
    print(f"peak memory after the second track {memory[1]:.0f} MB, at the end {memory[-1]:.0f} MB")


if __name__ == "__main__":
    main()

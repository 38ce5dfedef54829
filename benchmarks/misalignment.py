"""Accuracy with a thermal camera as a robot has it, and no calibration.

    python benchmarks/misalignment.py DATA/rgbt [--tracker bit] [--only REGEX]

The thermal video is made 16-bit, half the size and 9 Hz, and put off by 10% in scale and by 20 pixels.
In the last column it is upside down instead, so that no mapping is found.
Each target is run forwards from its first and its middle label, and backwards from its last.
The figures are success: the area under the IoU curve.
"""

import argparse
import logging

import cv2
import numpy as np
from clips import load_clips, track

from rgbt_tracker_ros import create_tracker

THERMAL_RATE, VIDEO_RATE = 9, 30
# Each of a target's three runs is put off in another way: scale, and a shift of 20 pixels.
FAULTS = ((1.1, (16, -12)), (0.9, (-12, -16)), (1.1, (-20, 0)))


def spoil(frames, scale, shift):
    shown = None
    for number, (visible, thermal) in enumerate(frames):
        if number * THERMAL_RATE // VIDEO_RATE != shown:
            shown = number * THERMAL_RATE // VIDEO_RATE
            size = np.array(thermal.shape[::-1])
            affine = np.column_stack([scale * np.eye(2), (1 - scale) * size / 2 + shift])
            counts = thermal.astype(np.uint16) * 8 + 28_000
            moved = cv2.warpAffine(counts, affine, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
            held = cv2.resize(moved, (size // 2).tolist(), interpolation=cv2.INTER_AREA)
        yield visible, held


def measure(tracker, clip):
    scores = []
    for numbers, fault in zip(clip.runs(), FAULTS, strict=True):
        clean, box = [clip.frames[number] for number in numbers], clip.box_at(numbers[0])
        inputs = clean, spoil(clean, *fault), [(v, None) for v, _ in clean], [(v, t[::-1]) for v, t in clean]
        scores.append([clip.score(track(tracker, frames, numbers, box))[0] for frames in inputs])
    return np.mean(scores, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--only", default="", help="a regular expression for the targets' names")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    tracker, rows = create_tracker(arguments.tracker), []
    print(f"{'target':36}{'clean':>10}{'spoilt':>10}{'visible':>10}{'unmatched':>10}")
    for clip in load_clips(arguments.data, arguments.only):
        rows.append(measure(tracker, clip))
        print(f"{clip.name:36}" + "".join(f"{score:10.3f}" for score in rows[-1]), flush=True)
    clean, spoilt, visible, unmatched = np.mean(rows, 0)
    print(f"{'mean':36}{clean:10.3f}{spoilt:10.3f}{visible:10.3f}{unmatched:10.3f}")
    print(f"spoilt - clean {spoilt - clean:+.3f} (target: at least -0.05)")
    print(f"spoilt - visible alone {spoilt - visible:+.3f} (target: at least 0)")
    print(f"unmatched - visible alone {unmatched - visible:+.3f} (target: at least 0)")


if __name__ == "__main__":
    main()

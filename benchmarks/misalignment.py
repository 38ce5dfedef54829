"""Accuracy with a thermal camera as a robot has it, and no calibration.

    python benchmarks/misalignment.py DATA/rgbt [--tracker bit] [--only REGEX]

The thermal video is made 16-bit, half the size and 9 Hz, and put off by 10% in scale and by 20 pixels.
In the last column it is upside down instead, so that no mapping is found.
Each target is run forwards from its first and its middle label, and backwards from its last.
The figures are success: the area under the IoU curve.
"""

import argparse
import logging
import re

import cv2
import numpy as np

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, compare
from rgbt_tracker_ros.recordings import find_sequences

RULES = BENCHMARKS["own"]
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


def success(tracker, frames, numbers, labels):
    rows = {number: row for row, number in enumerate(labels.keys.tolist())}
    boxes = {}
    for number, images in zip(numbers, frames, strict=True):
        if number == numbers[0]:
            tracker.init(*images, labels.boxes[rows[number], 0])
        elif (box := tracker.update(*images).box) and number in rows:
            boxes[rows[number]] = box
    overlaps = compare(np.array(list(boxes.values())), labels[np.array(list(boxes))], RULES)[0]
    return (overlaps[:, None] > RULES.overlaps).mean()


def measure(tracker, frames, labels):
    first, middle, last = labels.keys[[0, len(labels.keys) // 2, -1]].tolist()
    runs = range(first, last + 1), range(middle, last + 1), range(last, first - 1, -1)
    scores = []
    for numbers, fault in zip(runs, FAULTS, strict=True):
        clean = [frames[number] for number in numbers]
        inputs = clean, spoil(clean, *fault), [(v, None) for v, _ in clean], [(v, t[::-1]) for v, t in clean]
        scores.append([success(tracker, each, numbers, labels) for each in inputs])
    return np.mean(scores, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--only", default="", help="a regular expression for the targets' names")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    tracker, rows, loaded = create_tracker(arguments.tracker), [], None
    print(f"{'target':36}{'clean':>10}{'spoilt':>10}{'visible':>10}{'unmatched':>10}")
    for sequence in find_sequences(arguments.data):
        if re.search(arguments.only, sequence.name):
            recording, labels = sequence.load()
            if loaded != sequence.path:
                loaded = sequence.path
                frames = [(images.visible, grey(images.thermal)) for images in recording.frames()]
            rows.append(measure(tracker, frames, labels[labels.present]))
            print(f"{sequence.name:36}" + "".join(f"{score:10.3f}" for score in rows[-1]), flush=True)
    clean, spoilt, visible, unmatched = np.mean(rows, 0)
    print(f"{'mean':36}{clean:10.3f}{spoilt:10.3f}{visible:10.3f}{unmatched:10.3f}")
    print(f"spoilt - clean {spoilt - clean:+.3f} (target: at least -0.05)")
    print(f"spoilt - visible alone {spoilt - visible:+.3f} (target: at least 0)")
    print(f"unmatched - visible alone {unmatched - visible:+.3f} (target: at least 0)")


if __name__ == "__main__":
    main()

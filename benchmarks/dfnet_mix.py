"""Plot the paper's a, b, c and d over a labelled sequence in which each camera is spoilt in turn.

python benchmarks/dfnet_mix.py DATA/rgbt/Quarreling docs/dfnet-mix.png
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.training.faults import degrade

# The camera, the fault, and the part of the sequence that has it.
FAULTS = [(0, "dark", 0.1, 0.22), (0, "fog", 0.32, 0.44), (1, "noise", 0.54, 0.66), (1, "blur", 0.76, 0.88)]
SEVERITY = 0.8
CAMERAS = "visible", "thermal"


def follow(sequence, weights):
    recording, labels = sequence.load()
    first, box = labels.first
    rng, tracker = np.random.default_rng(0), create_tracker("dfnet", weights=weights)
    mixes, length = [], len(recording) - first
    for number, frame in enumerate(recording.frames(first)):
        thermal = (
            cv2.cvtColor(frame.thermal, cv2.COLOR_BGR2GRAY) if frame.thermal.ndim == 3 else frame.thermal
        )
        images = [frame.visible, thermal[..., None]]
        for camera, fault, start, end in FAULTS:
            if start <= number / length < end:
                images[camera] = degrade(rng, images[camera], fault, SEVERITY)
        mixes.append((tracker.update(*images) if number else tracker.init(*images, box)).weights.layers)
    return np.array(mixes)


def plot(mixes, path):
    figure = Figure((9, 5), layout="constrained")
    axes = figure.subplots(3, sharex=True)
    names = "a: visible, private", "b: visible, shared", "c: thermal, shared", "d: thermal, private"
    for layer, panel in enumerate(axes):
        for letter, (name, style) in enumerate(zip(names, ("C0-", "C0:", "C3:", "C3-"), strict=True)):
            panel.plot(mixes[:, layer, letter], style, label=name, linewidth=1.3)
        for _, _, start, end in FAULTS:
            panel.axvspan(start * len(mixes), end * len(mixes), color="0.92", zorder=0)
        panel.set(ylim=(0, 1), ylabel=f"layer {layer + 1}", xlim=(0, len(mixes) - 1))
    for camera, fault, start, end in FAULTS:
        axes[0].text((start + end) / 2 * len(mixes), 1.04, f"{CAMERAS[camera]}: {fault}", ha="center")
    axes[-1].set_xlabel("frame")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--weights", default="")
    arguments = parser.parse_args()
    plot(follow(find_sequences(arguments.sequence)[0], arguments.weights), arguments.picture)

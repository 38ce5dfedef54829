"""Rebuild the click network, with one for each of two folds.

    python benchmarks/click_model.py DATA STILLS... --output DIR

DATA is as for small_models.py, and STILLS are the folders that dfnet_training_data.py writes. DIR gets
click.npz, which has seen every recording, and click0.npz and click1.npz, which have seen none of that fold.
"""

import argparse
from itertools import chain
from pathlib import Path

import numpy as np
from small_models import SCORED, folds_of

from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.training import click_trainer, clicks, outlines

SCENES, FIRST_STEPS, LATER_STEPS = 4500, 6000, 1000


def trained(groups, start, steps, rate):
    for weights, _ in click_trainer.train(groups, start, steps, rate):  # noqa: B007
        pass
    return {name: weight.astype(np.float16) for name, weight in weights.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("stills", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    rng, data, folds = np.random.default_rng(0), arguments.data, folds_of(arguments.data)
    pictures = outlines.backgrounds(arguments.stills, sorted((data / "otb").iterdir()))
    generated = [*clicks.on_generated(pictures, SCENES, rng)]
    stills = [*clicks.on_stills(arguments.stills, rng)]
    real = dict(clicks.on_recordings(find_sequences(*(data / kind for kind in ("otb", *SCORED))), rng))
    start = trained([generated, stills, generated], None, FIRST_STEPS, 0.004)
    for fold in (0, 1, ""):
        seen = [*chain.from_iterable(own for name, own in real.items() if folds.get(name) != fold)]
        weights = trained([generated, stills, seen], start, LATER_STEPS, 0.002)
        save_arrays(arguments.output / f"click{fold}.npz", weights)


if __name__ == "__main__":
    main()

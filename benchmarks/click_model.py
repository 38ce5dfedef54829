"""Rebuild the click network, with one for each of two folds.

    python benchmarks/click_model.py DATA STILLS... --output DIR

DATA is as for small_models.py, and STILLS are the folders that dfnet_training_data.py writes. DIR gets
click.npz, which has seen every recording, and click0.npz and click1.npz, which have seen none of that fold.
"""

import math
from itertools import chain
from pathlib import Path

import numpy as np
from common import SCORED, recipe_parser
from small_models import folds_of

from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.training import click_trainer, clicks, outlines
from rgbt_tracker_ros.training.small_models import trained

SCENES, FIRST_STEPS, LATER_STEPS = 4500, 6000, 1000


def main():
    parser = recipe_parser(__doc__)
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    scenes, first, later = (
        math.ceil(count * arguments.share) for count in (SCENES, FIRST_STEPS, LATER_STEPS)
    )
    rng, data, folds = np.random.default_rng(0), arguments.data, folds_of(arguments.data)
    pictures = outlines.backgrounds(arguments.stills, sorted((data / "otb").iterdir()))
    generated = [*clicks.on_generated(pictures, scenes, rng)]
    stills = [*clicks.on_stills(arguments.stills, rng)]
    real = dict(clicks.on_recordings(find_sequences(*(data / kind for kind in ("otb", *SCORED))), rng))
    start = trained(click_trainer.train([generated, stills, generated], None, first, 0.004))
    for fold in (0, 1, ""):
        seen = [*chain.from_iterable(own for name, own in real.items() if folds.get(name) != fold)]
        weights = trained(click_trainer.train([generated, stills, seen], start, later, 0.002))
        save_arrays(arguments.output / f"click{fold}.npz", weights)


if __name__ == "__main__":
    main()

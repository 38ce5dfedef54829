"""Rebuild the arbiter, with one for each fold of the cross-validation.

    python benchmarks/arbiter.py DATA MODELS [dfnet:regressor=MODELS/regressor{fold}.npz:...]

MODELS is the output of small_models.py. It gains arbiter.npz, which has seen every recording, and
arbiter0.npz and arbiter1.npz, which have seen none of those in fold0.txt and fold1.txt. The last argument
gives dfnet the models that have not seen a fold, so that it errs there as on a user's video.
"""

import argparse
import logging
import re
from pathlib import Path

import numpy as np
from small_models import SCORED

from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.training import arbiter


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("tracker", nargs="?", default="dfnet")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    sequences, folds = find_sequences(*(arguments.data / kind for kind in SCORED)), []
    for fold in (0, 1):
        names = (arguments.models / f"fold{fold}.txt").read_text().strip()
        held = [each for each in sequences if re.fullmatch(names, each.path.name)]
        create = Contender.parse(arguments.tracker.format(fold=fold), {"segmenter": "always"}).create
        folds.append(list(arbiter.collect(held, create, 1, np.random.default_rng(0))))
    for name, examples in (0, folds[1]), (1, folds[0]), ("", folds[0] + folds[1]):
        save_arrays(arguments.models / f"arbiter{name}.npz", arbiter.fit(examples))


if __name__ == "__main__":
    main()

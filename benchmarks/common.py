"""What the benchmarks share: the scored sets, their folds, and the form of their tables."""

import argparse
import logging
import os
from pathlib import Path

import cv2

from rgbt_tracker_ros.evaluation.contenders import Contender

SCORED = ("rgbt", "drone", "ground", "thermal", "crowd")
# The file of each learned part that a folder of fold models may hold, by its setting.
FOLD_MODELS = {
    "regressor": "regressor{}.npz",
    "verifier": "verifier{}.npz",
    "arbiter": "arbiter{}.npz",
    "weights": "dfnet{}.safetensors",
}

logging.disable(logging.WARNING)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
os.environ["OPENCV_LOG_LEVEL"] = "ERROR"  # for the workers


def data_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help=f"the folder with the sets {', '.join(SCORED)}")
    return parser


def recipe_parser(description, *folders):
    """For a script that trains on the data, these further folders, and stills."""
    parser = data_parser(description)
    for folder in folders:
        parser.add_argument(folder, type=Path)
    parser.add_argument("stills", type=Path, nargs="+")
    parser.add_argument("--share", type=float, default=1.0, help="of the work, for a trial")
    return parser


def fold_of(recording, models):
    """The fold whose models have not seen this recording."""
    for fold in (0, 1):
        if recording in (models / f"fold{fold}.txt").read_text().strip().split("|"):
            return fold
    raise SystemExit(f"{recording} is in neither fold of {models}")


def held_out(label, recording, arguments):
    """The tracker with the models that have not seen this recording, or without --models the shipped ones."""
    settings = {"nano_models": str(arguments.data / "nanotrack"), "segmenter": "never"}
    for setting, name in FOLD_MODELS.items() if arguments.models else ():
        if (file := arguments.models / name.format(fold_of(recording, arguments.models))).exists():
            settings[setting] = str(file)
    return Contender.parse(label, settings)


def title_of(label):
    titles = {"nano": "NanoTrack", "dfnet:segmenter=always": "`dfnet` with the segmenter"}
    return titles.get(label, f"`{label}`")


def print_table(header, rows):
    """In Markdown, as the manual holds it."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

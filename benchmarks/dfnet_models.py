"""Rebuild dfnet's weights and the arbiter, with a pair of each for two-fold cross-validation.

    python benchmarks/dfnet_models.py DATA LABELLED STILLS... --models DIR

The arguments are those of small_models.py, and DIR is its output. DIR gains dfnet.safetensors and
arbiter.npz, which have seen every recording; dfnet0.safetensors and arbiter0.npz, which have seen none of
those in fold0.txt; and likewise for fold 1. Weights that are there already are kept.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import SCORED, fold_of, held_out, recipe_parser
from small_models import folds_of

from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.sequences import by_recording
from rgbt_tracker_ros.training import arbiter
from rgbt_tracker_ros.training.domains import sequence_domains, still_domains
from rgbt_tracker_ros.training.settings import TrainingSettings
from rgbt_tracker_ros.training.trainer import RECIPES, Trainer

FOLDS = 0, 1, ""  # the last holds nothing out
FIGURES, STILL_STEPS, VIDEO_STEPS, VIDEO_RATE = 3500, 3100, 1500, 0.001
ARBITER_FRAMES = 300  # of each target


def train(output, domains, validation, steps, start, rate=0.0):
    """A run that was stopped goes on from its checkpoint."""
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if checkpoint.exists() or not output.exists():
        epochs = steps * RECIPES["dfnet"].batch / len(domains)
        settings = TrainingSettings(tracker="dfnet", start_from=str(start), epochs=epochs, rate=rate)
        Trainer(settings, domains, validation, output).run()
        checkpoint.unlink()


def train_weights(arguments, scratch):
    """First on stills and generated figures, and then on those and both kinds of video in equal parts."""
    stills, validation = still_domains(arguments.stills, round(FIGURES * arguments.share), seed=0)
    start = arguments.models / "dfnet_stills.safetensors"
    train(start, stills, validation, STILL_STEPS * arguments.share, "imagenet")

    folds, videos = folds_of(arguments.data), []
    for folders in [arguments.data / kind for kind in ("otb", *SCORED)], [arguments.labelled]:
        videos.append([])
        for group in share_of(by_recording(find_sequences(*folders)), arguments.share):
            place = Path(tempfile.mkdtemp(dir=scratch))
            videos[-1] += [(folds.get(group[0].path.name), each) for each in sequence_domains(group, place)]
    for fold in FOLDS:
        seen = [[domain for own, domain in video if own != fold] for video in videos]
        domains = stills + [each for part in seen for each in part * max(len(stills) // len(part), 1)]
        output = arguments.models / f"dfnet{fold}.safetensors"
        train(output, domains, validation, VIDEO_STEPS * arguments.share, start, VIDEO_RATE)


def fit_arbiters(arguments):
    """The opinions come from models that have not seen the recording, as a user's will."""
    recordings = by_recording(find_sequences(*(arguments.data / kind for kind in SCORED)))
    examples, rng = [], np.random.default_rng(0)
    for fold in (0, 1):
        own = [group for group in recordings if fold_of(group[0].path.name, arguments.models) == fold]
        for group in share_of(own, arguments.share):
            create = held_out("dfnet:segmenter=always", group[0].path.name, arguments).create
            starts = [each.read_labels().first[0] for each in group]
            frames = max(ARBITER_FRAMES * arguments.share, 10)
            short = [replace(each, span=(at, at + frames)) for each, at in zip(group, starts, strict=True)]
            examples += [(fold, each) for each in arbiter.collect(short, create, 1, rng)]
    for fold in FOLDS:
        model = arbiter.fit([each for own, each in examples if own != fold])
        save_arrays(arguments.models / f"arbiter{fold}.npz", model)


def share_of(recordings, share):
    return recordings[: max(round(share * len(recordings)), 2)]


def main():
    parser = recipe_parser(__doc__, "labelled")
    parser.add_argument("--models", type=Path, required=True)
    arguments = parser.parse_args()
    if not (arguments.models / "dfnet.safetensors").exists():
        with tempfile.TemporaryDirectory() as scratch:
            train_weights(arguments, scratch)
    fit_arbiters(arguments)


if __name__ == "__main__":
    main()

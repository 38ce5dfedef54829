"""`train --verifier` and `train --regressor`: fit the two small models to labelled recordings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.core.arrays import load_arrays, save_arrays
from rgbt_tracker_ros.filters import regressor, regressor_network
from rgbt_tracker_ros.recordings import LabelledSequence
from rgbt_tracker_ros.registry import create_tracker
from rgbt_tracker_ros.tracking.verifier import Verifier
from rgbt_tracker_ros.training import outlines, verifier
from rgbt_tracker_ros.training.settings import TrainingSettings

RUNS = 6  # of each target, for the verifier


def train_verifier(sequences: Sequence[LabelledSequence], settings: TrainingSettings, output: Path) -> str:
    """Returns how the new verifier compares with the old on recordings that it was not fitted to."""
    if len({sequence.path for sequence in sequences}) < 2:
        raise ValueError("fitting the verifier needs two or more recordings, so that each can be held out")
    name = settings.tracker or "bit"
    old = Verifier.load(settings.start_from, name).model
    create = partial(create_tracker, name, verifier=settings.start_from)
    runs = verifier.collect(sequences, create, RUNS, np.random.default_rng(settings.seed))
    examples = list(tqdm(runs, total=RUNS * len(sequences), unit="run", disable=None))
    names = list(dict.fromkeys(each.recording for each in examples))
    if len(names) < 2:
        raise ValueError("tracks could be started in fewer than two of the recordings; check their labels")
    before, after = [], []
    for held in names[::2], names[1::2]:
        new = verifier.fit([each for each in examples if each.recording not in held], old)
        unseen = [each for each in examples if each.recording in held]
        before.append(verifier.cross_entropy(old, unseen))
        after.append(verifier.cross_entropy(new, unseen))
    save_arrays(output, verifier.fit(examples, old))
    verdict = "better" if np.mean(after) < np.mean(before) else "no better, so keep the old one"
    return (
        f"cross-entropy on held-out recordings: {np.mean(before):.3f} before and {np.mean(after):.3f} after; "
        f"the new verifier is {verdict}"
    )


def train_regressor(
    sequences: Sequence[LabelledSequence], stills: Sequence[Path], settings: TrainingSettings, output: Path
) -> str:
    """Returns the last steps' error."""
    from rgbt_tracker_ros.training.regressor import EPISODES, train

    if not (sequences or (stills and settings.figures)):
        raise ValueError("there is nothing to train on; give labelled recordings, or --stills and --figures")
    start = None
    if settings.start_from != "random":
        start = load_arrays(Path(settings.start_from or regressor.SHIPPED), regressor_network.ARRAYS)
    rng = np.random.default_rng(settings.seed)
    real = list(outlines.real_targets(sequences, rng))
    pictures = outlines.backgrounds(stills, list(dict.fromkeys(sequence.path for sequence in sequences)))
    generated = [
        outlines.generated_target(pictures, rng) for _ in tqdm(range(settings.figures), disable=None)
    ]
    if not (real or generated):
        raise ValueError("no target has four or more labelled frames; label more of them")
    groups = [group for group in (generated, generated, real) if group]
    steps = max(round(settings.epochs * (len(real) + len(generated)) / EPISODES), 1)
    errors = []
    for latest, figures in tqdm(
        train(groups, start, steps, settings.rate, settings.seed), total=steps, disable=None
    ):
        weights = latest
        errors.append(figures["edge error"])
    save_arrays(output, {name: weight.astype(np.float16) for name, weight in weights.items()})
    return f"edges are off by {np.mean(errors[-100:]):.3f} of a side in training; compare with `evaluate`"

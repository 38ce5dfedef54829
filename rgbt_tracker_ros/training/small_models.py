"""`train --verifier`, `--arbiter` and `--regressor`: fit the small models to labelled recordings."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.filters import regressor, regressor_network
from rgbt_tracker_ros.recordings import LabelledSequence
from rgbt_tracker_ros.tracker import Tracker
from rgbt_tracker_ros.tracking.arbiter import Arbiter
from rgbt_tracker_ros.tracking.verifier import Model, Verifier
from rgbt_tracker_ros.training import arbiter, outlines, verifier
from rgbt_tracker_ros.training.settings import TrainingSettings
from rgbt_tracker_ros.training.split import Split

RUNS = 6  # of each target, for the verifier
LEAST_RUNS = 18  # so few targets get more
LEAST_STEPS = 400  # of the regressor, in a run of the default length


def train_verifier(
    parts: Split, create: Callable[[], Tracker], settings: TrainingSettings
) -> tuple[Model, list[np.ndarray]]:
    """The new model; and the old one's and its own cross-entropy in each held-out run."""
    old = Verifier.load(settings.start_from).model
    rng, examples = np.random.default_rng(settings.seed), []
    for sequences in parts.training, parts.held_out:
        runs = max(RUNS, LEAST_RUNS // len(sequences))
        collected = verifier.collect(sequences, create, runs, rng)
        examples.append(list(tqdm(collected, total=runs * len(sequences), unit="run", disable=None)))
        if not examples[-1]:
            raise ValueError(f"no track could be started in {sequences[0].path}; check its labels")
    new = verifier.fit(examples[0], old)
    return new, [
        np.array([verifier.cross_entropy(model, [run]) for run in examples[1]]) for model in (old, new)
    ]


def train_arbiter(
    sequences: Sequence[LabelledSequence], create: Callable[[], Tracker], settings: TrainingSettings
) -> Model:
    """Each target gets one run as it was recorded, since the segmenter is slow on a CPU."""
    collected = arbiter.collect(sequences, create, 1, np.random.default_rng(settings.seed))
    if not (examples := list(tqdm(collected, total=len(sequences), unit="run", disable=None))):
        raise ValueError(f"no track could be started in {sequences[0].path}; check its labels")
    return arbiter.fit(examples, Arbiter.load(settings.start_from).model)


def train_regressor(
    sequences: Sequence[LabelledSequence],
    stills: Sequence[Path],
    calibration: str,
    settings: TrainingSettings,
) -> dict[str, np.ndarray]:
    from rgbt_tracker_ros.training.regressor import EPISODES, train

    start = None
    if settings.start_from != "random":
        start = load_arrays(Path(settings.start_from or regressor.SHIPPED), regressor_network.ARRAYS)
    rng = np.random.default_rng(settings.seed)
    real = list(outlines.real_targets(sequences, rng, calibration))
    pictures = outlines.backgrounds(stills, [])
    generated = [
        outlines.generated_target(pictures, rng) for _ in tqdm(range(settings.figures), disable=None)
    ]
    if not (real or generated):
        raise ValueError("no target has four or more labelled frames to train on; label more of them")
    groups = [group for group in (generated, generated, real) if group]
    steps = settings.steps(len(real) + len(generated), EPISODES, LEAST_STEPS)
    return trained(tqdm(train(groups, start, steps, settings.rate, settings.seed), total=steps, disable=None))


def trained(steps: Iterable[tuple[Model, object]]) -> Model:
    """The weights after the last of a trainer's steps, as the package stores them."""
    weights, _ = deque(steps, maxlen=1).pop()
    return {name: weight.astype(np.float16) for name, weight in weights.items()}

"""Divide labelled recordings into a part to train on and a part that only scores the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.recordings import LabelledSequence, Labels

SHARE = 0.25  # of the recordings or, if there are too few for that, of each one's labelled frames
MOST_RECORDINGS, LEAST_SHARE = 5, 0.05  # of a large set, the greater of these is enough


class Split(NamedTuple):
    training: list[LabelledSequence]
    held_out: list[LabelledSequence]
    descriptions: list[str]  # of what is held out, one for each recording


def split(sequences: Sequence[LabelledSequence], named: Sequence[LabelledSequence], seed: int) -> Split:
    """Hold out the `named` sequences; or else whole recordings; or, with few of those, the end of each."""
    recordings: dict[Path, dict[LabelledSequence, Labels]] = {}
    for sequence in (*sequences, *named):
        _, labels = sequence.load()
        _ = labels.first  # refuses labels without a box
        recordings.setdefault(sequence.path.resolve(), {})[sequence] = labels[labels.present]
    if not named and SHARE * len(recordings) < 1:
        return _ends(recordings)
    if not named:
        count = max(
            min(round(SHARE * len(recordings)), MOST_RECORDINGS), round(LEAST_SHARE * len(recordings))
        )
        scorable = [each for each in recordings.values() if any(len(own.keys) > 1 for own in each.values())]
        chosen = np.random.default_rng(seed).permutation(len(scorable))[:count]
        named = [sequence for index in sorted(chosen) for sequence in scorable[index]]
    held = {sequence.path.resolve(): f"all of {sequence.path}" for sequence in named}
    training = [sequence for sequence in sequences if sequence.path.resolve() not in held]
    return Split(training, list(named), list(held.values()))


def _ends(recordings: dict[Path, dict[LabelledSequence, Labels]]) -> Split:
    parts = Split([], [], [])
    for targets in recordings.values():
        path = next(iter(targets)).path
        stamped, *others = {labels.stamped for labels in targets.values()}
        if others:
            raise ValueError(f"some labels of {path} count frames and some have stamps; use one kind")
        keys = np.unique(np.concatenate([labels.keys for labels in targets.values()]))
        kept = math.ceil((1 - SHARE) * len(keys))
        later = [each for each, labels in targets.items() if (labels.keys > keys[kept - 1]).sum() > 1]
        if not later:
            parts.training.extend(targets)
            continue
        earlier = [each for each, labels in targets.items() if labels.keys[0] < keys[kept]]
        parts.training.extend(replace(each, span=(-math.inf, keys[kept - 1])) for each in earlier)
        parts.held_out.extend(replace(each, span=(keys[kept], math.inf)) for each in later)
        start = f"the stamp {keys[kept]:.3f} s" if stamped else f"frame {keys[kept]}"
        parts.descriptions.append(
            f"{path} from {start} on, {len(keys) - kept} of {len(keys)} labelled frames"
        )
    return parts

"""Share the candidates out among the tracks, so that no two take one object."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rgbt_tracker_ros.core.geometry import Box, iou

SAME_OBJECT = 0.5  # the IoU above which two tracks' candidates are one object


def assign(boxes: Sequence[Sequence[Box]], ranks: Sequence[Sequence[float]]) -> list[int | None]:
    """For each track, the index of the candidate that it gets among its own; None if all are taken."""
    favourites = [max(range(len(each)), key=each.__getitem__) if each else None for each in ranks]
    wanted = np.array([own[index] for own, index in zip(boxes, favourites, strict=True) if index is not None])
    if len(wanted) < 2 or np.count_nonzero(iou(wanted[:, None], wanted) > SAME_OBJECT) == len(wanted):
        return favourites

    # The strongest claim goes first. Maximising the sum instead would push a target that is in plain sight
    # onto clutter, to make room for the one that it hides.
    claims = sorted(
        ((rank, track, index) for track, own in enumerate(ranks) for index, rank in enumerate(own)),
        key=lambda claim: -claim[0],
    )
    everything = np.array([boxes[track][index] for _, track, index in claims])
    same = iou(everything[:, None], everything) > SAME_OBJECT
    chosen: list[int | None] = [None] * len(boxes)
    taken = np.zeros(len(claims), bool)
    for place, (_, track, index) in enumerate(claims):
        if chosen[track] is None and not taken[place]:
            chosen[track] = index
            taken |= same[place]
    return chosen

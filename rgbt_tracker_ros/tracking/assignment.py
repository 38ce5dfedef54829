"""Share the candidates out among the tracks, so that no two take one object."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rgbt_tracker_ros.core.geometry import Box, iou

SAME_OBJECT = 0.5  # the IoU above which two tracks' candidates are one object


def assign(wishes: Sequence[Sequence[tuple[float, Box]]]) -> list[int | None]:
    """Each track gives its candidates' ranks and boxes, best first, and gets an index, or None."""
    favourites = [own[0][1] for own in wishes if own]
    if len(favourites) < 2 or np.count_nonzero(_same(favourites)) == len(favourites):
        return [0 if own else None for own in wishes]

    # The strongest claim goes first. Maximising the sum instead would push a target that is in plain sight
    # onto clutter, to make room for the one that it hides.
    claims = sorted(
        (-rank, track, index) for track, own in enumerate(wishes) for index, (rank, _) in enumerate(own)
    )
    same = _same([wishes[track][index][1] for _, track, index in claims])
    chosen: list[int | None] = [None] * len(wishes)
    taken = np.zeros(len(claims), bool)
    for place, (_, track, index) in enumerate(claims):
        if chosen[track] is None and not taken[place]:
            chosen[track] = index
            taken |= same[place]
    return chosen


def _same(boxes: Sequence[Box]) -> np.ndarray:
    return iou(np.array(boxes)[:, None], boxes) > SAME_OBJECT

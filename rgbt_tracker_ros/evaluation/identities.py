"""Whether targets are kept apart: IDF1 (Ristani et al., 2016), and CLEAR MOT's identity switches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.evaluation.trace import rows_at
from rgbt_tracker_ros.recordings.labels import STAMP_TOLERANCE, Labels

MATCH = 0.5 - 1e-12  # the least IoU between a label and its box
CONTINUITY = 1000  # outweighs any overlap, so that a match lasts for as long as it can
SIGHTING = np.dtype([("instant", int), ("id", int), ("box", float, 4)])


@dataclass(frozen=True)
class Identities:
    """Counts over one recording, or summed over several."""

    labels: int
    boxes: int
    identified: int  # boxes on the one target that their track is assigned to
    switches: int

    @property
    def idf1(self) -> float:
        return 2 * self.identified / max(self.labels + self.boxes, 1)

    @classmethod
    def total(cls, scores: Iterable[Identities]) -> Identities:
        return cls(*map(sum, zip(*map(astuple, scores), strict=True)))


def score_identities(
    targets: Sequence[Labels], tracks: Mapping[int, np.ndarray], followed: Mapping[int, Labels]
) -> Identities:
    """On the frames that have a label. `followed` gives, by a track's id, the target that it started on.

    Between two labels of its target a track is not judged, since labels may be sparse.
    """
    stamped = any(labels.stamped for labels in targets)
    if stamped:
        targets = [_stamped(labels, tracks) for labels in targets]
        followed = {track: _stamped(labels, tracks) for track, labels in followed.items()}
    keys = [labels.keys for labels in targets]
    if not stamped and all(labels.exhaustive for labels in targets):
        keys += [trace["frame"] for trace in tracks.values()]
    instants = np.unique(np.concatenate(keys))
    instants = instants[np.diff(instants, prepend=-np.inf) > STAMP_TOLERANCE]

    def places(labels: Labels) -> np.ndarray:
        return instants.searchsorted(labels.keys, "right") - 1

    truth = [_sightings(places(t)[t.present], n, t.boxes[t.present, 0]) for n, t in enumerate(targets)]
    answers = []
    for track, trace in tracks.items():
        rows, judged = rows_at(trace, instants, stamped)
        if track in followed:
            labelled = places(followed[track])
            judged[np.setdiff1d(np.arange(labelled[0], labelled[-1]), labelled)] = False
        judged &= (rows["state"] != State.LOST) & np.isfinite(rows["box"]).all(1)
        answers.append(_sightings(judged.nonzero()[0], track, rows["box"][judged]))
    return _count(*(np.concatenate([np.empty(0, SIGHTING), *parts]) for parts in (truth, answers)))


def track_on(labels: Labels, tracks: Mapping[int, np.ndarray]) -> int | None:
    """The track that is first to lie on this target."""
    labels, firsts = labels[labels.present], []
    for track, trace in tracks.items():
        rows, covered = rows_at(trace, labels.keys, labels.stamped)
        overlap = np.nan_to_num(iou(rows["box"], labels.boxes[:, 0])) * (
            covered & (rows["state"] != State.LOST)
        )
        firsts += [(first, -overlap[first], track) for first in np.flatnonzero(overlap >= MATCH)[:1]]
    return min(firsts)[2] if firsts else None


def _stamped(labels: Labels, tracks: Mapping[int, np.ndarray]) -> Labels:
    """Labels by frame number, beside others by stamp, take their stamps from the results."""
    if labels.stamped or not tracks:
        return labels
    rows = np.concatenate(list(tracks.values()))
    return replace(labels, keys=rows_at(rows, labels.keys, False)[0]["stamp"], stamped=True)


def _sightings(instants: np.ndarray, identity: int, boxes: np.ndarray) -> np.ndarray:
    sightings = np.empty(len(instants), SIGHTING)
    sightings["instant"], sightings["id"], sightings["box"] = instants, identity, boxes
    return sightings


def _count(truth: np.ndarray, answers: np.ndarray) -> Identities:
    from scipy.optimize import linear_sum_assignment

    together: Counter[tuple[int, int]] = Counter()  # frames on which a target and a track overlap
    latest: dict[int, int] = {}  # each target's last track
    previous: dict[int, int] = {}  # and its track on the frame before, if it had one
    switches, answered = 0, _by_instant(answers)
    for instant, labels in _by_instant(truth).items():
        if (boxes := answered.get(instant)) is None:
            continue
        overlap = iou(labels["box"][:, None], boxes["box"])
        near = overlap >= MATCH
        targets, tracks = labels["id"].tolist(), boxes["id"].tolist()
        together.update((targets[row], tracks[column]) for row, column in np.argwhere(near))
        continued = np.equal.outer([previous.get(target, np.nan) for target in targets], tracks)
        matches = zip(*linear_sum_assignment(near * (overlap + CONTINUITY * continued), True), strict=True)
        previous = {targets[row]: tracks[column] for row, column in matches if near[row, column]}
        switches += sum(latest.get(target, track) != track for target, track in previous.items())
        latest |= previous

    rows, columns = (np.unique([pair[side] for pair in together], return_inverse=True)[1] for side in (0, 1))
    shared = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1), int)
    shared[rows, columns] = list(together.values())
    return Identities(
        len(truth), len(answers), int(shared[linear_sum_assignment(shared, True)].sum()), switches
    )


def _by_instant(sightings: np.ndarray) -> dict[int, np.ndarray]:
    sightings = sightings[sightings["instant"].argsort(kind="stable")]
    instants, starts = np.unique(sightings["instant"], return_index=True)
    return dict(zip(instants.tolist(), np.split(sightings, starts[1:]), strict=False))

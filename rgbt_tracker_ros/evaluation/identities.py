"""Whether targets are kept apart: IDF1 (Ristani et al., 2016), and CLEAR MOT's identity switches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.evaluation.trace import MAX_STAMP_GAP, rows_at
from rgbt_tracker_ros.recordings.labels import STAMP_TOLERANCE, Labels

MATCH = 0.5 - 1e-12  # the least IoU between a label and its box
CONTINUITY = 1000  # outweighs any overlap, so that a match lasts for as long as it can
BOX_ROW = np.dtype([("instant", int), ("id", int), ("box", float, 4)])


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

    truth = [_box_rows(places(t)[t.present], n, t.boxes[t.present, 0]) for n, t in enumerate(targets)]
    answers = []
    for track, trace in tracks.items():
        rows, judged = rows_at(trace, instants, stamped)
        if track in followed:
            labelled = places(followed[track])
            judged[np.setdiff1d(np.arange(labelled[0], labelled[-1]), labelled)] = False
        judged &= (rows["state"] != State.LOST) & np.isfinite(rows["box"]).all(1)
        answers.append(_box_rows(judged.nonzero()[0], track, rows["box"][judged]))
    return _count(*(np.concatenate([np.empty(0, BOX_ROW), *parts]) for parts in (truth, answers)))


def first_tracks(targets: Sequence[Labels], tracks: Mapping[int, np.ndarray]) -> Iterator[int | None]:
    """For each target, the track that is first to lie on it."""
    extents = {
        stamped: sorted((t[key].min() - slack, t[key].max() + slack, track) for track, t in tracks.items())
        for stamped, key, slack in ((False, "frame", 0), (True, "stamp", MAX_STAMP_GAP))
    }
    for target in targets:
        labels, firsts = target[target.present], []
        earliest, latest = labels.keys.min(initial=np.iinfo(int).max), labels.keys.max(initial=0)
        for start, end, track in extents[labels.stamped]:
            if start <= latest and end >= earliest:  # in a crowd, few tracks are there at the right time
                rows, covered = rows_at(tracks[track], labels.keys, labels.stamped)
                offered = covered & (rows["state"] != State.LOST)
                overlap = np.nan_to_num(iou(rows["box"], labels.boxes[:, 0])) * offered
                for first in np.flatnonzero(overlap >= MATCH)[:1]:
                    firsts.append((first, -overlap[first], track))
                    latest = min(latest, labels.keys[first])
        yield min(firsts)[2] if firsts else None


def _stamped(labels: Labels, tracks: Mapping[int, np.ndarray]) -> Labels:
    """Labels by frame number, beside others by stamp, take their stamps from the results."""
    if labels.stamped or not tracks:
        return labels
    rows = np.concatenate(list(tracks.values()))
    return replace(labels, keys=rows_at(rows, labels.keys, False)[0]["stamp"], stamped=True)


def _box_rows(instants: np.ndarray, identity: int, boxes: np.ndarray) -> np.ndarray:
    rows = np.empty(len(instants), BOX_ROW)
    rows["instant"], rows["id"], rows["box"] = instants, identity, boxes
    return rows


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


def _by_instant(rows: np.ndarray) -> dict[int, np.ndarray]:
    rows = rows[rows["instant"].argsort(kind="stable")]
    instants, starts = np.unique(rows["instant"], return_index=True)
    return dict(zip(instants.tolist(), np.split(rows, starts[1:]), strict=False))

"""The track manager: takes every track through a frame, with their windows in one batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.tracking.assignment import SAME_OBJECT, assign
from rgbt_tracker_ros.tracking.localizer import Candidate, Localizer, Query
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.track import Track
from rgbt_tracker_ros.tracking.verifier import Verifier

Request = TypeVar("Request")
Answer = TypeVar("Answer")
Failures = dict[Track, Exception]


class TrackManager:
    """What `bit` and `dfnet` share. They differ in their localizer."""

    def __init__(self, localizer: Localizer, verifier: Verifier, settings: TrackingSettings) -> None:
        self.localizer, self.verifier, self._settings = localizer, verifier, settings

    def start(self, frame: Frame, box: Box) -> Track:
        return Track(frame, box, self.localizer, self.verifier, self._settings)

    def step(self, frames: Mapping[Track, Frame]) -> Failures:
        """Bring each track's result up to its view of the frame. One that fails sits the frame out."""
        failures: Failures = {}
        self._search(frames, Track.predict, Track.correct, failures)
        self._search(frames, Track.look_elsewhere, Track.reconsider, failures)
        for track in [track for track in frames if track not in failures]:
            with _Isolated(track, failures):
                track.conclude(frames[track])
        return failures

    def _search(
        self,
        frames: Mapping[Track, Frame],
        ask: Callable[[Track, Frame], Query | None],
        answer: Callable[[Track, Candidate | None, bool], None],
        failures: Failures,
    ) -> None:
        """Look in one window for each track that asks, and give it the best candidate that no other has."""
        queries = {}
        for track in [track for track in frames if track not in failures]:
            with _Isolated(track, failures):
                if query := ask(track, frames[track]):
                    queries[track] = query
        if not queries:
            return
        found = _batched(self.localizer.locate, queries, failures)
        claims = {track: track.claim.box for track in frames if track.claim and track.confirmed}
        ranked = {track: _ranked(track, candidates) for track, candidates in found.items()}
        free = {
            track: [(rank, c) for rank, c in own if track.confirmed or not _is_claimed(c.box, claims, track)]
            for track, own in ranked.items()
        }
        choices = assign([[(rank, candidate.box) for rank, candidate in own] for own in free.values()])
        chosen = {t: free[t][index][1] for t, index in zip(free, choices, strict=True) if index is not None}
        measured = _batched(self.localizer.measure, chosen, failures)
        for track in [track for track in found if track not in failures]:
            with _Isolated(track, failures):
                taken = bool(ranked[track]) and ranked[track][0][1] is not chosen.get(track)
                answer(track, measured.get(track), taken)


def _ranked(track: Track, candidates: Sequence[Candidate]) -> list[tuple[float, Candidate]]:
    return sorted(((track.rank(each), each) for each in candidates), key=lambda entry: -entry[0])


def _is_claimed(box: Box, claims: Mapping[Track, Box], asker: Track) -> bool:
    others = [claim for track, claim in claims.items() if track is not asker]
    return bool(others) and bool(iou(box, others).max() > SAME_OBJECT)


def _batched(
    function: Callable[[Sequence[Request]], list[Answer]], requests: dict[Track, Request], failures: Failures
) -> dict[Track, Answer]:
    """One call for all the tracks; if that fails, one for each, to find whose fault it is."""
    try:
        return dict(zip(requests, function(list(requests.values())), strict=True)) if requests else {}
    except Exception:
        answers = {}
        for track, request in requests.items():
            with _Isolated(track, failures):
                (answers[track],) = function([request])
        return answers


class _Isolated:
    """Notes a track's failure and suppresses it. A generator would take several times as long."""

    def __init__(self, track: Track, failures: Failures) -> None:
        self._track, self._failures = track, failures

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            self._failures[self._track] = error
        return isinstance(error, Exception)

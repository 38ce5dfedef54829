"""The targets as their users know them. A request changes this at once; the tracker follows on its thread."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights


class Request(NamedTuple):
    box: Box  # for a click, a box of no size at the point
    camera: str | None  # None only for a box that has no pair yet
    pair: Pair | None  # that it was drawn on; None for the first one that it can start on
    replaces: bool  # every other target
    selects: bool = False  # it becomes the primary target once it has started

    @property
    def is_click(self) -> bool:
        return not self.box.width


class Roster:
    """Gives out ids, and holds the boxes that wait for the tracker. Any thread may call it."""

    def __init__(self) -> None:
        self.start_error = ""  # why the last box whose sender hears no verdict has not started a track
        self._lock = threading.RLock()
        self._last_id = self._selected = 0
        self._waiting: dict[int, Request] = {}
        self._starting: set[int] = set()  # with the tracker now, and not ended since
        self._results: dict[int, Result] = {}
        self._searching = False
        self._refusals: deque[tuple[int, str]] = deque(maxlen=64)

    @property
    def followed(self) -> dict[int, Result]:
        """The last results of the tracks that have started and have not been ended."""
        with self._lock:
            return dict(self._results)

    def is_vacant(self, replace_lost: bool) -> bool:
        """Whether a detection may start a track: no box waits, and any target has been given up."""
        with self._lock:
            lost = all(result.state == State.LOST for result in self._results.values())
            searched_for = bool(self._results) and self._searching
            return not self._waiting and lost and (replace_lost or not searched_for)

    def ask(self, request: Request, check: Callable[[dict[int, Result]], None] | None = None) -> int:
        """Queue the box and return its id. `check` sees the other targets first, and may raise."""
        with self._lock:
            if check:
                check(self._targets())
            if request.replaces:
                self._waiting.clear()
            self._last_id += 1
            self._waiting[self._last_id] = request
            return self._last_id

    def ask_if_vacant(self, request: Request, replace_lost: bool) -> int | None:
        with self._lock:
            return self.ask(request) if self.is_vacant(replace_lost) else None

    def admit(self) -> int:
        """An id for a track that the tracker has started by itself, between `take_due` and `settle`."""
        with self._lock:
            self._last_id += 1
            self._starting.add(self._last_id)
            return self._last_id

    def remove(self, target_id: int) -> None:
        with self._lock:
            self._check_known(target_id)
            request = self._waiting.pop(target_id, None)
            # The targets that it was about to replace must not live on in its place.
            ended = range(0 if request and request.replaces else target_id, target_id + 1)
            self._results = {other: result for other, result in self._results.items() if other not in ended}
            self._starting = {other for other in self._starting if other not in ended}
            if request:
                self.start_error = ""

    def select(self, target_id: int) -> None:
        with self._lock:
            self._check_known(target_id)
            self._selected = target_id

    def reset(self) -> None:
        with self._lock:
            self._waiting, self._starting, self._results, self.start_error = {}, set(), {}, ""

    def verdict(self, target_id: int) -> str | None:
        """Why the tracker refused the box; empty if it did not, and None while the box waits."""
        with self._lock:
            return None if target_id in self._waiting else dict(self._refusals).get(target_id, "")

    def take_due(self, pair: Pair) -> dict[int, Request]:
        """The boxes to start by this pair. Once taken, a newer box no longer cancels them."""
        with self._lock:
            due = {}
            for target_id, request in self._waiting.items():
                if request.pair and request.pair.number > pair.number:
                    break
                due[target_id] = request
            self._starting = set(due)
            return due

    def settle(
        self, results: dict[int, Result], refusals: dict[int, str], searching: bool
    ) -> tuple[dict[int, Result], int]:
        """Take what the tracker made of a pair. Returns the results still wanted, and the primary's id."""
        with self._lock:
            self._searching = searching
            wanted = self._results.keys() | self._starting
            self._results = {target_id: results[target_id] for target_id in sorted(wanted & results.keys())}
            for target_id in sorted(self._starting & results.keys()):
                if request := self._waiting.pop(target_id, None):
                    self._selected = target_id if request.selects else self._selected
                    self.start_error = ""
            for target_id in sorted(self._waiting.keys() & refusals.keys()):
                request = self._waiting[target_id]
                if request.replaces or not request.pair:
                    subject = "click" if request.is_click else "box"
                    self.start_error = f"the {subject} could not start a track: {refusals[target_id]}"
                if request.pair:
                    del self._waiting[target_id]
                    self._refusals.append((target_id, refusals[target_id]))
            primary = self._selected if self._selected in self._results else min(self._results, default=0)
            return dict(self._results), primary

    def _targets(self) -> dict[int, Result]:
        """As they will be once every waiting box has started. Such a box has not been seen yet."""
        first = max((i for i, request in self._waiting.items() if request.replaces), default=0)
        coming = {i: Result(r.box, State.COASTING, 0.0, Weights(0.0, 0.0)) for i, r in self._waiting.items()}
        return {i: result for i, result in self._results.items() if i > first} | coming

    def _check_known(self, target_id: int) -> None:
        if target_id not in (targets := self._targets()):
            present = f"the ids are {', '.join(map(str, targets))}" if targets else "there is none"
            raise ValueError(f"no target has the id {target_id}; {present}")

"""The tracking thread's loop, which keeps subscriptions and services free and the output fresh."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.nodes.outputs import Outputs
from rgbt_tracker_ros.pipeline import Output, Pipeline

log = logging.getLogger(__name__)


class Worker:
    """`run` belongs to one thread; the other methods are quick and may be called from any."""

    def __init__(self, pipeline: Pipeline, outputs: Outputs, stale_time: float) -> None:
        self.pipeline = pipeline
        self.stale_time = stale_time
        self.latest: Output | None = None  # as last published
        self.failure = ""  # why the last pair could not be tracked
        self.timings: deque[tuple[int, int, int]] = deque(maxlen=600)  # arrival, start, publication
        self._outputs = outputs
        self._changed = threading.Condition()
        self._pairs: deque[Pair] = deque(maxlen=8)
        self._arrivals: deque[int] = deque(maxlen=16)
        self._current: Output | None = None  # differs from `latest` after an init or a reset
        self._cost = 0.0  # of one pair lately, in nanoseconds
        self._heard = 0  # when a pair last came, or its absence was last published
        self._wakes_at = 0.0
        self._refresh = self._stop = False

    def receive(self, camera: str, message: Any, delay: int) -> None:
        with self._changed:
            self._queue(self.pipeline.receive(camera, message, time.monotonic_ns(), delay=delay))
            if self._pairs or (self.pipeline.intake.deadline or self._wakes_at) < self._wakes_at:
                self._changed.notify()

    def refresh(self) -> None:
        """Act on an init, a reset or a new setting now, rather than with the next frame."""
        with self._changed:
            self._refresh = True
            self._changed.notify()

    def stop(self) -> None:
        """Make `run` return, once it has acted on any `refresh`. It may be run again."""
        with self._changed:
            self._stop = True
            self._changed.notify()

    def run(self) -> None:
        while job := self._next_job():
            try:
                job()
            except Exception as error:  # nothing may end this thread
                self._fail(error)

    def _queue(self, pairs: list[Pair]) -> None:
        if pairs:
            self._heard = time.monotonic_ns()
            self._pairs.extend(pairs)
            self._arrivals.extend(pair.lead.arrival for pair in pairs)

    def _next_job(self) -> Callable[[], None] | None:
        with self._changed:
            while self._refresh or not self._stop:
                refresh, self._refresh = self._refresh, False  # any pair serves for it
                now = time.monotonic_ns()
                self._queue(self.pipeline.poll(now))
                period = 0.0
                if len(self._arrivals) > 1:
                    period = (self._arrivals[-1] - self._arrivals[0]) / (len(self._arrivals) - 1)
                if self._pairs:
                    # The newest pair wins, unless the tracker has time to spare for a short burst.
                    spare = 2 * period if self._cost < 0.75 * period else 0
                    while len(self._pairs) > 1 and (len(self._pairs) - 1) * self._cost >= spare:
                        self._pairs.popleft()
                    return partial(self._track, self._pairs.popleft())
                if refresh and (newest := self.pipeline.intake.newest):
                    return partial(self._process, newest)
                if self._stop:
                    break
                stale_at = self._heard + max(self.stale_time * SECOND, 3 * self._usual_gap())
                if now >= stale_at:
                    self._heard = now
                    return self._report_silence
                self._wakes_at = min(stale_at, self.pipeline.intake.deadline or stale_at)
                self._changed.wait((self._wakes_at - now) / SECOND)
            self._stop = False
            return None

    def _usual_gap(self) -> int:
        """The median, so that one outage does not put off the news of the next."""
        gaps = sorted(later - earlier for earlier, later in pairwise(self._arrivals))
        return gaps[len(gaps) // 2] if len(gaps) > 2 else 0

    def _process(self, pair: Pair) -> None:
        try:
            self._current = self.pipeline.process(pair, propose=self._outputs.is_wanted("proposals"))
            self.failure = ""
        except Exception as error:
            self._fail(error)
            last, results = self._current or Output(pair), self.pipeline.roster.followed
            primary = last.id if last.id in results else min(results, default=0)
            self._current = replace(last, pair=pair, results=results, id=primary).as_lost(self.failure)

    def _track(self, pair: Pair) -> None:
        started = time.monotonic_ns()
        self._process(pair)
        assert self._current is not None
        self.latest = self._current
        age = (time.monotonic_ns() - pair.lead.arrival + pair.lead.delay) / SECOND
        if age > self.stale_time:
            self.latest = self.latest.as_lost(f"the image is {age:.2f} s old, which is more than stale_time")
        published = self._outputs.publish(self.latest)
        self._cost += (time.monotonic_ns() - started - self._cost) / 4
        self.timings.append((max(shot.arrival for shot in pair.shots if shot), started, published))

    def _report_silence(self) -> None:
        """With no frame to carry the news, repeat the last header until consumers know to let go."""
        self.pipeline.intake.expire(time.monotonic_ns())
        if self._current and (self._current.result or (self.latest and self.latest.result)):
            self.latest = self._current.as_lost("both cameras have stopped")
            self._outputs.publish(self.latest)

    def _fail(self, error: Exception) -> None:
        failure = f"tracking failed: {type(error).__name__}: {error}"
        if not self.failure and not isinstance(error, MemoryError):
            log.error("an unexpected error; please report it", exc_info=error)
        self.failure = failure

"""~/init_point. A topic has no answer, so a refusal is a fault for a few seconds."""

from __future__ import annotations

import itertools
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.core.faults import Advice, Fault, Problem
from rgbt_tracker_ros.nodes.worker import Worker

REFUSAL_TIME = 5.0  # seconds for which the diagnostics show one
CLICK = "click"  # how the name of that fault begins


class _Click(NamedTuple):
    number: int
    time: float
    target_id: int  # 0 if it never reached the tracker
    refusal: str  # why not


class Clicks:
    """`receive` runs on the subscription's thread, and `faults` on the main one."""

    def __init__(self, worker: Worker, await_frame: Callable[[str, int], None]) -> None:
        self._worker, self._await_frame = worker, await_frame
        self._numbers = itertools.count(1)
        self._recent: deque[_Click] = deque(maxlen=4)

    def receive(self, message: Any, usual_camera: str) -> None:
        pipeline, stamp = self._worker.pipeline, stamp_of(message.header.stamp)
        camera = self._camera(message.header.frame_id) or usual_camera
        self._await_frame(camera, stamp)
        try:
            target_id, refusal = pipeline.click((message.point.x, message.point.y), camera, stamp), ""
            self._worker.refresh()
        except ValueError as error:
            target_id, refusal = 0, str(error)
        self._recent.append(_Click(next(self._numbers), time.monotonic(), target_id, refusal))

    def faults(self) -> Advice:
        advice, roster = {}, self._worker.pipeline.roster
        for click in self._recent.copy():
            refusal = click.refusal or roster.verdict(click.target_id)
            if refusal and time.monotonic() - click.time < REFUSAL_TIME:
                fault = Fault(Problem.NOT_STARTED, f"{CLICK} {click.number}")
                advice[fault] = f"the click could not start a track: {refusal}"
        return advice

    def _camera(self, frame_id: str) -> str:
        """The camera that alone has this frame, or this name: some drivers give both the same frame."""
        frame_ids = self._worker.pipeline.intake.frame_ids
        if frame_id and frame_ids.count(frame_id) == 1:
            return CAMERAS[frame_ids.index(frame_id)]
        return frame_id if frame_id in CAMERAS else ""

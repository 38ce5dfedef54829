"""/diagnostics, and one line in the log for each fault."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.status import CameraStatus, Health, Status
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.faults import Advice, Fault, Problem
from rgbt_tracker_ros.nodes.worker import Worker

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
PATIENCE = 2 * SECOND  # for discovery, before a silent camera is worth a warning
RELAPSE = 10 * SECOND  # a fault that comes back sooner is not logged again
USABLE = Health.OK, Health.LOSSY, Health.LATE


class Diagnostics:
    """Publishes once a second, and at once when the summary changes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._name = node.get_fully_qualified_name()
        self._logged: dict[Fault, int] = {}  # with when each was last present
        self._summary: object = None
        self._published = 0
        self._active_since: int | None = None

    def report_inactive(self, failure: str) -> None:
        self._active_since = None
        if self._due(failure):
            reason = "the node is not active, so nothing is published; configure and activate it"
            self._publish([self._entry("tracker", ERROR if failure else WARN, failure or reason, {})])

    def report(self, worker: Worker, status: Status, topics: list[str]) -> None:
        now = time.monotonic_ns()
        self._active_since = self._active_since or now
        advice: Advice = {Fault(Problem.UPDATE_FAILED): worker.failure} if worker.failure else {}
        advice |= status.advice
        early = now - self._active_since < PATIENCE
        news = [fault for fault in advice if not (early and fault.problem == Problem.SILENT)]
        self._logged = {fault: last for fault, last in self._logged.items() if now - last <= RELAPSE}
        for fault in news:
            if fault not in self._logged:
                self._node.get_logger().warning(advice[fault])
            self._logged[fault] = now

        result = worker.latest.result if worker.latest else None
        state = result.state.name if result else "IDLE"
        cameras = status.visible, status.thermal
        if not self._due((state, news, [camera.health for camera in cameras])):
            return
        blind = all(camera.health not in USABLE for camera in cameras)
        level = (
            ERROR if worker.failure or (blind and not early) else WARN if advice or state == "LOST" else OK
        )
        headline = f"{state}: {result.reason}" if result and result.reason else state
        primary, targets = (worker.latest.id, len(worker.latest.results)) if worker.latest else (0, 0)
        values = {"state": state, "id": primary, "targets": targets} | _figures(worker, status, now)
        values |= {str(fault): remedy for fault, remedy in advice.items()}
        entries = [self._entry("tracker", level, ". ".join([headline, *advice.values()]), values)]
        entries += map(self._camera_entry, CAMERAS, topics, cameras)
        self._publish(entries)

    def _due(self, summary: object) -> bool:
        now = time.monotonic_ns()
        if summary == self._summary and now - self._published < 0.95 * SECOND:
            return False
        self._summary, self._published = summary, now
        return True

    def _camera_entry(self, name: str, topic: str, camera: CameraStatus) -> DiagnosticStatus:
        values = {
            "topic": topic,
            "rate (Hz)": camera.rate,
            "age (s)": camera.age,
            "received": camera.received,
            "lost (%)": round(100 * camera.missing),
            "broken": camera.broken,
            "out of order": camera.overtaken,
        }
        return self._entry(
            f"{name} camera", OK if camera.health == Health.OK else WARN, camera.health.value, values
        )

    def _entry(self, name: str, level: bytes, message: str, values: dict[str, Any]) -> DiagnosticStatus:
        pairs = [
            KeyValue(key=key, value=f"{value:.3f}" if isinstance(value, float) else str(value))
            for key, value in values.items()
            if value is not None
        ]
        return DiagnosticStatus(
            level=level, name=f"{self._name}: {name}", message=message, hardware_id=self._name, values=pairs
        )

    def _publish(self, entries: list[DiagnosticStatus]) -> None:
        array = DiagnosticArray(status=entries)
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)


def _figures(worker: Worker, status: Status, now: int) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "pairs": status.pairs,
        "dropped pairs": status.dropped,
        "pairing skew (s)": status.skew,
        "clock offset (s)": status.offset,
        "registration": status.registration,
    }
    if timings := worker.timings.copy():
        arrival, started, published = np.array(timings).T
        median, slowest = np.percentile(published - arrival, (50, 99)) / 1e6
        figures |= {
            "output rate (Hz)": np.count_nonzero(now - published < 2 * SECOND) / 2,
            "output age (s)": (now - published[-1]) / SECOND,
            "latency median (ms)": median,
            "latency 99% (ms)": slowest,
            "update median (ms)": np.median(published - started) / 1e6,
        }
    return figures

"""The ground station's side of ROS: the newest images and targets, and the operator's requests."""

from __future__ import annotations

import math
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.messages import read_result
from rgbt_tracker_ros.msg import Target, TargetArray
from rgbt_tracker_ros.node_settings import GroundStationSettings
from rgbt_tracker_ros.nodes.clicks import CLICK
from rgbt_tracker_ros.nodes.inputs import ImageInput
from rgbt_tracker_ros.nodes.outputs import messages
from rgbt_tracker_ros.nodes.parameters import declare_fixed
from rgbt_tracker_ros.srv import InitTarget, TargetId

STALE = 1.5  # seconds after which an image or a target is no longer shown as current
WAITING = "Waiting for the tracker's answer."


def is_fresh(moment: float) -> bool:
    return time.monotonic() - moment < STALE


class Feed:
    """One camera's newest image."""

    def __init__(self, node: Node, camera: str) -> None:
        self.camera, self.time = camera, -math.inf
        self.image: Any = None
        topic = node.resolve_topic_name(f"{camera}/image_raw")
        self.input = ImageInput(node, topic, self._on_image, prefer="compressed")

    @property
    def silence(self) -> str:
        """Why there is no current image, if there is none."""
        return "" if is_fresh(self.time) else self.input.fault or f"No images on {self.input.topic}."

    def _on_image(self, message: Any, delay: int) -> None:
        self.image, self.time = message, time.monotonic()


class Link(Node):
    def __init__(self) -> None:
        super().__init__("ground_station")
        self._settings = declare_fixed(self, GroundStationSettings)
        self.feeds = [Feed(self, camera) for camera in CAMERAS if self._settings.camera in ("both", camera)]
        self.results: dict[int, Result] = {}
        self.primary = 0
        self.target_time = self._targets_time = -math.inf
        self.notice = ""  # the answer to the last request
        self.tracker_name = self.resolve_topic_name("rgbt_tracker")
        self._newest_id_at_click: int | None = None  # while a click awaits its outcome
        self._refused_clicks: set[str] = set()
        self.create_timer(0.5, self._follow_publishers)
        for kind, topic, callback in (
            (Target, "rgbt_tracker/target", self._on_target),
            (TargetArray, "rgbt_tracker/targets", self._on_targets),
            (DiagnosticArray, "/diagnostics", self._on_diagnostics),
        ):
            self.create_subscription(kind, topic, callback, qos_profile_sensor_data)
        self._point = self.create_publisher(PointStamped, "rgbt_tracker/init_point", 10)
        self._init = self.create_client(InitTarget, "rgbt_tracker/init_target")
        self._add = self.create_client(InitTarget, "rgbt_tracker/add_target")
        self._remove = self.create_client(TargetId, "rgbt_tracker/remove_target")
        self._select = self.create_client(TargetId, "rgbt_tracker/select_target")
        self._reset = self.create_client(Trigger, "rgbt_tracker/reset")

    def close(self) -> None:
        for feed in self.feeds:
            feed.input.close()

    def start(self, box: Box, camera: str, stamp: Any, add: bool) -> None:
        request = InitTarget.Request(box=messages.box(box), camera=camera, stamp=stamp)
        self._call(self._add if add else self._init, request)

    def click(self, x: float, y: float, camera: str, stamp: Any) -> None:
        if not self._point.get_subscription_count():
            self.notice = f"No tracker listens to {self._point.topic_name}; check the namespace."
            return
        self._point.publish(PointStamped(header=Header(stamp=stamp, frame_id=camera), point=Point(x=x, y=y)))
        self.notice, self._newest_id_at_click = WAITING, max(self.results, default=0)

    def select(self, target_id: int) -> None:
        self._call(self._select, TargetId.Request(id=target_id))

    def remove(self, target_id: int) -> None:
        self._call(self._remove, TargetId.Request(id=target_id))

    def reset(self) -> None:
        self._call(self._reset, Trigger.Request())

    def _call(self, client: Any, request: Any) -> None:
        if not client.service_is_ready():
            name = self.resolve_service_name(client.srv_name)
            self.notice = f"No tracker offers {name}; check the namespace."
            return
        self._tell(WAITING)
        client.call_async(request).add_done_callback(lambda done: self._tell(done.result().message))

    def _tell(self, notice: str) -> None:
        self.notice, self._newest_id_at_click = notice, None

    def _follow_publishers(self) -> None:
        for feed in self.feeds:
            feed.input.follow(self._settings.reliability, self._settings.transport)

    def _on_target(self, message: Any) -> None:
        self.primary, self.target_time = message.id, time.monotonic()
        # A radio bridge may carry this topic alone, so it must be enough to show the primary.
        others = self.results if is_fresh(self._targets_time) else {}
        self.results = others | {message.id: result} if (result := read_result(message)) else {}
        if self._newest_id_at_click is not None and message.id > self._newest_id_at_click:
            self._tell(f"following target {message.id}")

    def _on_targets(self, message: Any) -> None:
        self.results = {target.id: result for target in message.targets if (result := read_result(target))}
        self._targets_time = time.monotonic()

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            if status.name == f"{self.tracker_name}: tracker":
                refusals = {pair.key: pair.value for pair in status.values if pair.key.startswith(CLICK)}
                for name, reason in refusals.items():
                    if name not in self._refused_clicks:
                        self._tell(reason)
                self._refused_clicks = set(refusals)

"""Everything that the node publishes about the targets. A topic without subscribers costs nothing."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import math
import time
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos_overriding_options import QoSOverridingOptions

from rgbt_tracker_ros.cameras.images import CAMERAS, VISIBLE
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.faults import Advice, Fault, Problem
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.messages import Messages
from rgbt_tracker_ros.node_settings import NodeSettings
from rgbt_tracker_ros.pipeline import Output

HAS_VISION_MSGS = importlib.util.find_spec("vision_msgs") is not None
TOPICS = {
    "target": "rgbt_tracker_ros/msg/Target",
    "targets": "rgbt_tracker_ros/msg/TargetArray",
    "fusion_weights": "rgbt_tracker_ros/msg/FusionWeights",
    "bearing": "geometry_msgs/msg/Vector3Stamped",
    "bearing_rate": "geometry_msgs/msg/Vector3Stamped",
    "pose": "geometry_msgs/msg/PoseStamped",
    "mask": "sensor_msgs/msg/Image",
    "debug_image": "sensor_msgs/msg/Image",
    "debug_image/compressed": "sensor_msgs/msg/CompressedImage",
}
if HAS_VISION_MSGS:
    TOPICS |= dict.fromkeys(("detections", "proposals"), "vision_msgs/msg/Detection2DArray")
GEOMETRY = "bearing", "bearing_rate", "pose"
DELIVERY_TIME = 500_000_000  # nanoseconds
STEP = 0.001  # seconds; the rate of the bearing is its change in so short a time


@functools.cache
def message_class(name: str) -> Any:
    module, _, kind = name.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module), kind)


messages = Messages(message_class)


class Outputs:
    def __init__(self, node: Node, settings: NodeSettings) -> None:
        self.settings = settings
        self.advice: Advice = {}
        self._node = node
        self._frame_ids = ["", ""]
        self._next_drawing = 0
        self._publishers = {
            name: node.create_publisher(
                message_class(kind),
                f"~/{name}",
                1 if kind.endswith("Image") else 10,
                # Each default handler would be one more thing to wait on for every image.
                event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            )
            for name, kind in TOPICS.items()
        }

    def close(self) -> None:
        # DDS drops what a destroyed publisher has not yet delivered, and the last target says IDLE.
        self._publishers["target"].wait_for_all_acked(Duration(nanoseconds=DELIVERY_TIME))
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def publish(self, output: Output) -> int:
        """Returns when the target went out, on the arrival clock."""
        lead, result = output.pair.lead, output.result
        header = messages.header(lead.stamp, lead.message.header.frame_id)
        self._publishers["target"].publish(messages.target(header, output.id, result))
        published = time.monotonic_ns()
        if self.is_wanted("targets"):
            self._publishers["targets"].publish(messages.targets(header, output.results))
        if self.is_wanted("fusion_weights"):
            weights = result.weights if result else Weights(0.0, 0.0)
            self._publishers["fusion_weights"].publish(messages.fusion_weights(header, weights))

        # The box stays in the reference camera's frame while the other camera supplies the stamps.
        for camera, shot in enumerate(output.pair.shots):
            if shot:
                self._frame_ids[camera] = shot.message.header.frame_id
        framed = messages.header(lead.stamp, self._frame_ids[output.reference])
        if self.is_wanted("detections"):
            self._publishers["detections"].publish(messages.detections(framed, output.results))
        advice: Advice = {}
        if result and result.state != State.LOST:
            advice |= self._publish_geometry(framed, result, output)
        if output.proposals is not None:
            self._publishers["proposals"].publish(messages.proposals(framed, output.proposals))
        if self.is_wanted("mask"):
            advice |= self._publish_mask(framed, output)
        self.advice = advice
        if published >= self._next_drawing:
            self._publish_picture(header, output, published)
        return published

    def is_wanted(self, name: str) -> bool:
        return name in self._publishers and self._publishers[name].get_subscription_count() > 0

    def _publish_geometry(self, header: Any, result: Result, output: Output) -> Advice:
        bearing, rate, pose = map(self.is_wanted, GEOMETRY)
        advice = {}
        if pose and not self.settings.target_height:
            pose = False
            advice[Fault(Problem.NO_TARGET_HEIGHT)] = (
                "~/pose has a subscriber but needs target_height, in metres"
            )
        if not (bearing or rate or pose):
            return advice
        if (intrinsics := self._intrinsics(output)) is None:
            advice[Fault(Problem.NO_INTRINSICS)] = (
                f"~/bearing and ~/pose need a calibrated {CAMERAS[output.reference]}/camera_info"
                f"{', or horizontal_fov' if output.reference == VISIBLE else ''}"
            )
            return advice
        box, step = result.box, np.multiply(result.own_velocity, STEP)
        points = box.centre + np.array([(0, 0), step, (0, -box.height / 2), (0, box.height / 2)])
        ray, next_ray, top, bottom = rays = np.c_[intrinsics.undistort(points, output.size), np.ones(4)]
        if not np.isfinite(rays[:2]).all():
            return advice
        if bearing:
            self._publishers["bearing"].publish(messages.vector(header, ray / np.linalg.norm(ray)))
        if rate:
            turn = np.cross(ray, next_ray) / (ray @ next_ray)
            self._publishers["bearing_rate"].publish(messages.vector(header, turn / STEP))
        if pose and bottom[1] > top[1]:
            position = ray * self.settings.target_height / (bottom[1] - top[1])
            self._publishers["pose"].publish(messages.pose(header, position, _facing_away(ray[0])))
        return advice

    def _publish_mask(self, header: Any, output: Output) -> Advice:
        if output.results and not any(result.silhouette for result in output.results.values()):
            remedy = "~/mask has a subscriber but needs dfnet with its segmenter; see docs/segmenter.md"
            return {Fault(Problem.NO_SEGMENTER): remedy}
        if all(output.size):
            self._publishers["mask"].publish(messages.mask(header, output.results, output.size))
        return {}

    def _intrinsics(self, output: Output) -> Intrinsics | None:
        intrinsics = output.pair.intrinsics[output.reference]
        if intrinsics is None and self.settings.horizontal_fov and output.reference == VISIBLE:
            focal = 0.5 / math.tan(math.radians(self.settings.horizontal_fov) / 2)
            return Intrinsics((focal, focal * output.size[0] / output.size[1]), (0.5, 0.5))
        return intrinsics

    def _publish_picture(self, header: Any, output: Output, now: int) -> None:
        forms = {"debug_image": messages.image, "debug_image/compressed": messages.compressed_image}
        wanted = list(filter(self.is_wanted, forms))
        if wanted:
            self._next_drawing = now + round(0.9 * SECOND / self.settings.debug_rate)  # allows for jitter
            caption = f"id {output.id}" if output.id else ""
            picture = draw(*output.images, output.results, output.id or None, caption=caption)
            for name in wanted:
                self._publishers[name].publish(forms[name](header, picture))


def _facing_away(x: float) -> tuple[float, float, float, float]:
    """The quaternion, in an optical frame, of a level pose that heads along the ray (x, 0, 1)."""
    half_yaw = -math.atan(x) / 2
    plus, minus = (math.cos(half_yaw) + math.sin(half_yaw)) / 2, (math.cos(half_yaw) - math.sin(half_yaw)) / 2
    return minus, -plus, plus, minus

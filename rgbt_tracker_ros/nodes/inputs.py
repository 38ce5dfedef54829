"""Subscriptions that adapt to whoever publishes: raw or compressed, reliable or not, latched or not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.nodes.parameters import given_parameters
from rgbt_tracker_ros.nodes.reader import Reader

DEPTH = 10  # messages; enough for the burst that follows a resent image
COMPRESSED = ("compressed", "compressedDepth")


def camera_topics(node: Node) -> tuple[list[str], list[str]]:
    """The image and CameraInfo topics. As in image_transport, the second follows a remapped first."""
    images = [node.resolve_topic_name(f"{camera}/image_raw") for camera in CAMERAS]
    bases = [topic.rpartition("/")[0] if topic.endswith(COMPRESSED) else topic for topic in images]
    beside = [f"{base.rpartition('/')[0]}/camera_info" for base in bases]
    infos = []
    for camera, sibling in zip(CAMERAS, beside, strict=True):
        name = f"{camera}/camera_info"
        topic = node.resolve_topic_name(name)
        remapped = topic != node.resolve_topic_name(name, only_expand=True)
        infos.append(topic if remapped or beside[0] == beside[1] else sibling)
    return images, infos


class _Form(NamedTuple):
    source: tuple[str, Any]  # topic and message class
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy


class Input:
    """One subscription, renewed by `follow` whenever its publishers call for another kind.

    The callback runs on the subscription's own thread.
    """

    def __init__(
        self, node: Node, topic: str, message_class: Any, callback: Callable[[Any], None], prefer: str = "raw"
    ) -> None:
        self.topic = topic
        self.fault = ""  # why a publisher cannot be heard
        self._node, self._class, self._callback, self._prefer = node, message_class, callback, prefer
        self._reader: Reader | None = None
        self._wishes = ("", "")
        # Reliable comes first: a best-effort reader loses a whole image with any one fragment.
        self._form = _Form((topic, message_class), ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)

    def follow(self, reliability: str = "auto", transport: str = "auto") -> None:
        sources = self._sources(transport)
        unchanged, self._wishes = self._wishes == (reliability, transport), (reliability, transport)
        self.fault = ""
        if self._reader and self._reader.has_heard() and unchanged and self._form.source == sources[0]:
            return  # asking the graph would only hold up the tracker

        fallback = self._form.source if self._form.source in sources else sources[0]
        offered = ((source, offers) for source in sources if (offers := self._offers(*source)))
        source, offers = next(offered, (fallback, []))
        lossy = any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in offers)
        form = self._form._replace(source=source)
        if reliability != "auto":
            form = form._replace(reliability=ReliabilityPolicy[reliability.upper()])
        elif offers:
            form = form._replace(reliability=ReliabilityPolicy["BEST_EFFORT" if lossy else "RELIABLE"])
        if offers and self._class is CameraInfo:  # which some drivers publish once only
            latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
            form = form._replace(durability=DurabilityPolicy["TRANSIENT_LOCAL" if latched else "VOLATILE"])
        if self._reader is None or form != self._form:
            self.close()
            self._form = form
            self._reader = self._subscribe()

        topic, message_class = source
        if lossy and self._reader.subscription.qos_profile.reliability == ReliabilityPolicy.RELIABLE:
            self.fault = (
                f"{topic} is silent because its QoS reliability is best_effort and this node is set to "
                "reliable; set reliability to auto"
            )
        elif not offers and (others := self._node.get_publishers_info_by_topic(topic)):
            self.fault = (
                f"{topic} carries {others[0].topic_type}, not {message_class.__name__}; remap the input"
            )

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def _sources(self, transport: str) -> list[tuple[str, Any]]:
        """The topics and types that would do, best first."""
        if self._class is not Image:
            return [(self.topic, self._class)]
        if self.topic.endswith(COMPRESSED):
            return [(self.topic, CompressedImage)]
        sources = {"raw": (self.topic, Image)} | {
            t: (f"{self.topic}/{t}", CompressedImage) for t in COMPRESSED
        }
        if transport != "auto":
            return [sources[transport]]
        return list(dict.fromkeys([sources[self._prefer], *sources.values(), (self.topic, CompressedImage)]))

    def _offers(self, topic: str, message_class: Any) -> list[QoSProfile]:
        if not self._node.count_publishers(topic):  # far quicker than listing them
            return []
        publishers = self._node.get_publishers_info_by_topic(topic)
        return [p.qos_profile for p in publishers if p.topic_type.endswith(f"/{message_class.__name__}")]

    def _subscribe(self) -> Reader:
        (topic, message_class), reliability, durability = self._form
        given = given_parameters(self._node)
        overridden = [
            k for k in QoSPolicyKind if f"qos_overrides.{topic}.subscription.{k.name.lower()}" in given
        ]
        return Reader(
            self._node,
            message_class,
            topic,
            self._callback,
            QoSProfile(depth=DEPTH, reliability=reliability, durability=durability),
            # rclpy would warn of the mismatch that `follow` is about to mend.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=QoSOverridingOptions(policy_kinds=overridden),
        )

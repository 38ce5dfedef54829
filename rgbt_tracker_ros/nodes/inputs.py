"""Subscriptions that adapt to whoever publishes: on any transport, reliable or not, latched or not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import SubscriptionEventCallbacks

from rgbt_tracker_ros.cameras import topics
from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.cameras.video_packets import PacketDecoder
from rgbt_tracker_ros.nodes.dds import on_this_host
from rgbt_tracker_ros.nodes.delay import DelayMeter
from rgbt_tracker_ros.nodes.outputs import message_class
from rgbt_tracker_ros.nodes.parameters import given_parameters
from rgbt_tracker_ros.nodes.reader import Reader, Receiver

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
DEPTH = 10  # messages; enough for the burst that follows a resent image
VIDEO_DEPTH = 100  # one lost packet spoils every picture until the next key frame


def camera_topics(node: Node) -> tuple[list[str], list[str]]:
    """The image and CameraInfo topics. As in image_transport, the second follows a remapped first."""
    images = [node.resolve_topic_name(f"{camera}/image_raw") for camera in CAMERAS]
    beside = [topics.camera_info_topic(topic) for topic in images]
    infos = []
    for camera, sibling in zip(CAMERAS, beside, strict=True):
        name = f"{camera}/camera_info"
        topic = node.resolve_topic_name(name)
        remapped = topic != node.resolve_topic_name(name, only_expand=True)
        infos.append(topic if remapped or beside[0] == beside[1] else sibling)
    return images, infos


class _Form(NamedTuple):
    topic: str
    kind: str  # the message type's name
    # Reliable comes first: a best-effort reader loses a whole image with any one fragment.
    reliability: ReliabilityPolicy = ReliabilityPolicy.RELIABLE
    durability: DurabilityPolicy = DurabilityPolicy.VOLATILE


class Input:
    """One subscription, renewed by `follow` whenever its publishers call for another kind.

    The callback runs on the subscription's own thread.
    """

    def __init__(self, node: Node, topic: str, kind: str, callback: Callable[..., None]) -> None:
        self.topic = topic
        self.published = False  # whether it has a publisher that can be read
        self.fault = ""  # why a publisher cannot be heard
        self._node, self._kinds, self._callback = node, [kind], callback
        self._reader: Reader | None = None
        self._wishes = ("", "")
        self._same_host = False
        self._form = _Form(topic, kind)

    def follow(self, reliability: str = "auto", transport: str = "auto") -> None:
        best = next(self._choices(transport))
        unchanged, self._wishes = self._wishes == (reliability, transport), (reliability, transport)
        settled = unchanged and self.published and not self.fault and self._form.topic == best[0]
        if self._reader and self._reader.has_heard() and settled:
            return  # asking the graph would only hold up the tracker

        source, offers, fault = self._find_publishers(transport)
        form = self._form
        if source or not unchanged:
            form = _Form(*(source or best), form.reliability, form.durability)
        lossy = any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in offers)
        if reliability != "auto":
            form = form._replace(reliability=ReliabilityPolicy[reliability.upper()])
        elif offers:
            form = form._replace(reliability=ReliabilityPolicy["BEST_EFFORT" if lossy else "RELIABLE"])
        if offers and form.kind == CAMERA_INFO:  # which some drivers publish once only
            latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
            form = form._replace(durability=DurabilityPolicy["TRANSIENT_LOCAL" if latched else "VOLATILE"])
        if self._reader is None or form != self._form:
            self.close()
            self._form = form
            self._reader = None if self._why_unreadable(form.topic, form.kind) else self._subscribe()

        qos = self._reader and self._reader.subscription.qos_profile
        if lossy and qos and qos.reliability == ReliabilityPolicy.RELIABLE:
            fault = (
                f"{form.topic} is silent because its QoS reliability is best_effort and this node is set to "
                "reliable; set reliability to auto"
            )
        self.published, self.fault = bool(offers), fault
        self._same_host = self.published and on_this_host(self._node, form.topic)

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def _choices(self, transport: str) -> Iterator[tuple[str, str]]:
        """The topics that would do, best first, each with its usual type."""
        yield self.topic, self._kinds[0]

    def _receiver(self) -> Receiver:
        """The callback for a new subscription."""
        return lambda message, sent: self._callback(message)

    def _find_publishers(self, transport: str) -> tuple[tuple[str, str] | None, list[QoSProfile], str]:
        """The best topic and type on offer, with its publishers' QoS; or else why none can be read."""
        fault = ""
        for topic, _ in self._choices(transport):
            if not self._node.count_publishers(topic):  # far quicker than listing them
                continue
            publishers = self._node.get_publishers_info_by_topic(topic)
            for kind in sorted({publisher.topic_type for publisher in publishers}):
                if not (reason := self._why_unreadable(topic, kind)):
                    return (topic, kind), [p.qos_profile for p in publishers if p.topic_type == kind], ""
                fault = fault or reason
        return None, [], fault

    def _why_unreadable(self, topic: str, kind: str) -> str:
        if kind not in self._kinds:
            return f"{topic} carries {kind}, not {self._kinds[0].rpartition('/')[2]}; remap the input"
        try:
            message_class(kind)
        except ImportError:
            package = kind.partition("/")[0].replace("_", "-")
            return f"{topic} carries {kind}, which is not installed; install ros-$ROS_DISTRO-{package}"
        return ""

    def _subscribe(self) -> Reader:
        topic, kind, reliability, durability = self._form
        prefix, given = f"qos_overrides.{topic}.subscription", given_parameters(self._node)
        overridden = [k for k in QoSPolicyKind if f"{prefix}.{k.name.lower()}" in given]
        depth = VIDEO_DEPTH if kind in (topics.FFMPEG_PACKET, topics.COMPRESSED_VIDEO) else DEPTH
        return Reader(
            self._node,
            message_class(kind),
            topic,
            self._receiver(),
            QoSProfile(depth=depth, reliability=reliability, durability=durability),
            # rclpy would warn of the mismatch that `follow` is about to mend.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=QoSOverridingOptions(policy_kinds=overridden),
        )


class ImageInput(Input):
    """A camera, on whichever transport is published. The callback gets each image and its delay."""

    def __init__(
        self, node: Node, topic: str, callback: Callable[[Any, int], None], prefer: str = "raw"
    ) -> None:
        super().__init__(node, topic, topics.IMAGE, callback)
        self._kinds, self._prefer = list(topics.TRANSPORTS.values()), prefer

    @property
    def may_lose_all(self) -> bool:
        """Whether DDS could be dropping every image of a camera that sends."""
        raw = self._form.kind == topics.IMAGE
        return self.published and raw and self._form.reliability == ReliabilityPolicy.BEST_EFFORT

    @property
    def may_send_unheard(self) -> bool:
        """Only of a reliable publisher on this computer does silence prove that it has sent nothing."""
        certain = self._same_host and self._form.reliability == ReliabilityPolicy.RELIABLE
        return self.published and not certain

    def _choices(self, transport: str) -> Iterator[tuple[str, str]]:
        if (named := topics.transport_of(self.topic)) != "raw":
            yield self.topic, topics.TRANSPORTS.get(named, topics.COMPRESSED_IMAGE)
            return
        for name in dict.fromkeys([self._prefer, *topics.TRANSPORTS] if transport == "auto" else [transport]):
            yield topics.transport_topic(self.topic, name), topics.TRANSPORTS[name]
        if transport == "auto":
            yield from ((topic, topics.COMPRESSED_IMAGE) for topic in self._published_forms())

    def _find_publishers(self, transport: str) -> tuple[tuple[str, str] | None, list[QoSProfile], str]:
        source, offers, fault = super()._find_publishers(transport)
        chosen = transport != "auto" or topics.transport_of(self.topic) != "raw"
        if chosen and not (source or fault) and (others := self._published_forms()):
            fault = (
                f"nobody publishes {next(self._choices(transport))[0]}, though {others[0]} is there; "
                "set the camera's transport to auto, or remap to that topic"
            )
        return source, offers, fault

    def _published_forms(self) -> list[str]:
        base, names = topics.base_topic(self.topic), dict(self._node.get_topic_names_and_types())
        return [
            name for name in names if topics.base_topic(name) == base and self._node.count_publishers(name)
        ]

    def _receiver(self) -> Receiver:
        decoder, meter, clock = PacketDecoder(), DelayMeter(), self._node.get_clock()

        def receive(message: Any, sent: int) -> None:
            for image in decoder.decode(message):
                stamp, now = stamp_of(image.header.stamp), clock.now().nanoseconds
                self._callback(image, meter.measure(sent, stamp, now, self._same_host))

        return receive

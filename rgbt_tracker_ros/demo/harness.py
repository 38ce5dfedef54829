"""A tracker node in a process of its own, with cameras to feed it: for the demo, tests and benchmarks."""

from __future__ import annotations

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import rclpy
import yaml
from ament_index_python import get_package_share_directory
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import GetState
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.nodes.dds import PROFILE_VARIABLES
from rgbt_tracker_ros.nodes.outputs import TOPICS, message_class, messages
from rgbt_tracker_ros.srv import InitTarget

T = TypeVar("T")
START_TIME = 300  # seconds; a start may have to compile


class Heard(NamedTuple):
    message: Any
    time: float  # on the monotonic clock


class Harness:
    """Everything stays on this computer, in a DDS domain and a namespace of its own. Use it in `with`."""

    def __init__(self, large_images: bool = True) -> None:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":  # later distributions warn about this one
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
            os.environ.pop(name, None)
        profiles = (
            Path(get_package_share_directory("rgbt_tracker_ros")) / "config" / "fastdds_large_images.xml"
        )
        for name in PROFILE_VARIABLES:
            os.environ.pop(name, None)
        if large_images:
            os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profiles)))
        self.domain = 20 + secrets.randbelow(80)
        self.namespace = f"/rig_{secrets.token_hex(4)}"
        self.cameras: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}
        self._diagnostics: list[Heard] | None = None
        self._exits = ExitStack()
        self._folder = Path(self._exits.enter_context(tempfile.TemporaryDirectory()))
        (self._folder / "log").touch()
        self.process: subprocess.Popen[bytes] | None = None
        context = rclpy.Context()
        rclpy.init(
            args=[], context=context, domain_id=self.domain, signal_handler_options=SignalHandlerOptions.NO
        )
        self._exits.callback(context.try_shutdown)
        self.node = rclpy.create_node(
            "rig", context=context, namespace=self.namespace, start_parameter_services=False
        )
        self._exits.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._exits.callback(self._executor.shutdown)

    def __enter__(self) -> Harness:
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    def log(self) -> str:
        return (self._folder / "log").read_text(errors="replace")

    def usage(self) -> tuple[float, int]:
        """The node's CPU seconds so far, and its resident bytes. Linux only."""
        assert self.process is not None
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        ticks = int(fields[11]) + int(fields[12])
        return ticks / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf("SC_PAGE_SIZE")

    def spawn(self, command: Sequence[str]) -> subprocess.Popen[bytes]:
        """Run a command in this rig's domain, until the rig closes."""
        variables = os.environ | {"ROS_DOMAIN_ID": str(self.domain), "ROS_LOG_DIR": str(self._folder)}
        with (self._folder / "log").open("ab") as log:
            process = subprocess.Popen(
                command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._exits.callback(_end, process)
        return process

    def launch(self, program: Sequence[str] = (), arguments: Sequence[str] = (), **parameters: Any) -> None:
        """Start a node, without waiting for it."""
        words = ["--ros-args", "-r", f"__ns:={self.namespace}", *arguments]
        if parameters:
            file = self._folder / "parameters.yaml"
            file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
            words += ["--params-file", str(file)]
        self.process = self.spawn(
            [*(program or [sys.executable, "-m", "rgbt_tracker_ros.nodes.main"]), *words]
        )

    def connect(self, qos: QoSProfile | int = 10) -> None:
        """Wait until the node is ready, subscribed to two cameras of ours, and heard in `targets`."""
        self.cameras = {camera: self.publisher(Image, f"{camera}/image_raw", qos) for camera in CAMERAS}
        self.targets = self.listen("target")

    def publisher(self, kind: Any, topic: str, qos: QoSProfile | int = 10) -> Any:
        """A publisher, once it has a subscriber."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.wait(publisher.get_subscription_count, f"a subscriber on {topic}", START_TIME)
        return publisher

    def listen(self, topic: str, kind: Any = None) -> list[Heard]:
        """A list that gathers a topic's messages. Without a type, the topic is one of the node's own."""
        if kind is None:
            topic, kind = f"rgbt_tracker/{topic}", message_class(TOPICS[topic])
        heard: list[Heard] = []
        self.node.create_subscription(
            kind, topic, lambda message: heard.append(Heard(message, time.monotonic())), 200
        )
        self.wait(lambda: self.node.count_publishers(topic), f"a publisher on {topic}", START_TIME)
        self._settle()
        return heard

    def send(
        self,
        visible: np.ndarray | None,
        thermal: np.ndarray | None,
        stamp: int,
        thermal_stamp: int | None = None,
    ) -> None:
        stamps = stamp, stamp if thermal_stamp is None else thermal_stamp
        for camera, image, nanoseconds in zip(CAMERAS, (visible, thermal), stamps, strict=True):
            if image is not None:
                self.cameras[camera].publish(
                    messages.image(messages.header(nanoseconds, f"{camera}_optical"), image)
                )

    def target_at(self, stamp: int, timeout: float = 60) -> Any:
        """The Target for the frame with this stamp, once it has come."""

        def find() -> Any:
            return next((m for m, _ in self.targets[:-5:-1] if stamp_of(m.header.stamp) == stamp), None)

        return self.wait(find, "a target", timeout)

    def client(self, service: str, kind: Any) -> Any:
        """A client, ready for use, of one of the node's services or of one with an absolute name."""
        if service not in self._clients:
            name = service if service.startswith("/") else f"rgbt_tracker/{service}"
            self._clients[service] = self.node.create_client(kind, name)
            self.wait(self._clients[service].service_is_ready, f"the service {service}", START_TIME)
            self._settle()
        return self._clients[service]

    def call(self, service: str, kind: Any, **fields: Any) -> Any:
        client = self.client(service, kind)
        self.wait(client.service_is_ready, f"the service {service}")
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done, f"an answer from {service}", START_TIME)
        return future.result()

    def init_target(self, box: Iterable[float], stamp: int = 0, camera: str = "visible") -> Any:
        return self._send_box("init_target", box, stamp, camera)

    def add_target(self, box: Iterable[float], stamp: int = 0, camera: str = "visible") -> Any:
        return self._send_box("add_target", box, stamp, camera)

    def diagnosis(self, condition: Callable[[Any], object] = lambda _: True, part: str = "tracker") -> Any:
        """The next DiagnosticStatus of this part of the node that meets the condition."""
        if self._diagnostics is None:
            self._diagnostics = self.listen("/diagnostics", DiagnosticArray)
        heard, name = self._diagnostics, f"{self.namespace}/rgbt_tracker: {part}"
        heard.clear()

        def find() -> Any:
            statuses = (status for array, _ in heard for status in array.status)
            return next((status for status in statuses if status.name == name and condition(status)), None)

        return self.wait(find, "a diagnosis")

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._executor.spin_once(0)
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def wait(self, condition: Callable[[], T], what: str = "the condition", timeout: float = 30) -> T:
        end = time.monotonic() + timeout
        while not (value := condition()):
            if self.process and self.process.poll() is not None:
                raise ValueError(f"the node ended with status {self.process.returncode}:\n{self.log}")
            if time.monotonic() > end:
                raise ValueError(f"waited {timeout:g} s in vain for {what}; the node's log:\n{self.log}")
            self._executor.spin_once(0.05)
        return value

    def _send_box(self, service: str, box: Iterable[float], stamp: int, camera: str) -> Any:
        moment = messages.header(stamp).stamp
        return self.call(service, InitTarget, box=messages.box(box), camera=camera, stamp=moment)

    def _settle(self) -> None:
        """Wait until the node knows all our readers. DDS announces them in order, so the last one will do."""
        client = self.node.create_client(GetState, "rgbt_tracker/get_state")
        self.wait(client.service_is_ready, "the node", START_TIME)
        questions: list[Any] = []
        again = self.node.create_timer(0.5, lambda: questions.append(client.call_async(GetState.Request())))
        again.callback()  # an answer is lost while its reader is unknown
        self.wait(lambda: any(question.done() for question in questions), "the node's answer", START_TIME)
        self.node.destroy_timer(again)
        self.node.destroy_client(client)


def figures(status: Any) -> dict[str, str]:
    """The values of a DiagnosticStatus."""
    return {pair.key: pair.value for pair in status.values}


def _end(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGINT)  # which, unlike SIGTERM, `ros2 launch` passes on
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()

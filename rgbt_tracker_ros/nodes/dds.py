"""What a subscriber can do so that large images get through Fast DDS.

By default a camera on the same computer sends through 512 KiB of its own shared memory, and overwrites an
image's first fragments if the reader is a moment late. A reader that offers only UDP is sent to through its
own socket buffer instead, which can be as large as the kernel allows.
Even the usual 208 KiB lose fewer images.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"  # Kilted renamed it
USER_VARIABLES = (
    *PROFILE_VARIABLES,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
)
USER_FILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"  # in the working directory
SCRATCH = "/dev/shm"  # which Fast DDS uses anyway, and a read-only robot still has
SOCKET_LIMIT = Path("/proc/sys/net/core/rmem_max")
HOST_BYTES = 4  # with which Fast DDS starts every GUID made on one computer
WANTED_SOCKET = 32 << 20  # bytes
AMPLE_SOCKET = 4 << 20  # holds a 1080p image
LEAST_SOCKET = 64 << 10  # Fast DDS refuses one that cannot hold a datagram
ENLARGED_SEGMENT = 1 << 20  # more shared memory than Fast DDS takes by default
PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_socket</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>{size}</receiveBufferSize>
      {interfaces}
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_socket" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_socket</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- ROS adds shared memory again when it keeps to this computer, so that must not be announced. -->
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
"""
LOOPBACK = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"


@contextmanager
def large_socket() -> Iterator[None]:
    """Make the first node inside this. A user's own DDS configuration wins; other middlewares ignore it."""
    configured = any(map(os.environ.get, USER_VARIABLES)) or any(Path(name).exists() for name in USER_FILES)
    size = min(socket_limit(), WANTED_SOCKET)
    useful = AMPLE_SOCKET if _has_enlarged_segment() else LEAST_SOCKET
    if configured or size < useful or not os.access(SCRATCH, os.W_OK):
        yield
        return
    # Humble enforces this variable on its own transport alone. The newer discovery range covers them all.
    interfaces = LOOPBACK if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else ""
    with tempfile.NamedTemporaryFile("w", prefix="rgbt_tracker_", suffix=".xml", dir=SCRATCH) as file:
        print(PROFILE.format(size=size, interfaces=interfaces), file=file, flush=True)
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, file.name))
        yield


def on_this_host(node: Node, topic: str) -> bool:
    """Whether all publishers of a topic that this node reads share its clock. False where that is unknown."""
    own = (node.get_name(), node.get_namespace())
    readers = [
        r for r in node.get_subscriptions_info_by_topic(topic) if (r.node_name, r.node_namespace) == own
    ]
    writers = node.get_publishers_info_by_topic(topic)
    hosts = {bytes(endpoint.endpoint_gid[:HOST_BYTES]) for endpoint in (*readers, *writers)}
    return _is_fast_dds() and bool(readers and writers) and len(hosts) == 1


def delivery_remedy() -> str:
    """What a user can do about images that are lost or late."""
    remedies = []
    if socket_limit() < WANTED_SOCKET:
        remedies.append(f"run `sudo sysctl -w net.core.rmem_max={WANTED_SOCKET}` and restart this node")
    if _is_fast_dds():
        remedies.append(
            f"start both the camera and this node with {PROFILE_VARIABLES[0]} set to this package's "
            "config/fastdds_large_images.xml"
        )
    return ", or ".join([*remedies, "send compressed or smaller images"])


def socket_limit() -> int:
    return int(SOCKET_LIMIT.read_text()) if SOCKET_LIMIT.exists() else 0


def _has_enlarged_segment() -> bool:
    """Whether a process here, such as a camera, has been given shared memory that beats a small socket."""
    for segment in Path(SCRATCH).glob("fast*_*"):  # fastrtps_ or fastdds_, by the version
        with suppress(FileNotFoundError):  # its process has just ended
            if segment.stat().st_size > ENLARGED_SEGMENT:
                return True
    return False


def _is_fast_dds() -> bool:
    return "fastrtps" in get_rmw_implementation_identifier()

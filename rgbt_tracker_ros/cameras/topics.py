"""What a camera topic's name tells, by the conventions of image_transport and image_proc."""

from __future__ import annotations

import re

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
# The transports that we decode, with their message types. All but raw add their name to the base topic.
TRANSPORTS = {
    "raw": IMAGE,
    "compressed": COMPRESSED_IMAGE,
    "compressedDepth": COMPRESSED_IMAGE,
    "ffmpeg": FFMPEG_PACKET,
    "foxglove": COMPRESSED_VIDEO,
}
_OTHER_SUFFIXES = {"theora", "zstd", "h264", "h265", "hevc", "compressed_video"}
_SUFFIXES = (TRANSPORTS.keys() - {"raw"}) | _OTHER_SUFFIXES
_RECTIFIED = re.compile(r"(?<![a-z])(rect(ified)?|undist(ort(ed)?)?)(?![a-z])", re.I)


def transport_of(topic: str) -> str:
    """The transport that the name ends in, or "raw"."""
    base, _, suffix = topic.rpartition("/")
    return suffix if base and suffix in _SUFFIXES else "raw"


def base_topic(topic: str) -> str:
    """The name that all transports of one camera share."""
    return topic if transport_of(topic) == "raw" else topic.rpartition("/")[0]


def transport_topic(base: str, transport: str) -> str:
    return base if transport == "raw" else f"{base}/{transport}"


def camera_info_topic(topic: str) -> str:
    """The CameraInfo topic beside an image topic of any transport."""
    namespace, slash, _ = base_topic(topic).rpartition("/")
    return f"{namespace}{slash}camera_info"


def is_rectified(topic: str) -> bool:
    """True for names such as image_rect_color and rect/image."""
    namespace, _, name = base_topic(topic).rpartition("/")
    return bool(_RECTIFIED.search(name) or _RECTIFIED.fullmatch(namespace.rpartition("/")[2]))

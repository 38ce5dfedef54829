"""The message types that we read from bags and write to them, with no ROS installed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from rgbt_tracker_ros import messages
from rgbt_tracker_ros.cameras.topics import COMPRESSED_VIDEO, FFMPEG_PACKET

CAMERA_INFO, DETECTIONS = "sensor_msgs/msg/CameraInfo", "vision_msgs/msg/Detection2DArray"
TARGET, FUSION_WEIGHTS = "rgbt_tracker_ros/msg/Target", "rgbt_tracker_ros/msg/FusionWeights"
# The fields of vision_msgs 4, which rosbags does not bundle and Humble's bags do not carry.
VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\n"
    "BoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
VIDEO_MSGS = {
    FFMPEG_PACKET: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    "uint8 flags\nbool is_bigendian\nuint8[] data",
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format",
}


@cache
def ros2_types() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    definitions = {f"vision_msgs/msg/{name}": text for name, text in VISION_MSGS.items()}
    types = {}
    for name, text in (definitions | VIDEO_MSGS | messages.definitions()).items():
        types.update(get_types_from_msg(text, name))
    store.register(types)
    return store


@cache
def deserializer(name: str, definition: str, serialization: str) -> Callable[[bytes], Any]:
    """For one type. The bag's own definition comes first, as a package's messages change between releases."""
    store = get_typestore(Stores.ROS1_NOETIC if serialization == "ros1" else Stores.ROS2_HUMBLE)
    if name not in store.types:
        try:
            types = get_types_from_msg(definition, name) if definition else ros2_types().fielddefs
        except TypesysError:  # it is in IDL
            types = ros2_types().fielddefs
        store.register({other: fields for other, fields in types.items() if other not in store.types})
    deserialize = store.deserialize_ros1 if serialization == "ros1" else store.deserialize_cdr
    return partial(deserialize, typename=name)


def message_class(name: str) -> Callable[..., Any]:
    """A constructor that, like rclpy's, gives fields that are left out their zero values."""
    return partial(_build, name)


def _build(name: str, /, **fields: Any) -> Any:
    store = ros2_types()
    zeros = {field: _zero(*kind) for field, kind in store.fielddefs[name][1] if field not in fields}
    return store.types[name](**zeros, **fields)


def _zero(kind: Nodetype, detail: Any) -> Any:
    if kind == Nodetype.NAME:
        return _build(detail)
    if kind == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (item_kind, item), length = detail
    return np.zeros(length, item[0]) if item_kind == Nodetype.BASE else []

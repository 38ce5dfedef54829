"""Results as ROS messages. The classes come from the caller, so nodes and bag writers share this code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import LayerWeights, Result, State, Weights
from rgbt_tracker_ros.pipeline import Detection
from rgbt_tracker_ros.tracking.proposals import Proposal

IDLE = 0  # Target.state when there is no Result
LAST_MASK_ID = 65535  # in 16 bits; the ids after it start from 1 again
NO_BOX = Box(0, 0, 0, 0)
ENCODINGS = {("uint8", 2): "mono8", ("uint8", 3): "bgr8", ("uint16", 2): "mono16", ("uint16", 3): "bgr16"}
ENCODINGS |= {("float32", 2): "32FC1", ("float32", 3): "32FC3"}


def definitions() -> dict[str, str]:
    """The text of this package's messages by type name, for registering with a rosbags typestore."""
    files = sorted((Path(__file__).parent / "definitions").glob("*.msg"))
    return {f"rgbt_tracker_ros/msg/{file.stem}": file.read_text(encoding="utf-8") for file in files}


class Messages:
    """Builds messages, given a function from a name such as "std_msgs/msg/Header" to its class.

    Every number passes through float() or int(): with its checks off, rclpy serialises others as garbage.
    """

    def __init__(self, message_class: Callable[[str], Any]) -> None:
        self._class = message_class

    def header(self, nanoseconds: int, frame_id: str = "") -> Any:
        sec, nanosec = divmod(int(nanoseconds), 10**9)
        stamp = self._class("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
        return self._class("std_msgs/msg/Header")(stamp=stamp, frame_id=frame_id)

    def image(self, header: Any, image: np.ndarray) -> Any:
        """An Image of a grey or BGR array. Numbers that are not 8-bit or 16-bit unsigned go as floats."""
        if (image.dtype.name, image.ndim) not in ENCODINGS:
            image = image.astype(np.float32)
        height, width = image.shape[:2]
        encoding = ENCODINGS[image.dtype.name, image.ndim]
        message = self._class("sensor_msgs/msg/Image")(
            header=header, height=height, width=width, encoding=encoding, step=image[0].nbytes
        )
        return _with_data(message, image)

    def compressed_image(self, header: Any, image: np.ndarray) -> Any:
        """A CompressedImage: JPEG, or PNG for 16 bits."""
        codec = "jpeg" if image.dtype == np.uint8 else "png"
        return self.compressed(header, codec, cv2.imencode(f".{codec}", image)[1])

    def compressed(self, header: Any, codec: str, data: np.ndarray) -> Any:
        return _with_data(self._class("sensor_msgs/msg/CompressedImage")(header=header, format=codec), data)

    def box(self, box: Iterable[float]) -> Any:
        return self._floats("rgbt_tracker_ros/msg/Box", Box._fields, box)

    def target(self, header: Any, target_id: int, result: Result | None) -> Any:
        """A Target; IDLE if there is no result."""
        return self._class("rgbt_tracker_ros/msg/Target")(
            header=header,
            id=int(target_id) if result else 0,
            state=int(result.state) if result else IDLE,
            reason=result.reason if result else "no target has been given",
            box=self.box(result.box if result else NO_BOX),
            thermal_box=self.box((result and result.thermal_box) or NO_BOX),
            confidence=float(result.confidence) if result else 0.0,
            velocity=self._floats(
                "geometry_msgs/msg/Vector3", "xyz", (*result.velocity, 0) if result else (0, 0, 0)
            ),
        )

    def targets(self, header: Any, results: Mapping[int, Result]) -> Any:
        targets = [self.target(header, target_id, result) for target_id, result in results.items()]
        return self._class("rgbt_tracker_ros/msg/TargetArray")(header=header, targets=targets)

    def fusion_weights(self, header: Any, weights: Weights) -> Any:
        return self._class("rgbt_tracker_ros/msg/FusionWeights")(
            header=header,
            visible=float(weights.visible),
            thermal=float(weights.thermal),
            layers=[self._floats("rgbt_tracker_ros/msg/LayerWeights", "abcd", mix) for mix in weights.layers],
        )

    def detections(self, header: Any, results: Mapping[int, Result]) -> Any:
        """A Detection2DArray of the targets that have a box to steer by."""
        detections = [
            self._detection(header, Detection(result.box, "target", result.confidence), str(target_id))
            for target_id, result in results.items()
            if result.state != State.LOST
        ]
        return self._class("vision_msgs/msg/Detection2DArray")(header=header, detections=detections)

    def proposals(self, header: Any, proposals: Iterable[Proposal]) -> Any:
        detections = [
            self._detection(header, Detection(each.box, "proposal", each.score)) for each in proposals
        ]
        return self._class("vision_msgs/msg/Detection2DArray")(header=header, detections=detections)

    def mask(self, header: Any, results: Mapping[int, Result], size: tuple[int, int]) -> Any:
        """An Image of each pixel's target id, or 0. Where targets overlap, the more confident one wins."""
        ids = np.zeros(size[::-1], np.uint16)
        for target_id, result in sorted(results.items(), key=lambda item: item[1].confidence):
            if result.silhouette:
                result.silhouette.paint(ids, (target_id - 1) % LAST_MASK_ID + 1)
        return self.image(header, ids)

    def vector(self, header: Any, xyz: Iterable[float]) -> Any:
        vector = self._floats("geometry_msgs/msg/Vector3", "xyz", xyz)
        return self._class("geometry_msgs/msg/Vector3Stamped")(header=header, vector=vector)

    def pose(self, header: Any, position: Iterable[float], orientation: Iterable[float]) -> Any:
        pose = self._class("geometry_msgs/msg/Pose")(
            position=self._floats("geometry_msgs/msg/Point", "xyz", position),
            orientation=self._floats("geometry_msgs/msg/Quaternion", "xyzw", orientation),
        )
        return self._class("geometry_msgs/msg/PoseStamped")(header=header, pose=pose)

    def _detection(self, header: Any, found: Detection, name: str = "") -> Any:
        detection = self._class("vision_msgs/msg/Detection2D")(header=header, id=name)
        box = detection.bbox
        box.center.position.x, box.center.position.y = found.box.centre.tolist()
        box.size_x, box.size_y = map(float, found.box.size)
        guess = self._class("vision_msgs/msg/ObjectHypothesisWithPose")()
        guess.hypothesis.class_id, guess.hypothesis.score = found.label, float(found.score)
        detection.results.append(guess)
        return detection

    def _floats(self, name: str, fields: Iterable[str], values: Iterable[float]) -> Any:
        return self._class(name)(**dict(zip(fields, map(float, values), strict=True)))


def _with_data(message: Any, array: np.ndarray) -> Any:
    data = np.ascontiguousarray(array).view(np.uint8).ravel()
    if isinstance(message.data, np.ndarray):  # rosbags
        message.data = data
    else:
        message.data.frombytes(data.data)  # assigning would make rclpy check byte by byte
    return message


def read_box(box: Any) -> Box:
    return Box(box.x, box.y, box.width, box.height)


def read_result(target: Any, weights: Any = None) -> Result | None:
    """The Result in a Target and, if at hand, its FusionWeights; None for an idle Target."""
    if target.state == IDLE:
        return None
    thermal_box = read_box(target.thermal_box)
    layers = tuple(LayerWeights(mix.a, mix.b, mix.c, mix.d) for mix in weights.layers) if weights else ()
    return Result(
        box=read_box(target.box),
        state=State(target.state),
        confidence=target.confidence,
        weights=Weights(weights.visible, weights.thermal, layers) if weights else Weights(0.0, 0.0),
        reason=target.reason,
        thermal_box=None if thermal_box == NO_BOX else thermal_box,
        velocity=(target.velocity.x, target.velocity.y),
    )


def read_detections(array: Any) -> Iterator[Detection]:
    """Each hypothesis in a Detection2DArray. A box that has none is taken as certain."""
    for detection in array.detections:
        centre = detection.bbox.center.position
        box = Box.around((centre.x, centre.y), (detection.bbox.size_x, detection.bbox.size_y))
        guesses = [(guess.hypothesis.class_id, guess.hypothesis.score) for guess in detection.results]
        for label, score in guesses or [("", 1.0)]:
            yield Detection(box, label, score)

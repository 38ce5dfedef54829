"""A bag as a recording: its two cameras' messages, and its labels."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.pairing import Pair, Pairer, PairingSettings
from rgbt_tracker_ros.cameras.stream import SECOND, Shot, stamp_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings.bag_reader import BagReader
from rgbt_tracker_ros.recordings.bag_topics import choose_topics
from rgbt_tracker_ros.recordings.bag_types import CAMERA_INFO, COMPRESSED_IMAGE, DETECTIONS, IMAGE, TARGET
from rgbt_tracker_ros.recordings.labels import Labels
from rgbt_tracker_ros.recordings.recording import DEFAULT_RATE, Images

log = logging.getLogger(__name__)


class Bag:
    def __init__(self, reader: BagReader, visible: str | None = None, thermal: str | None = None) -> None:
        self.path, self.reader = reader.path, reader
        encodings = {topic: self._encoding(topic) for topic in reader.topics(IMAGE, COMPRESSED_IMAGE)}
        try:
            self.topics = choose_topics(encodings, visible, thermal)
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        self.cameras = self.topics[0] is not None, self.topics[1] is not None
        self._lead = self.topics[0] or self.topics[1] or ""

    @cached_property
    def rate(self) -> float:
        """By the first stamps, or by the arrivals if those stand still."""
        first = islice(self.reader.read([self._lead]), 16)
        times = [(stamp_of(message.header.stamp), arrival) for _, arrival, message in first]
        periods = np.median(np.diff(times, axis=0), axis=0) if len(times) > 1 else ()
        return next((round(SECOND / p, 2) for p in periods if SECOND / 1000 < p < 10 * SECOND), DEFAULT_RATE)

    def __len__(self) -> int:
        """Thermal frames add to this while the visible camera is silent."""
        return self.reader.counts[self._lead]

    def messages(self) -> Iterator[tuple[str, bool, Any, int]]:
        """For each message: its camera, whether it is a CameraInfo, its content and its arrival."""
        routes = {}
        for camera, topic in zip(CAMERAS, self.topics, strict=True):
            if topic:
                routes[topic] = camera, False
                info = re.sub(r"[^/]*(/compressed)?$", "camera_info", topic, count=1)
                if self.reader.types.get(info) == CAMERA_INFO:
                    routes[info] = camera, True
        for topic, arrival, message in self.reader.read(routes):
            yield *routes[topic], message, arrival

    def frames(self, start: int = 0) -> Iterator[Images]:
        """Paired as a node with default settings pairs them."""
        for pair in self._pairs():
            if pair.number >= start:
                yield Images(pair.number, pair.lead.stamp / SECOND, *map(self._image, pair.shots))

    def _pairs(self) -> Iterator[Pair]:
        pairer = Pairer(PairingSettings())
        for camera, is_info, message, arrival in self.messages():
            if not is_info:
                yield from pairer.add(CAMERAS.index(camera), message, stamp_of(message.header.stamp), arrival)
        yield from pairer.poll(np.inf)

    def _image(self, shot: Shot | None) -> np.ndarray | None:
        try:
            return decode(shot.message) if shot else None
        except ValueError as error:
            log.warning("%s: leaving out an image: %s", self.path, error)
            return None

    def _encoding(self, topic: str) -> str:
        """A compressed topic's format may not give one, and then its first picture does."""
        _, _, message = next(self.reader.read([topic]))
        if self.reader.types[topic] == IMAGE:
            return message.encoding
        if ";" in message.format:
            return message.format.split(";")[0]
        try:
            image = decode(message)
        except ValueError:
            return message.format
        return "bgr8" if image.ndim == 3 else f"mono{8 * image.itemsize}"


def read_bag_labels(reader: BagReader, topic: str | None = None) -> Labels:
    """From a Detection2DArray topic with one box a message, or none where the target is absent."""
    own_output = {name.removesuffix("target") + "detections" for name in reader.topics(TARGET)}
    choices = [name for name in reader.topics(DETECTIONS) if name == topic or name not in own_output]
    if topic is None and len(choices) == 1:
        topic = choices[0]
    if topic not in choices:
        raise ValueError(
            f"{reader.path} has no labels{f' on {topic}' if topic else ' that stand out'}; give --labels a "
            f"CSV of stamp,x,y,w,h or a Detection2DArray topic (it has {', '.join(choices) or 'none'})"
        )
    boxes = {}
    for _, _, message in reader.read([topic]):
        stamp = stamp_of(message.header.stamp) / SECOND
        if len(message.detections) > 1:
            raise ValueError(
                f"{topic} in {reader.path} has {len(message.detections)} boxes at {stamp:.3f} s; "
                "labels must follow one target"
            )
        boxes[stamp] = _box(message.detections[0].bbox) if message.detections else [np.nan] * 4
    stamps = sorted(boxes)
    return Labels(reader.path, np.array(stamps), np.array([[boxes[stamp]] for stamp in stamps]), stamped=True)


def _box(bbox: Any) -> Box:
    centre = getattr(bbox.center, "position", bbox.center)  # ROS 1 has no `position`
    return Box.around((centre.x, centre.y), (bbox.size_x, bbox.size_y))

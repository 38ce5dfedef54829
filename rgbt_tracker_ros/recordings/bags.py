"""A bag as a recording: its two cameras' messages."""

from __future__ import annotations

import heapq
import logging
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.decoding import Unreadable, decode
from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.pairing import Pair, Pairer, PairingSettings
from rgbt_tracker_ros.cameras.stream import SECOND, Shot, stamp_of
from rgbt_tracker_ros.cameras.topics import TRANSPORTS, camera_info_topic
from rgbt_tracker_ros.cameras.video_packets import PacketDecoder, header_of, is_video
from rgbt_tracker_ros.recordings.bag_reader import BagReader
from rgbt_tracker_ros.recordings.bag_topics import DEEP, ImageTopic, choose_topics
from rgbt_tracker_ros.recordings.bag_types import CAMERA_INFO
from rgbt_tracker_ros.recordings.recording import DEFAULT_RATE, Images

# Whatever may be a camera, whether or not we can read it.
IMAGE_TYPE = re.compile(r"(Image|Video|FFMPEGPacket|H26[45]\w*|theora_image_transport/msg/Packet)$")
PROBED = 30  # messages that may fail to decode before a topic counts as unreadable

log = logging.getLogger(__name__)


class Bag:
    def __init__(self, reader: BagReader, visible: str | None = None, thermal: str | None = None) -> None:
        self.path, self.reader = reader.path, reader
        topics = {t: self._describe(t) for t, kind in sorted(reader.types.items()) if IMAGE_TYPE.search(kind)}
        try:
            self.topics = choose_topics(topics, visible, thermal)
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        self.cameras = self.topics[0] is not None, self.topics[1] is not None
        self._lead = self.topics[0] or self.topics[1] or ""

    @cached_property
    def rate(self) -> float:
        """By the first stamps, or by the arrivals if those stand still."""
        first = islice(self._read([self._lead]), 16)
        times = [(stamp_of(message.header.stamp), arrival) for _, arrival, message in first]
        periods = np.median(np.diff(times, axis=0), axis=0) if len(times) > 1 else ()
        return next((round(SECOND / p, 2) for p in periods if SECOND / 1000 < p < 10 * SECOND), DEFAULT_RATE)

    def __len__(self) -> int:
        """Thermal frames add to this while the visible camera is silent."""
        return self.reader.counts[self._lead]

    def messages(self) -> Iterator[tuple[str, bool, Any, int]]:
        """For each message: its camera, whether it is a CameraInfo, its content and its arrival.

        An incomplete bag raises ValueError after its last whole message.
        """
        yield from self._messages()
        if self.reader.fault:
            raise ValueError(self.reader.fault)

    def frames(self, start: int = 0) -> Iterator[Images]:
        """Paired as a node with default settings pairs them. An incomplete bag gives what it has."""
        known = self.reader.fault
        for pair in self._pairs():
            if pair.number >= start:
                yield Images(pair.number, pair.lead.stamp / SECOND, *map(self._image, pair.shots))
        if self.reader.fault != known:
            log.warning("%s", self.reader.fault)

    def _messages(self) -> Iterator[tuple[str, bool, Any, int]]:
        cameras = {topic: camera for camera, topic in zip(CAMERAS, self.topics, strict=True) if topic}
        infos = {camera_info_topic(topic): camera for topic, camera in cameras.items()}
        if len(infos) < len(cameras):  # it cannot be told whose it is
            infos = {}
        infos = {
            topic: camera for topic, camera in infos.items() if self.reader.types.get(topic) == CAMERA_INFO
        }
        for topic, camera in infos.items():  # a driver sends it after the image that it describes
            yield from ((camera, True, info, time) for _, time, info in islice(self.reader.read([topic]), 1))
        for topic, arrival, message in self._read([*cameras, *infos]):
            yield (cameras | infos)[topic], topic in infos, message, arrival

    def _read(self, topics: list[str]) -> Iterator[tuple[str, int, Any]]:
        """As the reader does, with pictures in place of video packets."""
        videos = [t for t in topics if any(is_video(m) for _, _, m in islice(self.reader.read([t]), 1))]
        plain = self.reader.read([topic for topic in topics if topic not in videos])
        return heapq.merge(plain, *map(self._read_video, videos), key=lambda entry: entry[1])

    def _read_video(self, topic: str) -> Iterator[tuple[str, int, Any]]:
        """From the first key frame on. Pictures keep their packets' arrivals, free of the decoder's delay."""
        decoder, arrivals = PacketDecoder(), {}

        def pictures() -> Iterator[Any]:
            for _, arrival, packet in self.reader.read([topic]):
                arrivals[stamp_of(header_of(packet).stamp)] = arrival
                yield from decoder.decode(packet)
            yield from decoder.flush()

        latest = 0
        for picture in dropwhile(lambda picture: isinstance(picture, Unreadable), pictures()):
            latest = max(latest, arrivals.pop(stamp_of(picture.header.stamp), latest))
            yield topic, latest, picture

    def _pairs(self) -> Iterator[Pair]:
        pairer = Pairer(PairingSettings())
        for camera, is_info, message, arrival in self._messages():
            if not is_info:
                yield from pairer.add(CAMERAS.index(camera), message, stamp_of(message.header.stamp), arrival)
        yield from pairer.poll(np.inf)

    def _image(self, shot: Shot | None) -> np.ndarray | None:
        try:
            return decode(shot.message) if shot else None
        except ValueError as error:
            log.warning("%s: leaving out an image: %s", self.path, error)
            return None

    def _describe(self, topic: str) -> ImageTopic:
        """By its first picture that decodes, since a format's name often hides the depth and the colour."""
        kind, count = self.reader.types[topic], self.reader.counts[topic]
        if not count:
            return ImageTopic("", 0, "no message was recorded")
        if kind not in TRANSPORTS.values():
            return ImageTopic("", count, f"{kind} is not supported")
        encoding, fault = "", "it holds no picture that can be decoded"
        for _, _, message in islice(self._read([topic]), PROBED):
            encoding = getattr(message, "encoding", None) or getattr(message, "format", "").partition(";")[0]
            try:
                image = decode(message)
            except ValueError as error:
                fault = str(error)
                continue
            if image.ndim == 2 and not DEEP.match(encoding):
                encoding = "32FC1" if image.itemsize > 2 else f"mono{8 * image.itemsize}"
            return ImageTopic(encoding, count)
        return ImageTopic(encoding, count, fault)

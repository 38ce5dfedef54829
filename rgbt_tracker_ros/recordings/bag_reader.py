"""Stream messages from a ROS 2 or ROS 1 bag. Whatever is wrong with the bag becomes a ValueError."""

from __future__ import annotations

import heapq
import weakref
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rgbt_tracker_ros.recordings.bag_types import ros2_types


class BagReader:
    """Parses only the types that are asked for, so that a robot's other topics cannot get in the way."""

    def __init__(self, path: Path, parts: Sequence[Path]) -> None:
        """`parts` is a ROS 2 bag's folder, or the storage files of one recording."""
        self.path = path
        self._is_ros1 = parts[0].is_file() and parts[0].suffix == ".bag"
        self._types = get_typestore(Stores.ROS1_NOETIC) if self._is_ros1 else ros2_types()
        stack = ExitStack()
        weakref.finalize(self, stack.close)  # it stays open, as opening a compressed bag unpacks it
        reader: Any = rosbag1.Reader if self._is_ros1 else rosbag2.Reader
        with self._reporting("cannot be opened"):
            self._readers = [stack.enter_context(reader(part)) for part in parts]
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for connection in (c for reader in self._readers for c in reader.connections if c.msgcount):
            self.types[connection.topic] = connection.msgtype
            self.counts[connection.topic] += connection.msgcount

    def topics(self, *types: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message's topic, receive time in nanoseconds and content, in the order received."""
        deserialise = self._types.deserialize_ros1 if self._is_ros1 else self._types.deserialize_cdr
        read, expected = 0, sum(self.counts[topic] for topic in topics)
        with self._reporting("cannot be read to its end"):
            streams = []
            for reader in self._readers:
                if connections := [c for c in reader.connections if c.topic in topics]:
                    streams.append(reader.messages(connections))
                for connection in connections:
                    if connection.msgtype not in self._types.types:
                        self._types.register(get_types_from_msg(connection.msgdef.data, connection.msgtype))
            for connection, arrival, data in heapq.merge(*streams, key=lambda entry: entry[1]):
                read += 1
                yield connection.topic, arrival, deserialise(data, connection.msgtype)
        if read < expected:
            raise ValueError(
                f"the bag {self.path} is truncated: it holds {read} of {expected} listed messages"
            )

    @contextmanager
    def _reporting(self, fault: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # SQLite, zstd, lz4, struct and rosbags each have their own
            raise ValueError(
                f"the bag {self.path} {fault}; it is truncated or damaged ({str(error).rstrip('.')}). "
                "Copy it again, or repair it with `ros2 bag reindex`, `mcap recover` or `rosbag reindex`"
            ) from error

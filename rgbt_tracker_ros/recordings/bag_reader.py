"""Stream the messages of a ROS 2 or ROS 1 bag, with as much of a cut or damaged one as can be read."""

from __future__ import annotations

import heapq
import logging
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.recordings.bag_files import ZSTD_MAGIC, find_parts
from rgbt_tracker_ros.recordings.bag_scan import zstd
from rgbt_tracker_ros.recordings.bag_storage import Storage
from rgbt_tracker_ros.recordings.bag_types import deserializer

SERIALIZATIONS = ("cdr", "ros1")
MAX_NAMED = 8  # missing files

log = logging.getLogger(__name__)


@cache
def _warn_once(fault: str) -> None:
    """A command may open one bag several times, for its labels and for its frames."""
    log.warning("%s; every whole message is read", fault)


class BagReader:
    """Parses only the types that are asked for, so that a robot's other topics cannot get in the way."""

    def __init__(self, path: Path) -> None:
        """`path` is one storage file, or a folder with those of one recording."""
        self.path = path
        parts, self._missing = find_parts(path)
        stack = ExitStack()
        weakref.finalize(self, stack.close)  # it stays open, as opening a compressed bag unpacks it
        self._storages = [Storage(part, stack) for part in parts]
        self.types: dict[str, str] = {}  # a type that is not in ROS's serialization starts with its own
        self.counts: Counter[str] = Counter()
        for storage in self._storages:
            for (topic, kind, _, serialization), count in storage.counts.items():
                if count or topic not in self.types:
                    self.types[topic] = kind if serialization in SERIALIZATIONS else f"{serialization} {kind}"
                self.counts[topic] += count
        if self.fault and not self.counts.total():
            raise ValueError(f"{self.fault}; it holds no message that can be read, so copy it again")
        if self.fault:
            _warn_once(self.fault)

    @property
    def fault(self) -> str:
        """What the bag lacks, as far as it has been read; empty for a whole one."""
        faults = [f"{storage.name} {fault}" for storage in self._storages for fault in sorted(storage.faults)]
        faults += [f"{name} is missing" for name in self._missing[:MAX_NAMED]]
        faults += [f"{len(self._missing) - MAX_NAMED} more are missing"] * (len(self._missing) > MAX_NAMED)
        return f"the bag {self.path} is incomplete: {', '.join(faults)}" if faults else ""

    def topics(self, *types: str) -> list[str]:
        """Those that hold messages of these types."""
        return sorted(topic for topic, kind in self.types.items() if kind in types and self.counts[topic])

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message's topic, receive time in nanoseconds and content, in the order received."""
        return heapq.merge(*(self._read(storage, topics) for storage in self._storages), key=lambda m: m[1])

    def _read(self, storage: Storage, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        for (topic, kind, definition, serialization), arrival, data in storage.read(topics):
            if kind != self.types.get(topic):
                continue
            try:
                # `--compression-mode message` is told only by the metadata, which may be lost.
                plain = zstd.decompress(data) if data[:4] == ZSTD_MAGIC else data
                message = deserializer(kind, definition, serialization)(plain)
            except Exception:  # zstd, struct and rosbags each have their own
                storage.faults.add(f"has damaged messages on {topic}")
            else:
                yield topic, arrival, message

"""One storage file of a bag: through its index where that is sound, and otherwise by scanning it."""

from __future__ import annotations

import heapq
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Protocol

from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

from rgbt_tracker_ros.core.files import NO_ROOM, writing
from rgbt_tracker_ros.recordings.bag_files import container_of
from rgbt_tracker_ros.recordings.bag_pages import page_size, scan_sqlite
from rgbt_tracker_ros.recordings.bag_scan import CUT, DAMAGED, Channel, Record, scan_mcap, scan_ros1, zstd

SCANNERS = {"mcap": scan_mcap, "ros1": scan_ros1, "sqlite3": scan_sqlite}


class Source(Protocol):
    counts: Counter[Channel]

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order received."""


class Storage:
    """`stack` closes the file, and removes the unpacked copy of a compressed one."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.name = path.name
        self.faults: set[str] = set()  # each completes a sentence that starts with the name
        self._path = self._unpack(path, stack) if container_of(path) == "zstd" else path
        self._container = container_of(self._path)
        self._source: Source
        try:
            if self._container == "sqlite3":
                self._source = _Database(self._path, stack)
            else:
                self._source = _Indexed(self._path, self._container, stack)
        except Exception:  # SQLite, zstd, lz4, struct and rosbags each have their own
            self._source = _Scanned(self._path, self._container, self.faults)
        self.counts = self._source.counts

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        given: Counter[str] = Counter()
        try:
            for record in self._source.read(topics):
                given[record[0].topic] += 1
                yield record
        except Exception:  # the index was sound, but something that it points to is not
            if isinstance(self._source, _Scanned):
                raise
            self._source = _Scanned(self._path, self._container, self.faults)
            if self.faults:
                self.faults.clear()
                self.faults.add(DAMAGED)
            for record in self._source.read(topics):
                given[record[0].topic] -= 1
                if given[record[0].topic] < 0:
                    yield record

    def _unpack(self, path: Path, stack: ExitStack) -> Path:
        plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
        with writing(f"{plain} (TMPDIR chooses the folder)", NO_ROOM), plain.open("wb") as copy:
            try:
                with zstd.open(path) as packed:
                    while block := packed.read1(2**20):
                        copy.write(block)
            except (EOFError, zstd.ZstdError) as error:
                self.faults.add(CUT if isinstance(error, EOFError) else DAMAGED)
        return plain


class _Indexed:
    """An MCAP or ROS 1 file, through rosbags."""

    def __init__(self, path: Path, container: str | None, stack: ExitStack) -> None:
        reader: Any = McapReader if container == "mcap" else rosbag1.Reader
        self._reader = reader(path)
        self._reader.open()
        stack.callback(self._reader.close)
        if container == "mcap":
            indexes = [chunk.message_index_offsets for chunk in self._reader.chunks]
            if not (self._reader.schemas and indexes and all(indexes)):
                raise ValueError("rosbags needs parts of the index that a writer may leave out")
        self._channels = {
            c.id: Channel(c.topic, c.msgtype, c.msgdef.data, getattr(c.ext, "serialization_format", "ros1"))
            for c in self._reader.connections
        }
        self.counts: Counter[Channel] = Counter()
        for connection in self._reader.connections:
            self.counts[self._channels[connection.id]] += connection.msgcount
        if not self.counts.total():
            raise ValueError("the index lists no message")

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        if connections := [c for c in self._reader.connections if c.topic in topics]:
            for connection, time, data in self._reader.messages(connections):
                yield self._channels[connection.id], time, data


class _Database:
    """An SQLite file. rosbags would ignore its write-ahead log, and misread a path with # or ? in it."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        log = Path(f"{path}-wal")
        logged = log.exists() and log.stat().st_size > 0
        with path.open("rb") as file:
            header = file.read(100)
        if not logged and page_size(header) * int.from_bytes(header[28:32], "big") != path.stat().st_size:
            raise ValueError("the file's size is not the one in its header")
        address = f"{path.absolute().as_uri()}?{'mode=ro' if logged else 'immutable=1'}"
        self._database = stack.enter_context(
            closing(sqlite3.connect(address, uri=True, check_same_thread=False))
        )
        query, definitions = self._database.execute, {}
        with suppress(sqlite3.OperationalError):  # Humble's bags have no such table
            definitions = dict(
                query("SELECT topic_type, encoded_message_definition FROM message_definitions")
            )
        self._channels = {
            number: Channel(name, kind, definitions.get(kind, ""), serialization)
            for number, name, kind, serialization in query(
                "SELECT id, name, type, serialization_format FROM topics"
            )
        }
        counts = dict(query("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        self.counts: Counter[Channel] = Counter()
        for number, channel in self._channels.items():
            self.counts[channel] += counts.get(number, 0)

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        numbers = ",".join(str(int(n)) for n, channel in self._channels.items() if channel.topic in topics)
        query = (
            f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({numbers}) ORDER BY timestamp"
        )
        for number, time, data in self._database.execute(query):
            yield self._channels[number], time, data


class _Scanned:
    """A file without a usable index. It is read through once, to count its messages."""

    def __init__(self, path: Path, container: str | None, faults: set[str]) -> None:
        self._path, self._scan = path, SCANNERS.get(container or "")
        self.counts: Counter[Channel] = Counter()
        self._in_order, last = True, 0
        if self._scan is None:
            with path.open("rb") as file:
                begun = len(file.read(4096).rstrip(b"\0")) >= 16
            faults.add(f"{DAMAGED} or is no MCAP, SQLite or ROS 1 (2.0) file" if begun else CUT)
            return
        for channel, time, _ in self._scan(path, faults):
            self.counts[channel] += 1
            self._in_order, last = self._in_order and time >= last, time

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        present = sorted({channel.topic for channel in self.counts if channel.topic in topics})
        groups = [present] if self._in_order and present else [[topic] for topic in present]
        return heapq.merge(*map(self._in_file_order, groups), key=lambda record: record[1])

    def _in_file_order(self, topics: list[str]) -> Iterator[Record]:
        assert self._scan
        return (record for record in self._scan(self._path, set()) if record[0].topic in topics)

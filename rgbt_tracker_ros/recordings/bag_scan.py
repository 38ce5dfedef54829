"""Read an MCAP or ROS 1 file from front to back, without its index.

A recorder writes the index last, and rosbags and the mcap package both drop a chunk that is cut short. This
gives every whole message, and notes in `faults` what was wrong.
"""

from __future__ import annotations

import bz2
import io
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from rosbags.typesys.msg import normalize_msgtype

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CUT, DAMAGED = "is truncated", "is damaged"
MAX_RECORD = 2**31  # bytes
BLOCK = 4096  # bytes, of a file system
DECOMPRESSORS: dict[str, Any] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
MCAP_FOOTER, MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 2, 3, 4, 5, 6
ROS1_MESSAGE, ROS1_HEADER, ROS1_CHUNK, ROS1_CONNECTION = b"\2", b"\3", b"\5", b"\7"


class Channel(NamedTuple):
    topic: str
    type: str
    definition: str  # empty where the bag has none
    serialization: str  # "cdr", "ros1", or one that we do not read


Record = tuple[Channel, int, bytes]  # with the receive time in nanoseconds


def scan_mcap(path: Path, faults: set[str]) -> Iterator[Record]:
    schemas: dict[int, tuple[str, str]] = {}
    channels: dict[int, Channel] = {}

    def messages(source: _Source) -> Iterator[Record]:
        while source.left:
            opcode, length = source.unpack("<BQ")
            if opcode == MCAP_FOOTER:
                return
            if opcode == 0:
                raise ValueError("no record starts here")
            body = _Source.of(source.read_up_to(length) if opcode == MCAP_CHUNK else source.read(length))
            if opcode == MCAP_SCHEMA:
                (number,), name, _ = body.unpack("<H"), body.text(), body.text()
                schemas[number] = normalize_msgtype(name) if "/" in name else name, body.text()
            elif opcode == MCAP_CHANNEL:
                (number, schema), topic = body.unpack("<HH"), body.text()
                channels[number] = Channel(topic, *schemas.get(schema, ("", "")), body.text())
            elif opcode == MCAP_MESSAGE:
                number, _, time, _ = body.unpack("<HIQQ")
                if number in channels:
                    yield channels[number], time, body.read(body.left)
            elif opcode == MCAP_CHUNK and source is file:
                (*_, checksum), compression, (size,) = body.unpack("<QQQI"), body.text(), body.unpack("<Q")
                whole = size <= body.left
                content = _decompress(body.read_up_to(size), compression, whole, faults)
                if whole and checksum not in (0, zlib.crc32(content)):
                    faults.add(DAMAGED)
                else:
                    yield from _until_fault(messages(_Source.of(content)), faults, DAMAGED if whole else CUT)
        if source is file:
            raise EOFError

    with path.open("rb") as stream:
        file = _Source(stream, written_size(stream), 8)
        yield from _until_fault(messages(file), faults, CUT)


def scan_ros1(path: Path, faults: set[str]) -> Iterator[Record]:
    channels: dict[bytes, Channel] = {}

    def messages(source: _Source) -> Iterator[Record]:
        while source.left:
            header, (length,) = _fields(source.read(*source.unpack("<I"))), source.unpack("<I")
            if header["op"] == ROS1_CHUNK and source is file:
                compression = header["compression"].decode()
                if compression == "none":
                    continue  # its records follow as they are
                whole = 0 < length <= source.left  # the length is filled in when the chunk is closed
                content = _decompress(source.read_up_to(length or MAX_RECORD), compression, whole, faults)
                yield from _until_fault(messages(_Source.of(content)), faults, DAMAGED if whole else CUT)
                if not whole:
                    raise EOFError
                continue
            data = source.read(length)
            if header["op"] == ROS1_MESSAGE and header["conn"] in channels:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                yield channels[header["conn"]], seconds * 10**9 + nanoseconds, data
            elif header["op"] == ROS1_CONNECTION:
                kind, definition = (_fields(data)[name].decode() for name in ("type", "message_definition"))
                topic = header["topic"].decode()
                channels[header["conn"]] = Channel(topic, normalize_msgtype(kind), definition, "ros1")
            elif header["op"] == ROS1_HEADER and header.get("encryptor"):
                faults.add("is encrypted, which `rosbag decrypt` undoes")
                return
            elif header["op"] == ROS1_HEADER and not 0 < int.from_bytes(header["index_pos"], "little") < size:
                faults.add(CUT)

    with path.open("rb") as stream:
        size = written_size(stream)
        file = _Source(stream, size, 13)
        yield from _until_fault(messages(file), faults, CUT)


def written_size(file: BinaryIO) -> int:
    """The size without the blocks of zeros that a power cut leaves where data never reached the disk."""
    end = size = file.seek(0, io.SEEK_END)
    while end:
        start = file.seek((end - 1) // BLOCK * BLOCK)
        if content := file.read(end - start).rstrip(b"\0"):
            end = start + len(content)
            break
        end = start
    return end if size - end > BLOCK // 8 else size


class _Source:
    """Bytes that raise EOFError when they run out."""

    def __init__(self, stream: BinaryIO, size: int, start: int = 0) -> None:
        self._stream, self.left = stream, max(0, size - stream.seek(start))

    @classmethod
    def of(cls, data: bytes) -> _Source:
        return cls(io.BytesIO(data), len(data))

    def read_up_to(self, count: int) -> bytes:
        if count > MAX_RECORD:
            raise ValueError("no record is that long")
        count = min(count, self.left)
        self.left -= count
        return self._stream.read(count)

    def read(self, count: int) -> bytes:
        if self.left < count <= MAX_RECORD:
            raise EOFError
        return self.read_up_to(count)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def text(self) -> str:
        return self.read(*self.unpack("<I")).decode(errors="replace")


def _until_fault(records: Iterator[Record], faults: set[str], early_end: str) -> Iterator[Record]:
    try:
        yield from records
    except EOFError:
        faults.add(early_end)
    except (ValueError, KeyError, struct.error):
        faults.add(DAMAGED)


def _fields(data: bytes) -> dict[str, bytes]:
    source, fields = _Source.of(data), {}
    while source.left:
        name, _, value = source.read(*source.unpack("<I")).partition(b"=")
        fields[name.decode()] = value
    return fields


def _decompress(data: bytes, compression: str, whole: bool, faults: set[str]) -> bytes:
    """As much as the data holds."""
    if not compression:
        return data
    try:
        decompressor = DECOMPRESSORS[compression]()
        content = decompressor.decompress(data, MAX_RECORD if compression != "lz4" else -1)
    except (KeyError, OSError, RuntimeError, zstd.ZstdError):
        faults.add(DAMAGED)
        return b""
    if whole and not decompressor.eof:
        faults.add(DAMAGED)
    return content

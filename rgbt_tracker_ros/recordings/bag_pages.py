"""Read a cut SQLite bag page by page, as sqlite.org/fileformat2.html lays it out.

SQLite reaches rows through a tree whose upper pages are written last, so it finds few or none in such a file.
The rows themselves lie in the leaf pages, and each table is known by its columns.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.recordings.bag_scan import CUT, Channel, Record, written_size

TABLE_LEAF = b"\x0d"
INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 7: 8}  # by a column's serial type


def page_size(header: bytes) -> int:
    size = int.from_bytes(header[16:18], "big")
    return 65536 if size == 1 else size


def scan_sqlite(path: Path, faults: set[str]) -> Iterator[Record]:
    faults.add(CUT)
    with path.open("rb") as file:
        size = page_size(file.read(100))
        if size < 512:
            return
        end = written_size(file)

        def page(number: int) -> bytes:
            if number < 2 or number * size > end + size // 8:  # a row may end in a few zeros of its own
                raise EOFError
            file.seek((number - 1) * size)
            return file.read(size)

        def row(number: int, offset: int, whole: bool) -> tuple[int, list[Any]]:
            content = page(number)
            length, offset = _varint(content, offset)
            rowid, offset = _varint(content, offset)
            local = _local_size(length, size)
            payload, link = bytearray(content[offset : offset + local]), content[offset + local :][:4]
            while whole and len(payload) < min(length, end):
                content = page(int.from_bytes(link, "big"))
                link = content[:4]
                payload += content[4 : 4 + length - len(payload)]
            if whole and len(payload) < length:
                raise EOFError
            return rowid, _columns(bytes(payload))

        topics, definitions, cells = {}, {}, {}
        for number in range(2, end // size + 2):
            file.seek((number - 1) * size)
            for offset in _cell_offsets(file.read(size)):
                try:
                    match row(number, offset, whole=False):
                        case rowid, [None, int(), int(), bytes()]:
                            cells[rowid] = number, offset
                        case _, [None, str(name), "ros2msg", *_]:
                            definitions[name] = row(number, offset, whole=True)[1][3]
                        case rowid, [None, str(name), str(kind), str(serialization), *_] if "/" in kind:
                            topics[rowid] = name, kind, serialization
                except (EOFError, IndexError):
                    continue
        for _, cell in sorted(cells.items()):
            try:
                _, (_, topic, time, data) = row(*cell, whole=True)
                name, kind, serialization = topics[topic]
            except (EOFError, KeyError):
                continue
            yield Channel(name, kind, definitions.get(kind, ""), serialization), time, data


def _cell_offsets(page: bytes) -> tuple[int, ...]:
    count = int.from_bytes(page[3:5], "big")
    return (
        struct.unpack_from(f">{count}H", page, 8)
        if page[:1] == TABLE_LEAF and 8 + 2 * count < len(page)
        else ()
    )


def _local_size(length: int, page: int) -> int:
    """How much of a row stays in its leaf. The rest is in a chain of overflow pages."""
    most, least = page - 35, (page - 12) * 32 // 255 - 23
    if length <= most:
        return length
    local = least + (length - least) % (page - 4)
    return local if local <= most else least


def _columns(payload: bytes) -> list[Any]:
    start, at = _varint(payload, 0)
    header_end, columns = start, list[Any]()
    while at < header_end:
        kind, at = _varint(payload, at)
        length = (kind - 12) // 2 if kind >= 12 else INTEGER_BYTES.get(kind, 0)
        value, start = payload[start : start + length], start + length
        if kind >= 12:
            columns.append(value.decode(errors="replace") if kind % 2 else value)
        else:
            columns.append(int.from_bytes(value, "big", signed=True) if length else {8: 0, 9: 1}.get(kind))
    return columns


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where the next field starts."""
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[at + 8], at + 9

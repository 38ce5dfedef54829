"""Whether a video file ends inside its container's own structure. FFmpeg takes that for a normal end."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

TRANSPORT_PACKETS = (188, 192, 204)  # bytes
FLV_TAGS = (8, 9, 18)  # sound, picture and script
EBML_SEGMENT, EBML_CLUSTER = bytes.fromhex("18538067"), bytes.fromhex("1f43b675")


def is_cut(path: Path, demuxer: str) -> bool:
    size = path.stat().st_size
    if demuxer == "mpegts":
        return all(size % packet for packet in TRANSPORT_PACKETS)
    finders = {"matroska": _ebml_end, "avi": _riff_end, "mov": _mp4_end, "asf": _asf_end, "flv": _flv_end}
    find_end = finders.get(demuxer.split(",")[0])
    with path.open("rb") as file:
        return find_end is not None and find_end(file) > size


def _ebml_end(file: BinaryIO) -> int:
    """A recorder that never closed its file left the segment's size open, so its elements are followed."""
    while name := _ebml_number(file):
        length = _ebml_number(file)
        if not length:
            return file.tell() + 1
        unknown = (1 << 7 * len(length)) - 1
        size = int.from_bytes(length, "big") & unknown
        if size != unknown or name not in (EBML_SEGMENT, EBML_CLUSTER):
            file.seek(size, 1)
            if name == EBML_SEGMENT and size:
                break
    return file.tell()


def _ebml_number(file: BinaryIO) -> bytes:
    """The first byte's leading zeros count the bytes that follow."""
    first = file.read(1)
    return first + file.read(8 - first[0].bit_length()) if any(first) else b""


def _riff_end(file: BinaryIO) -> int:
    """An AVI that was piped or never closed has placeholders for its lists' sizes, so they are entered."""
    end, closed = 0, True
    while len(header := file.read(8)) == 8 and header[:4].replace(b" ", b"").isalnum():
        size = int.from_bytes(header[4:], "little")
        if header[:4] in (b"RIFF", b"LIST") and size in (0, 2**32 - 1):
            closed = False
            file.seek(4, 1)
        elif header[:4] == b"RIFF" or not closed:
            end = file.seek(size, 1)
            file.seek(size % 2, 1)
        else:
            break
    return end


def _mp4_end(file: BinaryIO) -> int:
    """Only boxes with pictures or their index count, since cameras append trailers of their own."""
    end = 0
    while (header := file.read(16))[4:8].isalnum():
        size = int.from_bytes(header[:4], "big")
        size = int.from_bytes(header[8:], "big") if size == 1 else size
        if not 8 <= size < 2**40:
            break
        after = file.seek(size - len(header), 1)
        end = after if header[4:8] in (b"mdat", b"moof", b"moov") else end
    return end


def _asf_end(file: BinaryIO) -> int:
    """The header and then the data, each of which starts with a GUID and its own size."""
    end = 0
    for _ in range(2):
        end = file.seek(end + min(int.from_bytes(file.read(24)[16:], "little"), 2**40))
    return end


def _flv_end(file: BinaryIO) -> int:
    """After the file's header, each tag has 11 bytes before its content and 4 after it."""
    end = file.seek(13)
    while len(header := file.read(11)) == 11 and header[0] in FLV_TAGS:
        end = file.seek(int.from_bytes(header[1:4], "big") + 4, 1)
    return end

"""Notice that packets of a video stream were lost, which FFmpeg's decoders conceal and do not report."""

from __future__ import annotations

import re
from collections.abc import Iterator

SLICE, KEY_SLICE, SEQUENCE_PARAMETERS = 1, 5, 7  # H.264's types of NAL unit
PLAIN_PROFILES = (66, 77, 88)  # whose sequence parameters have no chroma format


class PtsCounter:
    """ffmpeg_image_transport's pts counts the pictures. Other publishers put a time there, or nothing."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._counting = False

    def skipped(self, pts: int | None) -> bool:
        """Give it each picture's pts in the order shown."""
        last, self._last = self._last, pts
        if pts is None or last is None:
            return False
        self._counting |= pts == last + 1
        return self._counting and pts != last + 1


class FrameNumbers:
    """H.264's frame_num, which rises by one after each picture that others refer to (section 7.4.3)."""

    def __init__(self) -> None:
        self._width = 0  # of frame_num, in bits; 0 while unknown
        self._last: int | None = None

    def skipped(self, packet: bytes) -> bool:
        """Give it each packet in the order sent."""
        try:
            for kind, is_reference, bits in _units(packet):
                if kind == SEQUENCE_PARAMETERS:
                    self._width = _frame_number_width(bits)
                elif kind in (SLICE, KEY_SLICE) and self._width:
                    bits.skip_codes(3)  # the first macroblock, the slice's type and its parameter set
                    number, last = bits.number(self._width), self._last
                    skipped = kind == SLICE and last is not None and (number - last) % 2**self._width > 1
                    self._last = number if is_reference or skipped else last
                    return skipped
        except ValueError:  # too short, which the decoder will report
            pass
        return False


def has_picture(packet: bytes) -> bool:
    """False for an H.264 packet that holds only parameter sets and the like."""
    kinds = {kind for kind, _, _ in _units(packet)}
    return not kinds or bool(kinds & {SLICE, KEY_SLICE})


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in data.replace(b"\0\0\3", b"\0\0"))

    def number(self, width: int) -> int:
        value, self._bits = int(self._bits[:width], 2), self._bits[width:]
        return value

    def code(self) -> int:
        """An Exp-Golomb code."""
        return self.number(2 * self._bits.index("1") + 1) - 1

    def skip_codes(self, count: int) -> None:
        for _ in range(count):
            self.code()


def _units(packet: bytes) -> Iterator[tuple[int, bool, _Bits]]:
    """Each NAL unit's type, whether other pictures refer to it, and its first bits."""
    for start in re.finditer(rb"\0\0\x01(.)", packet, re.S):
        yield start[1][0] & 0x1F, start[1][0] > 0x1F, _Bits(packet[start.end() : start.end() + 16])


def _frame_number_width(bits: _Bits) -> int:
    profile = bits.number(24) >> 16
    bits.skip_codes(1)  # the set's id
    if profile not in PLAIN_PROFILES:
        separate_planes = bits.code() == 3 and bits.number(1)
        bits.skip_codes(2)  # the depths of luma and chroma
        if separate_planes or bits.number(2) & 1:  # rare forms, with further fields
            return 0
    return min(bits.code() + 4, 16)

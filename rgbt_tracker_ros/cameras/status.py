"""What the cameras are doing, and what to change when that is wrong, as plain data for diagnostics."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL
from rgbt_tracker_ros.cameras.pairing import OTHER_CLOCK, Pairer
from rgbt_tracker_ros.cameras.stream import SECOND

NOTICEABLE_OFFSET = SECOND * 7 // 100
JUMP_NEWS = 2 * SECOND  # how long a jump stays in the advice


class Health(Enum):
    OK = "ok"
    ABSENT = "absent"  # no image, or none fresh enough
    BROKEN = "broken"  # its data is not an image
    BLANK = "blank"  # an image with nothing in it
    FROZEN = "frozen"  # the same picture for too long, while the scene moves
    UNALIGNED = "unaligned"  # left out, as nothing says where its pixels lie in the other image


@dataclass(frozen=True)
class CameraStatus:
    health: Health
    rate: float  # Hz
    received: int
    age: float | None  # seconds since the last message arrived; None before the first
    broken: int  # messages that could not be decoded
    overtaken: int  # messages dropped for arriving after a later one


@dataclass(frozen=True)
class Status:
    visible: CameraStatus
    thermal: CameraStatus
    pairs: int
    dropped: int  # pairs that a newer one replaced before the tracker was free
    skew: float | None  # thermal minus visible time in the newest pair, in seconds
    offset: float  # the measured thermal minus visible clock, after `thermal_offset`, in seconds
    registration: str  # where the mapping between the cameras comes from
    advice: dict[str, str]  # each fault and its remedy, by a key that lasts as long as the fault: log once


def is_silent(pairer: Pairer, camera: int, now: int) -> bool:
    stream = pairer.streams[camera]
    return not stream.history or now - stream.history[-1][0] > max(SECOND, 3 * stream.period)


def timing_advice(pairer: Pairer, topics: tuple[str, str], now: int) -> dict[str, str]:
    advice = {}
    for camera, (name, topic, stream) in enumerate(zip(CAMERAS, topics, pairer.streams, strict=True)):
        if is_silent(pairer, camera, now):
            effect = (
                "nothing is published" if is_silent(pairer, 1 - camera, now) else "the other camera is used"
            )
            advice[f"{name} silent"] = (
                f"{topic} has stopped, so {effect}; check the camera's driver and link"
                if stream.history
                else f"no image has arrived on {topic}, so {effect}; check its name, transport and QoS"
            )
        elif stream.unstamped > 2:
            advice[f"{name} stamps"] = (
                f"the stamps on {topic} are zero or stand still, so images are paired by arrival time; "
                "have the driver stamp each image"
            )
        elif stream.jumps and now - stream.last_jump[0] < JUMP_NEWS and abs(pairer.offset) <= OTHER_CLOCK:
            advice[f"{name} jump {stream.jumps}"] = (
                f"time on {topic} jumped by {stream.last_jump[1] / SECOND:+.3f} s, as when a bag loops or a "
                "clock is set; pairing starts afresh and the track is kept"
            )
    if abs(pairer.offset) > NOTICEABLE_OFFSET:
        offset = pairer.offset / SECOND
        advice["offset"] = (
            f"stamps on {topics[THERMAL]} are {abs(offset):.3f} s {'ahead of' if offset > 0 else 'behind'} "
            f"the visible ones that arrive with them"
            f"{', so images are paired by arrival time' if abs(pairer.offset) > OTHER_CLOCK else ''}; if the "
            f"cameras' clocks differ, set thermal_offset to {pairer.settings.thermal_offset - offset:.3f}"
        )
    return advice

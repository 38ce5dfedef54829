"""What the cameras are doing, and what to change when that is wrong, as plain data for diagnostics."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL
from rgbt_tracker_ros.cameras.pairing import OTHER_CLOCK, Pairer
from rgbt_tracker_ros.cameras.stream import SECOND, Stream
from rgbt_tracker_ros.core.faults import Advice, Fault, Problem

NOTICEABLE_OFFSET = SECOND * 7 // 100
NOTICEABLE_LOSS = 0.1  # of a camera's images
NOTICEABLE_DELAY = SECOND // 4
JUMP_NEWS = 2 * SECOND  # how long a jump stays in the advice


class Health(Enum):
    OK = "ok"
    ABSENT = "absent"  # no image, or none fresh enough
    BROKEN = "broken"  # its data is not an image
    BLANK = "blank"  # an image with nothing in it
    FROZEN = "frozen"  # the same picture for too long, while the scene moves
    LOSSY = "lossy"  # its pictures are good, but many are lost on their way
    LATE = "late"  # its pictures are good, but are held up on their way
    UNALIGNED = "unaligned"  # left out, as nothing says where its pixels lie in the other image


@dataclass(frozen=True)
class CameraStatus:
    health: Health
    rate: float  # Hz
    received: int
    age: float | None  # seconds since the last message arrived; None before the first
    overtaken: int  # messages dropped for arriving after a later one
    missing: float  # the share of its recent images that never came
    broken: int = 0  # messages that could not be decoded


@dataclass(frozen=True)
class Status:
    visible: CameraStatus
    thermal: CameraStatus
    pairs: int
    dropped: int  # pairs that a newer one replaced before the tracker was free
    skew: float | None  # thermal minus visible time in the newest pair, in seconds
    offset: float  # the measured thermal minus visible clock, after `thermal_offset`, in seconds
    registration: str  # where the mapping between the cameras comes from
    advice: Advice


class Timing(NamedTuple):
    """The part of the status that needs no picture."""

    cameras: list[CameraStatus]
    pairs: int
    offset: float
    advice: Advice


def timing_of(pairer: Pairer, topics: tuple[str, str], now: int) -> Timing:
    cameras = [_camera_status(stream, now) for stream in pairer.streams]
    advice = {}
    for name, topic, stream, camera in zip(CAMERAS, topics, pairer.streams, cameras, strict=True):
        if camera.health == Health.ABSENT:
            blind = all(other.health == Health.ABSENT for other in cameras)
            effect = "nothing is published" if blind else "the other camera is used"
            advice[Fault(Problem.SILENT, name)] = (
                f"{topic} has stopped, so {effect}; check the camera's driver and link"
                if stream.history
                else f"no image has arrived on {topic}, so {effect}; check its name, transport and QoS"
            )
        elif stream.unstamped > 2:
            advice[Fault(Problem.UNSTAMPED, name)] = (
                f"the stamps on {topic} are zero or stand still, so images are paired by arrival time; "
                "have the driver stamp each image"
            )
        elif stream.jumps and now - stream.last_jump[0] < JUMP_NEWS and abs(pairer.offset) <= OTHER_CLOCK:
            advice[Fault(Problem.TIME_JUMP, name)] = (
                f"time on {topic} jumped by {stream.last_jump[1] / SECOND:+.3f} s, as when a bag loops or a "
                "clock is set; pairing starts afresh and the track is kept"
            )
        if camera.health == Health.LOSSY:
            advice[Fault(Problem.LOSSY, name)] = (
                f"{camera.missing:.0%} of the images on {topic} are lost, going by the gaps in their stamps"
            )
        elif camera.health == Health.LATE:
            advice[Fault(Problem.LATE, name)] = (
                f"images on {topic} arrive up to {_longest_delay(stream) / SECOND:.1f} s late"
            )
    # On a crowded link one camera's images come later than the other's, although their clocks agree.
    crowded = any(camera.health in (Health.LOSSY, Health.LATE) for camera in cameras)
    if abs(pairer.offset) > NOTICEABLE_OFFSET and pairer.offset_is_steady and not crowded:
        offset = pairer.offset / SECOND
        advice[Fault(Problem.CLOCK_OFFSET)] = (
            f"stamps on {topics[THERMAL]} are {abs(offset):.3f} s {'ahead of' if offset > 0 else 'behind'} "
            f"the visible ones that arrive with them"
            f"{', so images are paired by arrival time' if abs(pairer.offset) > OTHER_CLOCK else ''}; if the "
            f"cameras' clocks differ, set thermal_offset to {pairer.settings.thermal_offset - offset:.3f}"
        )
    return Timing(cameras, pairer.count, pairer.offset / SECOND, advice)


def _camera_status(stream: Stream, now: int) -> CameraStatus:
    age = (now - stream.history[-1].arrival) / SECOND if stream.history else None
    health, missing = Health.OK, stream.missing
    if age is None or age > max(1, 3 * stream.period / SECOND):
        health = Health.ABSENT
    elif missing > NOTICEABLE_LOSS:
        health = Health.LOSSY
    elif _longest_delay(stream) > NOTICEABLE_DELAY:
        health = Health.LATE
    return CameraStatus(health, stream.rate(now), stream.received, age, stream.overtaken, missing)


def _longest_delay(stream: Stream) -> int:
    return max(entry.delay for entry in stream.history)

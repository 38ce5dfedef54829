"""What can be wrong with a robot's cameras and set-up, as values that can be compared and logged once."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Problem(Enum):
    # of one camera's pictures
    BROKEN = "broken"
    BLANK = "blank"
    FROZEN = "frozen"
    # of the mapping between the cameras
    CALIBRATION_OVERRULED = "calibration"
    MAPPING_ASSUMED = "mapping assumed"
    MAPPING_ESTIMATED = "mapping images"
    MAPPING_REJECTED = "mapping rejected"
    # of one camera's messages
    UNREAD = "unread"
    SILENT = "silent"
    LOSSY = "lossy"
    LATE = "late"
    UNSTAMPED = "unstamped"
    TIME_JUMP = "time jump"
    CLOCK_OFFSET = "clock offset"
    # of starting a track
    NOT_STARTED = "not started"
    BOX_IN_THERMAL = "box in thermal"
    UNKNOWN_CLASSES = "unknown classes"
    # of a node's outputs
    UPDATE_FAILED = "update failed"
    NO_INTRINSICS = "no intrinsics"
    NO_TARGET_HEIGHT = "no target height"
    NO_SEGMENTER = "no segmenter"


class Fault(NamedTuple):
    """It stays equal for as long as the fault lasts, although the words of its remedy may change."""

    problem: Problem
    subject: str = ""  # the camera or topic that has it, if it belongs to one

    def __str__(self) -> str:
        return f"{self.subject} {self.problem.value}".strip()


Advice = dict[Fault, str]  # each fault, with its cause and remedy in words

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


class Fault(NamedTuple):
    """It stays equal for as long as the fault lasts, although the words of its remedy may change."""

    problem: Problem
    subject: str = ""  # the camera or topic that has it, if it belongs to one

    def __str__(self) -> str:
        return f"{self.subject} {self.problem.value}".strip()


Advice = dict[Fault, str]  # each fault, with its cause and remedy in words

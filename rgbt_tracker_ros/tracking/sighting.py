"""What one search window showed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.core.geometry import Box

CLEAR = 0.8  # the score from which a sighting counts in full


class Reading(NamedTuple):
    """One camera's patch of the window, and its two filters' responses."""

    patch: np.ndarray
    working: np.ndarray
    lasting: np.ndarray


class Lesson(NamedTuple):
    """Where the target is in the window, in the terms that each filter learns in."""

    box: Box  # in patch pixels
    rival: Box  # likewise
    shift: tuple[float, float]  # cells from the centre
    size_steps: np.ndarray
    trust: float  # 0 to 1


@dataclass
class Sighting:
    """The best candidate. A score is 1 for a response as high as the target's usual one."""

    box: Box
    outline: Box  # the box to report, where the appearance refines it
    strength: float  # to the working filter, which follows the target's latest looks
    likeness: float  # to the lasting filter, which an occluder has no time to corrupt
    peak: float  # the part of the strength that is the filter's own, without the palette and the classifier
    vote: float  # the classifier's part
    rival: Box  # the other object in the window that is most like the target
    rival_likeness: float
    shares: list[float]  # of the two cameras
    lesson: Lesson
    readings: dict[int, Reading]  # of the cameras with a new picture

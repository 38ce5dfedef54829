"""The mapping between the cameras from frame to frame: where it comes from, and when it is replaced."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable

import numpy as np

from rgbt_tracker_ros.cameras.alignment import (
    CONVINCING,
    RINGS,
    Match,
    Steps,
    Thumbnail,
    align,
    finish,
    weigh,
)
from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.images import THERMAL, Size, scaling, size_of
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import IDENTITY

ASSUMED, CAMERA_INFO, FILE, IMAGES = "assumed", "camera_info", "file", "images"
TOLERANCE = 0.015  # of the image's diagonal; parallax is this large, and the tracker follows that itself
CHECK_TIME = 4.0  # seconds between checks of a mapping that has held
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0  # and between searches that find nothing
URGENT_STEPS = 2  # of the work in each frame, where one is usual


def first_guesses(visible: Size, thermal: Size) -> list[np.ndarray]:
    """The same view in both images; and if their shapes differ, square pixels about a common centre."""
    stretched = scaling(visible, thermal)
    zooms = stretched.diagonal()[:2]
    if zooms.max() < 1.03 * zooms.min():
        return [stretched]
    square = np.diag([zooms.max(), zooms.max(), 1])
    square[:2, 2] = (thermal - zooms.max() * np.array(visible)) / 2
    return [stretched, square]


class Registration:
    """`mapping` takes visible pixels to thermal ones. Only strong evidence from the images changes it."""

    def __init__(self, sizes: tuple[Size, Size], calibration: Calibration | None) -> None:
        self.sizes = sizes
        self.source = FILE if calibration else ASSUMED
        assumed = IDENTITY if sizes[0] == sizes[1] else scaling(*sizes)
        self.mapping = calibration.for_sizes(*sizes) if calibration else assumed
        self.overruled = False  # the images contradicted the file
        self._measured: Match | None = None  # the last convincing match, adopted or not
        self._doubt: np.ndarray | None = None  # a different mapping that needs confirming
        self._work: Steps[Match] | None = None
        self._due = -math.inf
        self._failures = 0
        self._inherited = False

    @property
    def usable(self) -> bool:
        """Images of very different shapes cannot show the same view, so assuming it would mislead."""
        (width, height), (other_width, other_height) = self.sizes
        alike = 1 / 1.12 < width * other_height / (height * other_width) < 1.12
        return self.source != ASSUMED or alike

    @property
    def doubtful(self) -> bool:
        """The mapping is assumed, or is from before the tracks, and the pictures have not borne it out."""
        return self._inherited or (self.source == ASSUMED and self._failures > 0)

    def copy(self) -> Registration:
        """The same knowledge, without the check that is under way."""
        other = copy.copy(self)
        other._work = None
        return other

    def offer_intrinsics(self, visible: Intrinsics, thermal: Intrinsics) -> None:
        """Parallel cameras and a distant scene: better than an assumption, and worse than a measurement."""
        if self.source == ASSUMED:
            self.mapping = thermal.matrix(self.sizes[1]) @ np.linalg.inv(visible.matrix(self.sizes[0]))
            self.source, self._work = CAMERA_INFO, None

    def move(self, camera: int, change: np.ndarray, size: Size) -> None:
        """One camera's pixels moved, by a zoom or a new size."""

        def moved(mapping: np.ndarray) -> np.ndarray:
            return change @ mapping if camera == THERMAL else mapping @ np.linalg.inv(change)

        self.sizes = (self.sizes[0], size) if camera == THERMAL else (size, self.sizes[1])
        self.mapping = moved(self.mapping)
        self._measured = self._measured and self._measured._replace(mapping=moved(self._measured.mapping))
        self._work, self._doubt, self._due, self._failures = None, None, -math.inf, 0

    def estimate_now(self, visible: View, thermal: View, now: float) -> None:
        """Before the first track, when nothing has been learned that a change could spoil."""
        self._work, self._doubt, self._due = None, None, now + FIRST_PAUSE
        if self.source == FILE:
            return
        match = finish(self._examine(visible, thermal, RINGS))
        self._inherited = self.source == IMAGES and match.evidence < CONVINCING
        if match.evidence < CONVINCING:
            self._failures = 1
            return
        registered = (IDENTITY, self.mapping) if self.sizes[0] == self.sizes[1] else ()
        self.mapping = next((each for each in registered if self._agrees(match.mapping, each)), match.mapping)
        self.source, self._measured, self._due, self._failures = IMAGES, match, now + CHECK_TIME, 0

    def advance(self, get_views: Callable[[], tuple[View, View] | None], now: float) -> None:
        """Do a bounded share of the next check."""
        if self._work is None:
            if now < self._due or not (views := get_views()):
                return
            far = not self.usable or self._doubt is not None or self._failures % 3 == 2
            self._work = self._examine(*views, RINGS if far else RINGS[:-1])
        try:
            urgent = self._doubt is not None or (self._measured is None and self._failures < 2)
            for _ in range(URGENT_STEPS if urgent else 1):
                next(self._work)
        except StopIteration as end:
            self._work = None
            self._due = now + self._conclude(end.value)

    def _examine(self, visible: View, thermal: View, rings: tuple[int, ...]) -> Steps[Match]:
        # Both before the first pause, as the caller may reuse its arrays.
        pairs = [(Thumbnail.of(visible), Thumbnail.of(thermal))]
        yield
        known = self._measured or (Match(self.mapping, 0) if self.source == FILE else None)
        if known and self._doubt is None:
            check = yield from weigh(pairs, known.mapping)
            if check.evidence >= max(CONVINCING, 0.6 * known.evidence):
                return Match(known.mapping, max(known.evidence, check.evidence))
        guesses = [self.mapping if self._doubt is None else self._doubt]
        if self.source == ASSUMED and self._doubt is None:
            guesses = first_guesses(size_of(visible.image), size_of(thermal.image))
        return (yield from align(pairs, guesses, rings))

    def _conclude(self, match: Match) -> float:
        """Act on a finished check, and return the time until the next."""
        doubt, self._doubt = self._doubt, None
        if match.evidence < CONVINCING:
            self._failures += 1
            return min(FIRST_PAUSE * 2 ** min(self._failures - 1, 8), LONGEST_PAUSE)
        if not self._agrees(match.mapping, self.mapping):
            obvious = self.source in (ASSUMED, CAMERA_INFO) and match.evidence > 2 * CONVINCING
            if not obvious and (doubt is None or not self._agrees(match.mapping, doubt)):
                self._doubt = match.mapping
                return 0.0 if doubt is None else CHECK_TIME
            self.overruled |= self.source == FILE
            self.mapping, self.source = match.mapping, IMAGES
        elif self.source != FILE:
            self.source = IMAGES
        self._measured, self._failures, self._inherited = match, 0, False
        return CHECK_TIME

    def _agrees(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Whether two mappings put the middle half of the view that both cameras share in the same place."""
        points = np.array([[0.25, 0.75, 0.25, 0.75], [0.25, 0.25, 0.75, 0.75], [1, 1, 1, 1]])
        size = self.sizes[0]
        if np.prod(self.sizes[1]) < np.prod(size) * abs(np.linalg.det(first)):
            size, first, second = self.sizes[1], np.linalg.inv(first), np.linalg.inv(second)
        points = scaling((1, 1), size) @ points
        errors = np.linalg.norm(np.linalg.inv(first) @ second @ points - points, axis=0)
        return bool(errors.mean() < TOLERANCE * math.hypot(*size))

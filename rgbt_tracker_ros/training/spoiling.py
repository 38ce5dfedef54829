"""Spoils a labelled run, so that the verifier meets more losses than real video holds."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import warped
from rgbt_tracker_ros.core.geometry import Box

KINDS = ("nothing", "covered", "covered", "fades", "one camera", "blur", "blackout", "blackout")
STILL = 0.4  # the share of runs that come to a standstill; what happens then is slow enough to be learned
MOVES_FIRST = 0.25  # the share of those in which the target moves, and so changes its looks, before it stops

Image = np.ndarray | None


class Spoiler:
    """Every few seconds the target is covered, melts into the scenery or is blurred, or the cameras fail."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._kind, self._rng = rng.choice(KINDS), rng
        self._onset, self._length, self._ramp = (
            rng.uniform(0.7, 3),
            rng.uniform(0.4, 2.5),
            rng.uniform(0.05, 1.5),
        )
        angle = rng.uniform(0, 2 * np.pi)
        self._away = np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(1.8, 3)  # in target sizes
        self._camera, self._began = rng.integers(2), -np.inf
        self._still, self._stills = rng.random() < STILL, deque[tuple[Image, Image, Box | None]]()
        self._moving_frames = rng.integers(20, 120) * (rng.random() < MOVES_FIRST)
        if self._still:
            self._kind = rng.choice(("nothing", "covered", "fades"))
            self._onset, self._length, self._ramp = self._onset / 3, 3.0, rng.uniform(1, 4)

    def hold(self, visible: Image, thermal: Image, box: Box | None) -> tuple[Image, Image, Box | None]:
        """The frame as it is; or after a standstill the one that it began with, with a sensor's noise."""
        self._moving_frames -= 1
        if not self._stills and (not self._still or self._moving_frames >= 0 or box is None):
            return visible, thermal, box
        if not self._stills:
            self._stills.extend((self._noisy(visible), self._noisy(thermal), box) for _ in range(3))
        self._stills.rotate()
        return self._stills[0]

    def spoil(
        self, visible: Image, thermal: Image, box: Box | None, stamp: float
    ) -> tuple[Image, Image, float]:
        """Both images, and the share of the target that still shows."""
        if self._still and not self._stills:
            return visible, thermal, 1.0
        self._began = stamp if self._began == -np.inf else self._began
        time = (stamp - self._began) % (self._onset + 2 * self._ramp + self._length + 1) - self._onset
        hidden = float(np.clip(min(time, 2 * self._ramp + self._length - time) / self._ramp, 0, 1))
        images = [visible, thermal]
        if self._kind == "one camera" and visible is not None and thermal is not None:
            return (None, thermal, 1.0) if self._camera else (visible, None, 1.0)
        if self._kind == "blackout" and hidden:
            return None, None, 0.0
        if box is None or self._kind in ("nothing", "one camera") or not hidden:
            return visible, thermal, 1.0
        for camera, image in enumerate(images):
            if image is not None:
                images[camera] = self._paint(image, box, hidden)
        return images[0], images[1], 1.0 if self._kind == "blur" else 1 - hidden

    def _noisy(self, image: Image) -> Image:
        if image is None:
            return None
        return cv2.add(image, self._rng.integers(5, size=image.shape).astype(image.dtype))

    def _paint(self, image: np.ndarray, box: Box, hidden: float) -> np.ndarray:
        spoilt, around, away = image.copy(), Box.around(box.centre, 1.3 * box.size + 4), self._away * box.size
        if self._kind == "blur":
            place = spoilt[_slices(Box.around(box.centre, 5 * box.size))]
            if place.size:
                place[:] = cv2.blur(place, (1 + round(0.4 * hidden * box.width), 1))
            return spoilt
        if self._kind == "fades":
            _copy(image, spoilt, Box.around(box.centre, 1.6 * box.size + 4), away, hidden, soft=True)
        else:
            _copy(image, spoilt, around.moved(((hidden - 1) * around.width, 0)), 2 * away, 1.0)
        return spoilt


def _slices(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = (
        max(round(v), 0) for v in (box.x, box.y, box.x + box.width, box.y + box.height)
    )
    return slice(top, bottom), slice(left, right)


def _copy(
    source: np.ndarray, into: np.ndarray, box: Box, offset: np.ndarray, opacity: float, soft: bool = False
) -> None:
    """Paint over a box what lies at this offset from it."""
    rows, columns = _slices(box)
    place = into[rows, columns]
    if not place.size:
        return
    shift = np.array([[1, 0, columns.start + offset[0]], [0, 1, rows.start + offset[1]]])
    cover = warped(source, shift, place.shape[1::-1], cv2.BORDER_REFLECT)
    down, across = ((1 - abs(np.linspace(-1, 1, n))) * 3 if soft else np.ones(n) for n in place.shape[:2])
    share = opacity * np.outer(down.clip(0, 1), across.clip(0, 1)).reshape(
        *place.shape[:2], *[1] * (place.ndim - 2)
    )
    place[:] = place + share * (cover.astype(np.float32) - place)

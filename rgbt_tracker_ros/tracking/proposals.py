"""Proposals: things that move against the ground or stand out warm, of no class in particular."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import scaling
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import IDENTITY, Box
from rgbt_tracker_ros.tracking.background import Background

AREA = 256 * 192  # pixels of a thumbnail


class Proposal(NamedTuple):
    box: Box  # in the reference image
    score: float  # 0 to 1


class Proposer:
    """Is shown every frame, and does nothing with it until it is asked."""

    def __init__(self) -> None:
        self._frame: Frame | None = None
        self._motion, self._elapsed = IDENTITY, 0.0  # since it was last asked
        self._backgrounds: dict[tuple[int, tuple[int, int]], Background] = {}
        self._proposals: list[Proposal] | None = []

    def note(self, frame: Frame) -> None:
        self._frame, self._proposals = frame, None
        self._motion, self._elapsed = frame.motion @ self._motion, self._elapsed + frame.elapsed

    def propose(self) -> list[Proposal]:
        """For the frame last noted, best first."""
        if self._proposals is None:
            assert self._frame
            self._proposals = self._search(self._frame) if any(self._frame.views) else []
        return list(self._proposals)

    def _search(self, frame: Frame) -> list[Proposal]:
        shrink = (frame.size[0] * frame.size[1] / AREA) ** 0.5
        width, height = size = round(frame.size[0] / shrink), round(frame.size[1] / shrink)
        grow, change = scaling(size, frame.size), np.zeros((height, width), np.float32)
        for camera, view in enumerate(frame.views):
            if view:
                picture = view.thumbnail(frame.size, size)
                background = self._backgrounds.setdefault((camera, size), Background(picture))
                motion = np.linalg.inv(grow) @ self._motion @ grow
                change = np.maximum(change, background.subtract(picture, motion, self._elapsed))
        self._motion, self._elapsed = IDENTITY, 0.0
        mask = cv2.dilate((change > 1).astype(np.uint8), np.ones((5, 5), np.uint8))
        blobs = sorted(cv2.connectedComponentsWithStats(mask)[2][1:].tolist(), key=lambda blob: -blob[4])
        return [Proposal(Box(*box).mapped(grow), area / (area + 100)) for *box, area in blobs if area > 40]

"""A pair's messages as arrays."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.cameras.stream import Shot

Images = tuple[np.ndarray | None, np.ndarray | None]


class Decoding(NamedTuple):
    """Stands in for a message that another thread has begun to decode."""

    header: Any
    data: Any
    image: Future[np.ndarray]


class PairDecoder:
    """Decodes each image once, although a slow camera's goes into several pairs. For one thread."""

    def __init__(self) -> None:
        self.errors = ["", ""]  # why each camera's last message could not be decoded
        self.broken = [0, 0]  # how many could not
        self._shots: list[Shot | None] = [None, None]
        self._images: list[np.ndarray | None] = [None, None]

    def decode(self, pair: Pair) -> Images:
        """An image that is absent or broken is None."""
        for camera, shot in enumerate(pair.shots):
            if shot is self._shots[camera]:
                continue
            try:
                self._images[camera], self.errors[camera] = _image(shot.message) if shot else None, ""
            except ValueError as error:
                self._images[camera], self.errors[camera] = None, str(error)
                self.broken[camera] += 1
            self._shots[camera] = shot
        return self._images[VISIBLE], self._images[THERMAL]


def _image(message: Any) -> np.ndarray:
    return message.image.result() if isinstance(message, Decoding) else decode(message)

"""Read a video file for each camera, and write annotated video."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import check_size
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.recordings.recording import DEFAULT_RATE, Images

VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".mpg", ".wmv", ".ts"}
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
LENGTH_SLACK = 0.5  # s; some containers only estimate their frame count, from the duration

log = logging.getLogger(__name__)


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._capture() as capture:
            self.length = max(round(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            rate = capture.get(cv2.CAP_PROP_FPS)
            width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_size(round(width), round(height), str(path))
        self.rate = rate if 0 < rate < 1e4 else DEFAULT_RATE

    def sample(self, rate: float, start: int) -> Iterator[np.ndarray]:
        """The nearest picture at each tick of a clock with this rate, from tick `start` to the end."""
        with self._capture() as capture:
            grabbed = 0
            for tick in count(start):
                # Seeking is not exact in every codec, so skipped frames are grabbed.
                while grabbed <= round(tick * self.rate / rate):
                    if not capture.grab():
                        if grabbed < self.length - LENGTH_SLACK * self.rate:
                            raise ValueError(
                                f"{self.path} is truncated or damaged: it ends after {grabbed} of its "
                                f"{self.length} frames"
                            )
                        return
                    grabbed += 1
                yield capture.retrieve()[1]

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        if not self.path.is_file():
            raise ValueError(f"{self.path} is not a file")
        capture = cv2.VideoCapture(str(self.path.resolve()))
        try:
            if not capture.isOpened():
                raise ValueError(f"{self.path} is truncated, or is not a video that OpenCV can read")
            yield capture
        finally:
            capture.release()


class VideoPair:
    """Two videos that start together. The visible one, if there is one, sets the frames."""

    def __init__(self, path: Path, visible: Path | None, thermal: Path | None) -> None:
        self.path = path
        self.videos = [Video(file) if file else None for file in (visible, thermal)]
        present = [video for video in self.videos if video]
        self._lead = present[0]
        self.rate, self.cameras = self._lead.rate, (visible is not None, thermal is not None)
        durations = [video.length / video.rate for video in present]
        if max(durations) - min(durations) > LENGTH_SLACK:
            log.warning("%s lasts %.1f s but %s lasts %.1f s", visible, durations[0], thermal, durations[1])

    def __len__(self) -> int:
        return self._lead.length

    def frames(self, start: int = 0) -> Iterator[Images]:
        streams = [video.sample(self.rate, start) if video else iter(()) for video in self.videos]
        for number in count(start):
            images = [next(stream, None) for stream in streams]
            if images[self.videos.index(self._lead)] is None:
                return
            yield Images(number, number / self.rate, *images)


@contextmanager
def write_video(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Gives a function that appends a BGR picture. The file appears when the block ends."""
    if path.suffix.lower() not in CODECS:
        raise ValueError(f"cannot write the video {path}: end its name with one of {', '.join(CODECS)}")
    codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
    writer = cv2.VideoWriter()

    def append(picture: np.ndarray) -> None:
        if not writer.isOpened() and not writer.open(str(scratch), codec, rate, picture.shape[1::-1]):
            raise ValueError(f"this OpenCV cannot write {path}; try a name that ends in .avi")
        writer.write(picture)

    with atomic_path(path) as scratch:
        try:
            yield append
        finally:
            writer.release()

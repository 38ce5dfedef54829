"""A video file for each camera, paired by time."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.recordings.recording import Images
from rgbt_tracker_ros.recordings.video_file import VideoFile

VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".nut"}
VIDEO_SUFFIXES |= {".ts", ".mts", ".m2ts", ".y4m"}
VIDEO_SUFFIXES |= {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}  # bare streams
CODEC_DELAY = 0.2  # s by which a codec alone can put off a file's first time
LENGTH_SLACK = 0.5  # s
LONGEST_STEP = 0.25  # s between two pictures of a video whose rate varies; more is a gap
VISIBLE_GAP = 2.5  # periods without a visible frame, after which thermal ones stand in

log = logging.getLogger(__name__)


class VideoPair:
    """The visible video, if there is one, sets the frames and their numbers."""

    def __init__(self, path: Path, visible: Path | None, thermal: Path | None) -> None:
        self.path, self.cameras = path, (visible is not None, thermal is not None)
        videos = [VideoFile(file) for file in (visible, thermal) if file]
        rates = [video.rate for video in videos if video.rate]
        if not rates:
            raise ValueError(
                f"{videos[0].path} states no frame rate; give it one, as with "
                f"`ffmpeg -r 30 -i {videos[0].path.name} -c copy video.mp4`"
            )
        for video in videos:
            video.rate = video.rate or rates[0]
        self.rate = rates[0]
        self._lead, self._partner = videos[0], videos[1] if visible and thermal else None
        self._warned: set[str] = set()

    def __len__(self) -> int:
        return len(self._lead)

    def frames(self, start: int = 0) -> Iterator[Images]:
        lead = self.cameras.index(True)
        return (images for images in self.instants(start) if images[2 + lead] is not None)

    def instants(self, start: int = 0) -> Iterator[Images]:
        """The frames and, through a gap in the visible video, the thermal pictures under the last number."""
        thermal = _Playhead(self._partner, self._delay) if self._partner else None
        last = 0.0
        # Seeking is not exact in every codec, so the frames before the start are decoded too.
        for number, (time, frame) in enumerate(self._lead.frames()):
            if number >= start:
                if thermal and number > start and time - last > VISIBLE_GAP / self.rate:
                    for between, picture in thermal.between(last + 0.5 / self.rate, time - 0.5 / self.rate):
                        yield Images(number - 1, between, None, picture)
                picture, partner = self._lead.picture(frame), thermal.at(time) if thermal else None
                if thermal and partner is None:
                    self._warn("gap", f"{thermal.video.path} has no picture at {time:.2f} s")
                yield Images(number, time, *((picture, partner) if self.cameras[0] else (None, picture)))
            last = time
        if thermal and thermal.at(last + LENGTH_SLACK + 2 * thermal.video.period) is not None:
            self._warn("length", f"{thermal.video.path} goes on after {self._lead.path} ends at {last:.1f} s")

    @cached_property
    def _delay(self) -> float:
        """Of the thermal video. Two files start together, unless on their own clocks they end together."""
        assert self._partner is not None
        delay = self._partner.start - self._lead.start
        if abs(delay) < CODEC_DELAY:
            return 0.0
        return delay if abs(delay + self._partner.duration - self._lead.duration) < abs(delay) / 2 else 0.0

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            log.warning("%s", text)


class _Playhead:
    """Moves forwards through a video."""

    def __init__(self, video: VideoFile, delay: float) -> None:
        self.video = video
        self._frames = ((time + delay, frame) for time, frame in video.frames())
        self._previous = -math.inf
        self._current = next(self._frames)
        self._coming: tuple | None = None
        self._picture: np.ndarray | None = None
        self._damage: ValueError | None = None
        self._look_ahead()

    def at(self, time: float) -> np.ndarray | None:
        """The nearest picture, unless the time lies in a gap or outside the video."""
        while self._coming and self._coming[0] - time < time - self._current[0]:
            self._advance()
        if self._damage and time - self._current[0] > self.video.period / 2:
            raise self._damage
        now = self._current[0]
        neighbour = self._previous if time < now else self._coming[0] if self._coming else math.inf
        near = abs(neighbour - now) <= LONGEST_STEP or abs(time - now) < 0.9 * self.video.period
        return self._converted() if near else None

    def between(self, start: float, end: float) -> Iterator[tuple[float, np.ndarray]]:
        while self._coming and self._coming[0] < end:
            self._advance()
            if self._current[0] > start:
                yield self._current[0], self._converted()

    def _converted(self) -> np.ndarray:
        if self._picture is None:
            self._picture = self.video.picture(self._current[1])
        return self._picture

    def _advance(self) -> None:
        assert self._coming is not None
        self._previous, self._current, self._picture = self._current[0], self._coming, None
        self._look_ahead()

    def _look_ahead(self) -> None:
        try:
            self._coming = next(self._frames, None)
        except ValueError as error:  # kept until the pictures before it have been used
            self._coming, self._damage = None, error

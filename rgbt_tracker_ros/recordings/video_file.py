"""One video file's pictures, in the depth that was stored and at the container's own times."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from rgbt_tracker_ros.cameras.images import check_size
from rgbt_tracker_ros.cameras.video_frames import frame_to_array
from rgbt_tracker_ros.recordings.recording import DEFAULT_RATE
from rgbt_tracker_ros.recordings.truncation import is_cut

NO_TIMESTAMPS = 0x80  # FFmpeg's AVFMT_NOTIMESTAMPS, which marks a bare stream
RATE_SAMPLE = 64  # frames
CLOCK_RESTART = 0.5  # s by which times fall where two recordings were joined
LEAST_STEP = 0.001  # s

log = logging.getLogger(__name__)


class VideoFile:
    """`rate` is None for a bare stream that states none. It must be set before the frames are read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._warned = False
        with self._open() as (container, stream):
            codec, demuxer = stream.codec_context, container.format.name
            if not codec.width:
                raise ValueError(f"{path} is truncated, or is not a video: it has no picture")
            check_size(codec.width, codec.height, str(path))
            self.cut = is_cut(path, demuxer)
            self._bare = bool(int(container.format.flags) & NO_TIMESTAMPS) or demuxer.endswith("_pipe")
            self._unordered = demuxer == "avi"  # it keeps times only in the order of decoding
            self._stated = stream.frames, (container.duration or 0) / av.time_base
            if self._bare:
                self.rate = float(codec.framerate) if codec.framerate else None
                self.start = 0.0
            else:
                times = sorted(islice(self._packet_times(container, stream), RATE_SAMPLE))
                self.rate = _usual_rate(times, float(stream.guessed_rate or DEFAULT_RATE))
                self.start = times[0] if times else 0.0  # on the file's own clock

    def __len__(self) -> int:
        """Of a cut file, as many frames as it should have, so that its labels still fit."""
        frames, duration = self._stated
        return max(len(self._times), (frames or round(duration / self.period)) if self.cut else 0)

    @property
    def period(self) -> float:
        assert self.rate is not None
        return 1 / self.rate

    @property
    def duration(self) -> float:
        if self._bare or not self._times:
            return len(self._times) * self.period
        return max(self._times) - self.start + self.period

    def frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each frame with its time, which rises from 0. `picture` converts those that are needed."""
        origin, time = None, -self.period
        for frame in self._decode():
            ticks = None if self._bare else frame.dts if self._unordered else frame.pts
            if ticks is None:
                time += self.period
            else:
                stated = float(ticks * frame.time_base)
                if origin is None or stated - origin < time - CLOCK_RESTART:
                    origin = stated - (time + self.period)
                time = max(stated - origin, time + min(LEAST_STEP, self.period))
            yield time, frame

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        """Turned as a player shows it."""
        check_size(frame.width, frame.height, str(self.path))
        return np.ascontiguousarray(np.rot90(frame_to_array(frame), self._quarter_turns))

    @cached_property
    def _quarter_turns(self) -> int:
        matrix = next(self._decode()).side_data.get("DISPLAYMATRIX")
        cosine, sine = (1, 0) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:2].tolist()
        return round(-math.atan2(sine, cosine) / (math.pi / 2))

    @cached_property
    def _times(self) -> list[float]:
        with self._open() as (container, stream):
            return list(self._packet_times(container, stream))

    def _packet_times(self, container: Any, stream: Any) -> Iterator[float]:
        """Of the frames that will be shown, without decoding them."""
        try:
            for packet in _packets(container, stream):
                if not packet.is_discard:
                    ticks = packet.dts if self._unordered or packet.pts is None else packet.pts
                    yield float((ticks or 0) * stream.time_base)
        except av.FFmpegError:
            self.cut = True  # `frames` reports it, after the frames that come before

    def _decode(self) -> Iterator[Any]:
        count, damage, packet, frame = 0, "", None, None
        with self._open() as (container, stream):
            codec = stream.codec_context
            try:
                for packet in _packets(container, stream):
                    if packet.is_corrupt and self.cut:
                        break
                    for frame in codec.decode(packet):
                        count += 1
                        yield self._checked(frame, stream, count)
            except av.FFmpegError as error:
                damage = f" ({error.strerror})"
            # The last frames of a cut file may be smeared, or follow one that is missing.
            if not (self.cut or damage) or not codec.has_b_frames:
                for frame in codec.decode(None):
                    count += 1
                    yield self._checked(frame, stream, count)
        # Where the container's structure does not show a cut, its last picture does.
        broken_off = any(last is not None and last.is_corrupt for last in (packet, frame))
        if self.cut or damage or broken_off or not count:
            raise ValueError(f"{self.path} is truncated or damaged: it ends after {count} frames{damage}")

    def _checked(self, frame: Any, stream: Any, count: int) -> Any:
        frame.time_base = stream.time_base  # which those that the decoder held back lack
        if frame.is_corrupt and not self._warned:
            self._warned = True
            log.warning("%s has damaged pictures, the first at frame %d", self.path, count - 1)
        return frame

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        if not self.path.is_file():
            raise ValueError(f"{self.path} is not a file")
        try:
            container = _open_container(self.path)
        except av.FFmpegError as error:
            if isinstance(error, PermissionError):
                raise
            raise ValueError(f"{self.path} is truncated, or is not a video that FFmpeg can read") from None
        with container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise ValueError(f"{self.path} has no video that FFmpeg can decode")
            yield container, container.streams.video[0]


def _open_container(path: Path) -> Any:
    name = str(path.resolve())  # whole, so that no name is taken for a protocol
    try:
        return av.open(name)
    except UnicodeError:  # a title that is not UTF-8. Only a PyAV that minds it has this argument
        return av.open(name, metadata_errors="replace")  # type: ignore[call-overload]


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    """A recording of a live stream starts between key frames, with packets that give no picture."""
    packets = (packet for packet in container.demux(stream) if packet.size)
    return dropwhile(lambda packet: not packet.is_keyframe and container.format.name == "mpegts", packets)


def _usual_rate(times: list[float], stated: float) -> float:
    """The stated rate is exact where times are rounded, but can be anything if the rate varies."""
    period = float(np.median(np.diff(times))) if len(times) > 1 else 0
    return 1 / period if period and abs(period - 1 / stated) > LEAST_STEP else stated

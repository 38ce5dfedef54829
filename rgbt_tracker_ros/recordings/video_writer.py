"""Write video in forms that browsers play: H.264, or VP9 for those built without that codec."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from rgbt_tracker_ros.core.files import atomic_path, writing

MUXERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi", ".webm": "webm"}
H264 = {
    "preset": "ultrafast",
    "crf": "20",
    "bf": "0",  # AVI cannot hold the times of reordered frames
    # The first two keep the file small. The matrix is what the conversion uses; players guess another for HD.
    "x264-params": "cabac=1:deblock=1:colormatrix=smpte170m",
}
KEY_INTERVAL = 30  # pictures of VP9, so that a seek is quick
VP9 = {"deadline": "realtime", "cpu-used": "8", "crf": "30", "lag-in-frames": "0", "g": str(KEY_INTERVAL)}
VP9 |= {"colorspace": "smpte170m"}
VP9_PICTURE = 56_000  # bits at most, on average
BACKLOG = 4  # pictures that may wait for the encoder


class VideoWriter:
    """Draws and encodes on a thread of its own, so a failure is raised by a later call."""

    def __init__(self, container: Any, path: Path, rate: float, thread: ThreadPoolExecutor) -> None:
        self._container, self._path, self._thread = container, path, thread
        self._backlog: deque[Future[None]] = deque()
        self._rate = Fraction(rate).limit_denominator(1001)
        webm = container.format.name == "webm"
        codec, options = (
            ("libvpx-vp9", VP9 | {"b": f"{VP9_PICTURE * rate:.0f}"}) if webm else ("libx264", H264)
        )
        self._stream = container.add_stream(codec, self._rate, options=options)
        self._origin: float | None = None
        self._tick = -1

    def append(self, picture: np.ndarray, time: float = 0.0) -> None:
        """A BGR picture. It follows the last by one period, or by more if their times in seconds say so."""
        kept = picture.copy()
        self.append_drawn(lambda: kept, time)

    def append_drawn(self, draw: Callable[[], np.ndarray], time: float = 0.0) -> None:
        """Like `append`, with the picture that `draw` will return."""
        self._backlog.append(self._thread.submit(lambda: self._encode(draw(), time)))
        self._wait(BACKLOG)

    def finish(self) -> None:
        self._wait(0)
        if self._origin is None:
            raise ValueError(f"there is no picture to write to {self._path}")
        with writing(self._path):
            self._container.mux(self._stream.encode(None))
            self._container.close()

    def _wait(self, backlog: int) -> None:
        while len(self._backlog) > backlog:
            self._backlog[0].result()  # a failure stays, so that `finish` keeps no video with a hole
            self._backlog.popleft()

    def _encode(self, picture: np.ndarray, time: float) -> None:
        height, width = picture.shape[:2]
        if height % 2 or width % 2:  # 4:2:0 needs even sides
            picture = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
        if self._origin is None:
            codec, self._origin = self._stream.codec_context, time
            codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, "yuv420p"
        self._tick = max(self._tick + 1, round((time - self._origin) * self._rate))
        frame.pts, frame.time_base = self._tick, 1 / self._rate
        with writing(self._path):
            self._container.mux(self._stream.encode(frame))


@contextmanager
def write_video(path: Path, rate: float) -> Iterator[VideoWriter]:
    """The file appears when the block ends."""
    muxer = MUXERS.get(path.suffix.lower())
    if muxer is None:
        raise ValueError(f"cannot write the video {path}: end its name with one of {', '.join(MUXERS)}")
    options = {"movflags": "+faststart"} if muxer in {"mp4", "mov"} else {}  # it plays while it downloads
    with atomic_path(path) as scratch:
        container = av.open(str(scratch), "w", muxer, container_options=options)
        try:
            with ThreadPoolExecutor(1) as thread:
                writer = VideoWriter(container, path, rate, thread)
                yield writer
                writer.finish()
        except BaseException:
            with suppress(av.FFmpegError):  # the first failure is the one to report
                container.close()
            raise

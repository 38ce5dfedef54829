"""Decode a topic of video packets, such as H.264 or H.265, into messages like sensor_msgs/Image."""

from __future__ import annotations

from typing import Any, NamedTuple

import av
import numpy as np

from rgbt_tracker_ros.cameras.decoding import Unreadable
from rgbt_tracker_ros.cameras.images import MAX_IMAGE_SIDE, grey
from rgbt_tracker_ros.cameras.video_frames import frame_to_array, plane

# FFmpeg's decoder for each codec, and what an encoder's or a format's name holds if it is of that codec.
DECODERS = {
    "h264": ("264", "avc"),
    "hevc": ("265", "hevc"),
    "vp8": ("vp8",),
    "vp9": ("vp9",),
    "libdav1d": ("av1",),
}
MAX_PENDING = 32  # packets; no codec holds a picture back for longer
WAITING = "the video is waiting for a key frame; if that takes long, lower the encoder's gop_size"
LOST = "video packets were lost, so the pictures are left out until the next key frame; use reliable QoS"


class Header(NamedTuple):
    stamp: Any
    frame_id: str


class Picture(NamedTuple):
    """The fields of a sensor_msgs/Image."""

    header: Any
    height: int
    width: int
    encoding: str
    data: np.ndarray
    step: int = 0
    is_bigendian: bool = False


def is_video(message: Any) -> bool:
    """An FFMPEGPacket, a foxglove CompressedVideo, or a CompressedImage whose format is a video codec."""
    if hasattr(message, "pts") or hasattr(message, "timestamp"):
        return True
    return _known_decoder(getattr(message, "format", "")) is not None


def header_of(message: Any) -> Any:
    """A CompressedVideo has its stamp and frame without a header."""
    return message.header if hasattr(message, "header") else Header(message.timestamp, message.frame_id)


class PacketDecoder:
    """One topic's decoder. Give it every message in the order received, from one thread at a time."""

    def __init__(self) -> None:
        self._context: Any = None
        self._encoding = ""
        self._sent = 0
        self._pending: dict[int, tuple[Any, int | None]] = {}  # header and pts, by the packet's number
        self._last_pts: int | None = None
        self._counting = False  # whether pts has been seen to count the pictures
        self._fault = WAITING  # why pictures cannot be trusted now

    def decode(self, message: Any) -> list[Any]:
        """The pictures that are now complete, in the order taken, each with its own packet's header.

        An `Unreadable` stands for each that cannot be had. A message that is not video passes through.
        """
        if not is_video(message):
            return [message]
        header, encoding = (
            header_of(message),
            getattr(message, "encoding", None) or getattr(message, "format", ""),
        )
        pictures = self.flush() if encoding != self._encoding else []
        if self._context is None:
            try:
                self._context, self._encoding = _open_decoder(encoding), encoding
            except ValueError:
                fault = f"the video codec {encoding!r} is unknown; publish H.264 or H.265"
                return [*pictures, Unreadable(header, fault)]
        if not len(message.data):  # FFmpeg would take it for the end of the stream
            return pictures
        self._sent += 1
        packet = av.Packet(bytes(message.data))
        packet.pts = self._sent
        self._pending[self._sent] = header, getattr(message, "pts", None)
        self._pending.pop(self._sent - MAX_PENDING, None)
        try:
            pictures += self._pictures(packet)
        except av.FFmpegError:
            # Parameter sets that come in a message of their own are refused too, though they are kept.
            self._pending.pop(self._sent, None)
            self._fault = self._fault or LOST
            pictures.append(Unreadable(header, self._fault))
        return pictures

    def flush(self) -> list[Any]:
        """The pictures held back at the end of a recording. The next packet starts a new stream."""
        try:
            return self._pictures(None) if self._context else []
        except av.FFmpegError:
            return []
        finally:
            self._context, self._last_pts, self._fault = None, None, WAITING
            self._pending.clear()

    def _pictures(self, packet: Any) -> list[Any]:
        pictures: list[Any] = []
        for frame in self._context.decode(packet):
            if frame.pts not in self._pending:
                continue
            header, pts = self._pending.pop(frame.pts)
            # The decoder hides a loss by smearing the pictures that follow, which would mislead a tracker.
            if self._skipped(pts) or frame.is_corrupt:
                self._fault = self._fault or LOST
            if frame.key_frame and not frame.is_corrupt:
                self._fault = ""
            pictures.append(Unreadable(header, self._fault) if self._fault else self._picture(header, frame))
        return pictures

    def _skipped(self, pts: int | None) -> bool:
        last, self._last_pts = self._last_pts, pts
        if pts is None or last is None:
            return False
        self._counting |= pts == last + 1
        return self._counting and pts != last + 1

    def _picture(self, header: Any, frame: av.VideoFrame) -> Picture:
        # The long form is "codec;pixel format;encoding given to the encoder;camera's encoding".
        given, original = [*self._encoding.split(";"), "", "", ""][2:4]
        if given.startswith("bayer"):  # the mosaic is stored as the luma
            image, encoding = plane(frame, 0).copy(), given
        else:
            image = frame_to_array(frame)
            image = grey(image) if original.startswith("mono") else image
            encoding = f"{'bgr' if image.ndim == 3 else 'mono'}{8 * image.itemsize}"
        data = np.ascontiguousarray(image).view(np.uint8).ravel()
        return Picture(header, frame.height, frame.width, encoding, data)


def _known_decoder(encoding: str) -> str | None:
    name = encoding.lower()
    return next((decoder for decoder, marks in DECODERS.items() if any(m in name for m in marks)), None)


def _open_decoder(encoding: str) -> Any:
    name = encoding.partition(";")[0].strip().lower()
    context: Any = av.CodecContext.create(_known_decoder(encoding) or name.partition("_")[0], "r")
    if context.type != "video":
        raise ValueError(name)
    context.thread_count = 1  # each further thread would hold one more picture back
    context.options = {"max_pixels": str(MAX_IMAGE_SIDE**2)}
    return context

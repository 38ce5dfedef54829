"""Decode a topic of video packets, such as H.264 or H.265, into messages like sensor_msgs/Image."""

from __future__ import annotations

from typing import Any, NamedTuple

import av
import numpy as np

from rgbt_tracker_ros.cameras.decoding import Unreadable
from rgbt_tracker_ros.cameras.images import MAX_IMAGE_SIDE, grey
from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.cameras.video_frames import frame_to_array, plane
from rgbt_tracker_ros.cameras.video_loss import FrameNumbers, PtsCounter, has_picture

# FFmpeg's decoder for each codec, and what an encoder's or a format's name holds if it is of that codec.
DECODERS = {
    "h264": ("264", "avc"),
    "hevc": ("265", "hevc"),
    "vp8": ("vp8",),
    "vp9": ("vp9",),
    "libdav1d": ("av1",),
}
MAX_DELAY = 32  # packets; no codec holds a picture back for longer
PATIENCE = 10  # packets that a picture is waited for while the stream is broken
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
        self._encoding = ""
        self._sent = 0  # packets
        self._newest = 0  # of the stamps handed on
        self._restart()

    def _restart(self) -> None:
        self._context: Any = None
        self._pending: dict[int, tuple[Any, int | None]] = {}  # header and pts, by the packet's number
        self._frame_numbers, self._pts = FrameNumbers(), PtsCounter()
        # Pictures from this packet on cannot be trusted, for this reason, until there is a key frame.
        self._broken_from, self._fault = 0, WAITING

    def decode(self, message: Any) -> list[Any]:
        """The pictures that are now complete, in the order taken, each with its own packet's header.

        `Unreadable`s stand for those that cannot be had. A message that is not video passes through.
        """
        if not is_video(message):
            return [message]
        header, data = header_of(message), bytes(message.data)
        encoding = getattr(message, "encoding", None) or getattr(message, "format", "")
        pictures = self.flush() if encoding != self._encoding else []
        if self._context is None:
            try:
                self._context, self._encoding = _open_decoder(encoding), encoding
            except ValueError:
                fault = f"the video codec {encoding!r} is unknown; publish H.264 or H.265"
                return [*pictures, Unreadable(header, fault)]
        if not data:  # FFmpeg would take it for the end of the stream
            return pictures
        self._sent += 1
        self._pending[self._sent] = header, getattr(message, "pts", None)
        if self._context.name == "h264" and self._frame_numbers.skipped(data):
            self._break(self._sent)
        packet = av.Packet(data)
        packet.pts = self._sent
        try:
            pictures += self._pictures(packet)
        except av.FFmpegError:
            # Parameter sets that come in a message of their own are refused too, though they are kept.
            self._pending.pop(self._sent, None)
            if self._fault or self._context.name != "h264" or has_picture(data):
                self._break(self._sent)
                pictures += self._unreadable(header)
        # Some decoders drop what they cannot decode without a word.
        for number in [
            n for n in self._pending if n <= self._sent - (PATIENCE if self._fault else MAX_DELAY)
        ]:
            header, _ = self._pending.pop(number)
            pictures += self._unreadable(header) if self._fault else []
        return pictures

    def flush(self) -> list[Any]:
        """The pictures held back at the end of a recording. The next packet starts a new stream."""
        try:
            return self._pictures(None) if self._context else []
        except av.FFmpegError:
            return []
        finally:
            self._restart()

    def _pictures(self, packet: Any) -> list[Any]:
        """A decoder hides a loss by smearing the pictures that follow, which would mislead a tracker."""
        pictures: list[Any] = []
        for frame in self._context.decode(packet):
            number = frame.pts or 0
            header, pts = self._pending.pop(number, (None, None))
            if frame.is_corrupt or (self._context.name != "h264" and self._pts.skipped(pts)):
                self._break(number)
            if frame.key_frame and not frame.is_corrupt and number >= self._broken_from:
                self._fault = ""
            if header is None:
                continue
            if self._fault and number >= self._broken_from:
                pictures += self._unreadable(header)
            else:
                self._newest = stamp_of(header.stamp)
                pictures.append(self._picture(header, frame))
        return pictures

    def _break(self, number: int) -> None:
        if not self._fault:
            self._broken_from, self._fault = number, LOST

    def _unreadable(self, header: Any) -> list[Unreadable]:
        """None for a B frame whose turn has passed, as its stamp would look like a jump in time."""
        if 0 < self._newest - stamp_of(header.stamp) < SECOND:
            return []
        self._newest = stamp_of(header.stamp)
        return [Unreadable(header, self._fault)]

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
        return Picture(header, image.shape[0], image.shape[1], encoding, data)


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

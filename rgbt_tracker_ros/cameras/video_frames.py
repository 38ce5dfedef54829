"""A decoded video frame as an array, in the depth that it was stored in."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.stacked import temperature_half, unstacked

if TYPE_CHECKING:
    from av import VideoFrame


def frame_to_array(frame: VideoFrame) -> np.ndarray:
    """Grey or BGR; 16 bits where the frame has more than 8. A stacked thermal frame gives its useful half."""
    if frame.format.name == "yuyv422":
        rows = np.frombuffer(memoryview(frame.planes[0]), np.uint8).reshape(frame.height, -1, 2)
        if (temperatures := temperature_half(rows[:, : frame.width])) is not None:
            return temperatures.copy()
    return unstacked(_pixels(frame))


def _pixels(frame: VideoFrame) -> np.ndarray:
    """Grey values are not rescaled."""
    name, deep = frame.format.name, frame.format.components[0].bits > 8
    if name.startswith("gray"):
        return plane(frame, 0).copy()
    if not deep:
        return frame.to_ndarray(format="bgr24")
    # Raw counts are often stored as the luma of a colour format, whose conversion would clip them.
    if name.startswith("yuv") and not any(np.ptp(plane(frame, index)) for index in (1, 2)):
        return plane(frame, 0).copy()
    return cv2.cvtColor(frame.to_ndarray(format="rgb48le"), cv2.COLOR_RGB2BGR)


def plane(frame: VideoFrame, index: int) -> np.ndarray:
    """One plane of a grey or planar frame, without its padding."""
    kind = "f" if frame.format.name.startswith("grayf") else "u"
    order = ">" if frame.format.is_big_endian else "<"
    dtype = np.dtype(f"{order}{kind}{(frame.format.components[index].bits + 7) // 8}")
    data = frame.planes[index]
    values = np.ndarray(
        (data.height, data.width), dtype, memoryview(data), 0, (data.line_size, dtype.itemsize)
    )
    return values.astype(dtype.newbyteorder("="), copy=False)

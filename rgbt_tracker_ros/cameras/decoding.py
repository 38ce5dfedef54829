"""sensor_msgs/Image and CompressedImage, from rclpy or rosbags, as grey or BGR arrays."""

from __future__ import annotations

import io
import re
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import as_image, check_size
from rgbt_tracker_ros.cameras.stacked import temperature_half, unstacked

_DEPTHS = {"8u": "u1", "8s": "i1", "16u": "u2", "16s": "i2", "32s": "i4", "32f": "f4", "64f": "f8"}
_TO_BGR = {"mono": (1, None), "bgr": (3, None), "rgb": (3, cv2.COLOR_RGB2BGR)}
_TO_BGR |= {"bgra": (4, cv2.COLOR_BGRA2BGR), "rgba": (4, cv2.COLOR_RGBA2BGR)}
# OpenCV names a mosaic by its second row, so ROS's rggb is its BG.
_TO_BGR |= {"bayer_rggb": (1, cv2.COLOR_BayerBG2BGR), "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR)}
_TO_BGR |= {"bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR), "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR)}

# encoding: element type, channels, and the OpenCV conversion to BGR
_PACKED: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{8 * size}": (f"u{size}", *rest) for name, rest in _TO_BGR.items() for size in (1, 2)},
    **{f"{name}c{n}": (depth, n, None) for name, depth in _DEPTHS.items() for n in (1, 3, 4)},
    **dict.fromkeys(("uyvy", "yuv422"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2", "8uc2"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
}
_SEMIPLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_DEPTH_HEADER = struct.Struct("<iff")  # what compressed_depth_image_transport puts before the PNG


class Unreadable(NamedTuple):
    """Stands in for a picture that was sent and cannot be had, so that its camera counts as present."""

    header: Any
    fault: str
    data: bytes = b""


def decode(message: Any) -> np.ndarray:
    """The picture in a message or an array, as a view of its data where possible."""
    if isinstance(message, Unreadable):
        raise ValueError(message.fault)
    if isinstance(message, np.ndarray) or not hasattr(message, "data"):
        return unstacked(as_image(message))
    try:
        image = _decode_compressed(message) if hasattr(message, "format") else _decode_raw(message)
        return unstacked(as_image(image))
    except cv2.error as error:
        raise ValueError(f"OpenCV cannot decode the image ({error.err}); check the camera driver") from error


def _decode_raw(message: Any) -> np.ndarray:
    width, height, encoding = int(message.width), int(message.height), message.encoding.strip().lower()
    check_size(width, height)
    if encoding == "nv24":
        return _decode_nv24(message)
    if encoding in _SEMIPLANAR:
        if width % 2 or height % 2:
            raise ValueError(
                f"{encoding} needs an even width and height, not {width}x{height}; check the driver"
            )
        return cv2.cvtColor(_rows(message, "u1", height * 3 // 2, width, 1), _SEMIPLANAR[encoding])
    if encoding not in _PACKED:
        return _decode_with_cv_bridge(message)
    depth, channels, conversion = _PACKED[encoding]
    if channels == 2 and width % 2:
        raise ValueError(f"{encoding} needs an even width, not {width}; check the camera driver")
    image = _rows(message, depth, height, width, channels)
    if channels == 2 and (temperatures := temperature_half(image)) is not None:
        return temperatures
    return image if conversion is None else cv2.cvtColor(image, conversion)


def _rows(message: Any, depth: str, rows: int, width: int, channels: int) -> np.ndarray:
    dtype = np.dtype((">" if message.is_bigendian else "<") + depth)
    data, pixel = np.frombuffer(message.data, np.uint8), channels * dtype.itemsize
    step = int(message.step) or width * pixel  # some drivers leave it unset
    if step < width * pixel or data.size < step * (rows - 1) + width * pixel:
        raise ValueError(
            f"{data.size} bytes with step {message.step} cannot hold a {message.width}x{message.height} "
            f"{message.encoding} image; check the camera driver"
        )
    image: np.ndarray = np.ndarray((rows, width, channels), dtype, data, 0, (step, pixel, dtype.itemsize))
    return image if dtype.isnative and image.flags.aligned else image.astype(depth)


def _decode_nv24(message: Any) -> np.ndarray:
    """A plane of Y, then one of interleaved U and V whose rows are twice as long."""
    width, height = int(message.width), int(message.height)
    data = np.frombuffer(message.data, np.uint8)
    if data.size % (3 * height) or data.size < 3 * width * height:
        raise ValueError(
            f"{data.size} bytes cannot hold a {width}x{height} nv24 image; check the camera driver"
        )
    luma, chroma = np.split(data, [data.size // 3])
    planes = np.dstack([luma.reshape(height, -1), chroma.reshape(height, -1, 2)[..., ::-1]])[:, :width]
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR)


def _decode_with_cv_bridge(message: Any) -> np.ndarray:
    try:
        from cv_bridge import CvBridge

        return CvBridge().imgmsg_to_cv2(message, "bgr8")
    except Exception as error:  # a missing, mismatched or refusing cv_bridge each fails in its own way
        raise ValueError(
            f"unknown encoding {message.encoding!r} (cv_bridge: {error}); "
            "have the camera publish bgr8, rgb8, mono8, mono16, 32FC1, Bayer or YUV"
        ) from error


def _decode_compressed(message: Any) -> np.ndarray:
    original, _, stored = (part.strip() for part in message.format.lower().partition(";"))
    data = np.frombuffer(message.data, np.uint8)
    if "compresseddepth" in stored:
        return _decode_depth(data, original, message.format)
    image = _decode_file(data, message.format)
    if image.ndim == 2:
        mosaic = _PACKED.get(original, (None,) * 3)[2] if original.startswith("bayer") else None
        return image if mosaic is None else cv2.cvtColor(image, mosaic)
    # image_transport names the order that it converted to. TIFF it does not convert, and names none.
    order = re.search(r"\b(rgb|bgr)a?\d", stored)
    is_rgb = order[1] == "rgb" if order else original.startswith("rgb") and stored == "tiff compressed"
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if is_rgb else image


def _decode_depth(data: np.ndarray, original: str, form: str) -> np.ndarray:
    """compressed_depth_image_transport's form, which stores every value above its limit as zero."""
    if "rvl" in form:
        raise ValueError(f"{form!r} is not supported; set the publisher's compressedDepth format to png")
    image = _decode_file(data[_DEPTH_HEADER.size :], form)
    if np.count_nonzero(image) < image.size / 10:
        raise ValueError(
            "the image is black, as compressedDepth sets values above its depth_max (times 1000 for 16 bits) "
            "to zero; raise the publisher's depth_max to 65.5, or use the compressed transport with png"
        )
    if original == "32fc1":
        _, scale, offset = _DEPTH_HEADER.unpack_from(data.data)
        with np.errstate(all="ignore"):  # the inverse is stored, so a zero comes out at the limit
            return scale / (image.astype(np.float32) - offset)
    return np.where(image == 0, image.max(), image)


def _decode_file(data: np.ndarray, form: str) -> np.ndarray:
    size = stored_size(data.data)
    if size is None:
        raise ValueError(f"the {form!r} data is not a JPEG, PNG or TIFF image; publish one of these")
    check_size(*size)  # before decoding, since a few bytes can ask for gigabytes
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError(f"the {form!r} data is damaged; check the camera driver and the link")
    return image


def stored_size(data: memoryview) -> tuple[int, int] | None:
    """The width and height in an image file's header. OpenCV has no call that reads only that."""
    import imagesize  # not at the top, as `ros2 launch` loads this module on the system's Python

    size = imagesize.get(io.BytesIO(data))
    return size if min(size) > 0 else None

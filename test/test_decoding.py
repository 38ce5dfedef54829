import array
import struct
import sys
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import Scene

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.cameras.video_frames import frame_to_array

COLOUR = (40, 120, 200)
BGR = np.full((24, 34, 3), COLOUR, np.uint8)
COUNTS = np.random.default_rng(0).integers(7000, 9000, (24, 34), np.uint16)
LAYOUTS = {
    **{"mono8": ("u1", 1), "mono16": ("u2", 1), "bgr8": ("u1", 3), "bgr16": ("u2", 3), "8UC3": ("u1", 3)},
    **{"16UC1": ("u2", 1), "16SC1": ("i2", 1), "32SC1": ("i4", 1), "32FC1": ("f4", 1), "64FC1": ("f8", 1)},
}
OTHERS = ["rgb8", "rgba16", "bayer_rggb8", "bayer_gbrg16", "yuyv", "uyvy", "nv12", "nv21", "nv24", "8UC2", ""]


def raw(encoding, pixels, padding=0, big=False, size=None):
    rows = (
        pixels.astype(pixels.dtype.newbyteorder(">" if big else "<")).reshape(len(pixels), -1).view(np.uint8)
    )
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    width, height = size or pixels.shape[1::-1]
    fields = {"width": width, "height": height, "step": rows.shape[1], "is_bigendian": big}
    return SimpleNamespace(encoding=encoding, data=array.array("B", rows.tobytes()), **fields)


def compressed(form, suffix, image, prefix=b""):
    return SimpleNamespace(format=form, data=prefix + cv2.imencode(suffix, image)[1].tobytes())


@given(st.sampled_from(sorted(LAYOUTS)), st.integers(16, 40), st.integers(0, 9), st.booleans())
def test_pixels_survive_any_stride_and_byte_order(encoding, width, padding, big):
    dtype, channels = LAYOUTS[encoding]
    pixels = np.random.default_rng(width).uniform(0, 250, (17, width, channels)).astype(dtype).squeeze()
    image = decode(raw(encoding, pixels, padding, big))
    assert image.dtype == pixels.dtype
    assert np.array_equal(image, pixels)


def test_a_common_encoding_is_not_copied():
    message = raw("bgr8", BGR, padding=1)
    assert np.shares_memory(decode(message), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(
    ("encoding", "order"), [("rgb", [2, 1, 0]), ("rgba", [2, 1, 0, 0]), ("bgra", [0, 1, 2, 0])]
)
@pytest.mark.parametrize("bits", [8, 16])
def test_colour_comes_out_as_bgr(encoding, order, bits):
    assert np.array_equal(decode(raw(f"{encoding}{bits}", BGR[..., order].astype(f"u{bits // 8}"))), BGR)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_keeps_red_and_blue_apart(pattern):
    mosaic = np.tile(
        np.array([COLOUR["bgr".index(letter)] for letter in pattern], np.uint8).reshape(2, 2), (12, 17)
    )
    assert np.array_equal(decode(raw(f"bayer_{pattern}8", mosaic, padding=3)), BGR)
    assert np.array_equal(decode(raw(f"bayer_{pattern}16", mosaic.astype(np.uint16), big=True)), BGR)
    assert np.array_equal(decode(compressed(f"bayer_{pattern}8; png compressed ", ".png", mosaic)), BGR)


@pytest.mark.parametrize("encoding", ["uyvy", "yuv422", "yuyv", "yuv422_yuy2", "nv12", "nv21", "nv24"])
def test_yuv_gives_the_colour_back(encoding):
    y, u, v = 132, 81, 169  # COLOUR in BT.601's studio range
    if encoding == "nv24":
        y, v, u = cv2.cvtColor(BGR, cv2.COLOR_BGR2YCrCb)[0, 0]
        rows = np.vstack([np.full((24, 34), y), np.tile([u, v], (48, 17))])
    elif encoding.startswith("nv"):
        rows = np.vstack([np.full((24, 34), y), np.tile([u, v] if encoding == "nv12" else [v, u], (12, 17))])
    else:
        rows = np.tile([u, y, v, y] if encoding in ("uyvy", "yuv422") else [y, u, y, v], (24, 17))
    image = decode(raw(encoding, rows.astype(np.uint8), size=(34, 24)))
    assert np.abs(image.astype(int) - BGR).max() <= 3


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (compressed("rgb8; jpeg compressed bgr8", ".jpg", BGR), BGR),
        (compressed("rgb8; jpeg compressed rgb8", ".jpg", BGR[..., ::-1]), BGR),
        (compressed("", ".jpg", BGR[..., 0]), BGR[..., 0]),
        (compressed("mono16; png compressed ", ".png", COUNTS), COUNTS),
        (compressed("16UC1; tiff compressed ", ".tiff", COUNTS), COUNTS),
        (compressed("rgb8; tiff compressed ", ".tiff", BGR[..., ::-1]), BGR),
        (compressed("rgba8; tiff compressed ", ".tiff", cv2.cvtColor(BGR, cv2.COLOR_BGR2RGBA)), BGR),
        (compressed("bgr8; tiff compressed ", ".tiff", BGR), BGR),
        (compressed("rgb8; png compressed bgr8", ".png", BGR), BGR),
        (compressed("16UC1; compressedDepth png", ".png", COUNTS, bytes(12)), COUNTS),
        (compressed("mono16; compressedDepth", ".png", COUNTS, bytes(12)), COUNTS),
    ],
)
def test_compressed_images_keep_their_depth_and_colour(message, expected):
    image = decode(message)
    assert image.dtype == expected.dtype
    assert np.abs(image.astype(int) - expected).max() <= 2


def test_compressed_depth_names_its_limit_when_it_has_blacked_out_the_temperatures():
    with pytest.raises(ValueError, match="depth_max"):
        decode(compressed("mono16; compressedDepth png", ".png", 0 * COUNTS, bytes(12)))
    clipped = np.where(COUNTS > 8800, 0, COUNTS)
    image = decode(compressed("mono16; compressedDepth png", ".png", clipped, bytes(12)))
    assert np.array_equal(image, np.minimum(COUNTS, clipped.max())), "the hottest pixels stay the hottest"


def test_compressed_depth_gives_floats_back():
    degrees, scale = COUNTS.astype(np.float32) / 400, 100 * 101
    offset = 1 - scale / 60
    stored, header = (scale / degrees + offset).astype(np.uint16), struct.pack("<iff", 0, scale, offset)
    assert np.allclose(
        decode(compressed("32FC1; compressedDepth png", ".png", stored, header)), degrees, atol=0.1
    )


def stacked(size=(256, 192), gap=0, swap=False):
    """A frame as YUYV, with its picture and its temperatures in 64ths of a kelvin."""
    picture = Scene(size).render((100, 60, 20, 30))[1]
    temperatures = 18_600 + 6 * picture.astype("<u2")
    halves = [np.dstack([picture, np.full_like(picture, 128)]), temperatures[..., None].view(np.uint8)]
    first, second = halves[::-1] if swap else halves
    return np.vstack([first, np.zeros((gap, size[0], 2), np.uint8), second]), picture, temperatures


@pytest.mark.parametrize("encoding", ["yuv422_yuy2", "yuyv", "yuv422", "8UC2", "mono16"])
@pytest.mark.parametrize("form", [{}, {"swap": True}, {"gap": 2}, {"size": (384, 288)}, {"size": (640, 512)}])
def test_a_stacked_frame_gives_its_temperatures(encoding, form):
    frame, _, temperatures = stacked(**form)
    assert np.array_equal(decode(raw(encoding, frame)), temperatures)


def test_a_stacked_frame_that_was_converted_gives_its_picture():
    frame, picture, _ = stacked()
    colour = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_YUY2)
    for message in (
        raw("bgr8", colour),
        compressed("jpeg", ".jpg", colour),
        colour,
        raw("mono8", frame[..., 0]),
    ):
        image = decode(message)
        assert image.shape[:2] == picture.shape
        assert np.corrcoef(np.atleast_3d(image)[..., 0].ravel(), picture.ravel())[0, 1] > 0.95


def test_a_video_of_stacked_frames_gives_the_same_halves():
    frame, picture, temperatures = stacked()
    video_frame = av.VideoFrame.from_ndarray(frame, format="yuyv422")
    assert np.array_equal(frame_to_array(video_frame), temperatures)
    assert frame_to_array(video_frame.reformat(format="yuv420p")).shape == (*picture.shape, 3)


def test_an_upright_camera_of_the_same_shape_is_left_whole():
    visible, thermal = Scene((256, 384)).render()
    grey_yuyv = np.dstack([thermal, np.full_like(thermal, 128)])
    for message in (visible, thermal, 29_000 + thermal.astype(np.uint16), raw("yuyv", grey_yuyv)):
        assert decode(message).shape[:2] == (384, 256)


def test_an_oversized_image_is_refused_by_its_header():
    png = bytearray(compressed("png", ".png", BGR).data)
    struct.pack_into(">II", png, 16, 30_000, 20_000)
    jpeg = bytearray(compressed("jpeg", ".jpg", BGR).data)
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 20_000, 30_000)
    messages = [SimpleNamespace(format="", data=data) for data in (png, jpeg)]
    for message in [*messages, raw("bgr8", BGR, size=(30_000, 20_000))]:
        with pytest.raises(ValueError, match=r"30000x20000.*8192"):
            decode(message)


def test_cv_bridge_is_only_the_last_resort(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv_bridge", None)
    with pytest.raises(ValueError, match="unknown encoding 'p010'"):
        decode(raw("p010", COUNTS))
    bridge = SimpleNamespace(imgmsg_to_cv2=lambda message, wanted: BGR)
    monkeypatch.setitem(sys.modules, "cv_bridge", SimpleNamespace(CvBridge=lambda: bridge))
    assert np.array_equal(decode(raw("p010", COUNTS)), BGR)
    assert np.array_equal(decode(raw("mono16", COUNTS)), COUNTS)


def size_or_refusal(message):
    try:
        return decode(message).shape[1::-1]
    except ValueError as error:
        assert ";" in str(error), "a refusal gives a remedy"
        return None


@pytest.mark.parametrize("encoding", [*LAYOUTS, *OTHERS])
def test_any_raw_header_gives_its_image_or_a_refusal(encoding):
    rng = np.random.default_rng(1)
    for _ in range(100):
        width, height, step, length = (
            int(rng.choice([0, 2**32 - 1, *rng.integers(1, n, 8)])) for n in (40, 40, 200, 9000)
        )
        data = rng.bytes(length % 10_000)
        fields = {"width": width, "height": height, "step": step, "is_bigendian": width % 2}
        assert size_or_refusal(SimpleNamespace(encoding=encoding, data=data, **fields)) in (
            None,
            (width, height),
        )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
def test_damaged_compressed_data_gives_an_image_or_a_refusal(suffix):
    rng, whole = np.random.default_rng(2), compressed("", suffix, BGR).data
    for trial in range(200):
        data = np.frombuffer(whole, np.uint8)[: rng.integers(len(whole)) if trial % 2 else None].copy()
        data[rng.random(len(data)) < 0.01] = rng.integers(256)
        size = size_or_refusal(SimpleNamespace(format=suffix, data=data))
        assert size is None or max(size) <= 8192

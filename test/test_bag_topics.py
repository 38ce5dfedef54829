"""Which topics are the two cameras."""

import cv2
import numpy as np
import pytest
from recorded import frames

from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.cameras.topics import COMPRESSED_IMAGE, base_topic, camera_info_topic, is_rectified
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.bag_topics import ImageTopic, choose_topics
from rgbt_tracker_ros.recordings.bag_types import message_class
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag

THEORA = ImageTopic("", 1, "theora is not supported")
SILENT = ImageTopic("", 0, "no message was recorded")
ASTRA = {"/camera/ir/image_raw": "mono16", "/camera/depth/image_raw": "16UC1"}


def choose(topics, visible=None, thermal=None):
    facts = {name: ImageTopic(value) if isinstance(value, str) else value for name, value in topics.items()}
    return choose_topics(facts, visible, thermal)


@pytest.mark.parametrize(
    "topics",
    [
        {"/a": "rgb8", "/b": "mono16"},
        {"/a": "bayer_rggb8", "/b": "mono8"},
        {"/left/rgb": "mono8", "/cam2": "mono8"},
        {"/cam": "mono8", "/lwir/image": "mono8"},
        {"/cam": "bgr8", "/thermal/view": "rgb8"},
        {"/cam": "mono16", "/boson/image": "mono8"},
        {"/cam": "bgr8", "/thermal_image": "mono16", "/thermal_image_view": "rgb8"},
        {"/cam": "rgb8", "/b": "16UC1", "/cam/depth": "16UC1", "/x/debug_image": "bgr8"},
        {"/rig/rgb": "rgb8", "/rig/ir": "mono16"},
        {"/boson_rig/visible/image_raw": "bgr8", "/boson_rig/thermal/image_raw": "mono16"},
        {"/optris/visible_image_view": "rgb8", "/optris/thermal_image": "mono16"},
        {"/wheat_bot/camera/image_raw": "bgr8", "/wheat_bot/ir/image_raw": "mono16"},
        {"/infrastructure/cam/image_raw": "bgr8", "/thermal/image_raw": "mono16"},
        {"/zed/rgb/image_rect_color": "bgra8", "/b": "mono8", "/zed/left/image_rect_gray": "mono8"},
        {"/cam/image_color": "bgr8", "/b/image_mono": "mono8", "/cam/image_mono": "mono8"},
        {"/camera/color/image_raw": "rgb8", "/thermal/image_raw": "mono8", **ASTRA},
        {"/camera/color/image_raw": "rgb8", "/thermal/image_color": "rgb8", **ASTRA},
        {"/camera/color/image_raw": "rgb8", "/flir/image_raw": "mono8", **ASTRA},
        {"/d435/color/image": "rgb8", "/ir/image": "mono8", "/d435/infra1/image_rect_raw": "mono16"},
        {"/depth_camera/image_raw": "rgb8", "/heat": "mono16", "/depth_camera/image_z": "32FC1"},
        {"/cam": "rgb8", "/thermal/image/compressedDepth": "16UC1", "/depth/image/compressedDepth": "16UC1"},
        {
            "/cam": "rgb8",
            "/b": "mono16",
            "/cam/compressed": "rgb8",
            "/cam/theora": THEORA,
            "/b/ffmpeg": "bgr8",
        },
        {"/cam/ffmpeg": "bgr8", "/tir/compressedDepth": "16UC1", "/cam": SILENT, "/tir/compressed": "mono8"}
        | {"/tir": SILENT},
        {"/cam/compressed": ImageTopic("rgb8", 300), "/b": "mono16", "/cam": ImageTopic("rgb8", 10)},
    ],
)
def test_the_cameras_are_found_by_name_and_encoding(topics):
    assert choose(topics) == tuple(topics)[:2]


@pytest.mark.parametrize(
    ("topics", "doubt"),
    [
        ({"/front": "rgb8", "/rear": "rgb8", "/heat": "mono16"}, "which topic is the visible camera"),
        ({"/camera/color/image_raw": "rgb8", **ASTRA}, "which topic is the thermal camera"),
        ({"/rgb": "rgb8", "/cam/image/compressedDepth": "16UC1"}, "which topic is the thermal camera"),
        ({"/rgb": "rgb8", "/thermal/view": "rgb8", "/ir/raw": "mono16"}, "which topic is the thermal camera"),
        ({"/thermal_rig/rgb/image": "bgr8", "/thermal_rig/ir/image": "mono16"}, "is the visible camera"),
        ({"/lwir_uav/front/image": "bgr8", "/lwir_uav/lwir/image": "mono16"}, "is the visible camera"),
        ({"/k/hd/image_color": "bgr8", "/k/sd/image_ir": "16UC1", "/k/sd/image_depth": "16UC1"}, "thermal"),
        ({"/oak/rgb/image_raw": "bgr8", "/oak/stereo/image_raw": "16UC1"}, "is the thermal camera"),
        ({"/cam": "bgr8", "/ouster/nearir_image": "mono16"}, "is the thermal camera"),
        ({"/rgb/image": SILENT, "/heat": "mono16"}, "which topic is the visible camera"),
        ({"/rgb/overlay": "bgr8", "/heat": "mono16"}, "which topic is the visible camera"),
        ({"/rgb/image/theora": THEORA, "/heat": "mono16"}, "visible camera /rgb/image/theora cannot be read"),
        ({"/rgb": "rgb8", "/heat/theora": THEORA}, "thermal camera /heat/theora cannot be read"),
    ],
)
def test_a_doubtful_or_unread_camera_is_asked_about(topics, doubt):
    with pytest.raises(ValueError, match=doubt):
        choose(topics)


def test_topics_can_be_named_or_left_out(caplog):
    topics = {"/front": "rgb8", "/rear/ffmpeg": "bgr8", "/heat": "mono16"}
    assert choose(topics, "rear") == ("/rear/ffmpeg", "/heat")
    assert "not using /front" in caplog.text
    assert choose(topics, "none") == (None, "/heat")
    with pytest.raises(ValueError, match=r"(?s)no images on /side.*/front \(rgb8\)"):
        choose(topics, "/side")


@pytest.mark.parametrize("transport", ["", "/compressed", "/compressedDepth", "/ffmpeg", "/foxglove"])
def test_every_transport_shares_its_cameras_names(transport):
    assert base_topic(f"/a/image_rect{transport}") == "/a/image_rect"
    assert camera_info_topic(f"/a/image_rect{transport}") == "/a/camera_info"
    assert is_rectified(f"/a/image_rect_color{transport}") and is_rectified(f"/a/rect/image{transport}")
    assert not any(is_rectified(f"{name}{transport}") for name in ("/rect_cam/image_raw", "/a/unrectified"))


@pytest.mark.parametrize("limit", [65_500, 10_000])
def test_thermal_as_compressed_depth_is_used_or_its_limit_is_named(tmp_path, limit):
    with write_bag(tmp_path / "bag") as write:
        for _, stamp, visible, thermal in frames(3, 1):
            time, counts = round(stamp * SECOND), 29_000 + thermal.astype(np.uint16)
            png = np.append(np.zeros(12, np.uint8), cv2.imencode(".png", counts * (counts <= limit))[1])
            fields = {"header": messages.header(time), "format": "mono16; compressedDepth png", "data": png}
            write("/rgb/image", messages.image(fields["header"], visible), time)
            write("/thermal/image/compressedDepth", message_class(COMPRESSED_IMAGE)(**fields), time)
    if limit > 30_000:
        assert np.array_equal(list(open_recording(tmp_path / "bag").frames())[-1].thermal, counts)
    else:
        with pytest.raises(ValueError, match="depth_max"):
            open_recording(tmp_path / "bag")

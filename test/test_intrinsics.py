"""CameraInfo, checked against OpenCV's projection."""

import cv2
import numpy as np
import pytest
from recorded import command, read_boxes
from scenes import Scene

from rgbt_tracker_ros.cameras.intrinsics import IntrinsicsSettings
from rgbt_tracker_ros.recordings.bag_types import CAMERA_INFO, message_class
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag

K = np.array([[500.0, 0, 310], [0, 490, 250], [0, 0, 1]])
D = np.array([-0.3, 0.08, 0.001, 0, 0])
R = cv2.Rodrigues(np.radians([1.0, -3, 2]))[0]
P = np.array([[420.0, 0, 330, 0], [0, 420, 236, 0], [0, 0, 1, 0]])
RAY = np.array([0.25, -0.1, 1])  # in the optical frame
RAW_PIXEL = cv2.projectPoints(RAY[None], np.zeros(3), np.zeros(3), K, D)[0].ravel()
RECTIFIED_PIXEL = cv2.undistortPoints(RAW_PIXEL[None, None], K, D, R=R, P=P).ravel()


def info(binning=(0, 0), roi=(0, 0, 0, 0), do_rectify=False, **matrices):
    region = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True), do_rectify=do_rectify)
    return message_class(CAMERA_INFO)(
        width=640,
        height=480,
        binning_x=binning[0],
        binning_y=binning[1],
        roi=message_class("sensor_msgs/msg/RegionOfInterest")(**region),
        **{"k": K.ravel(), "d": D, "r": R.ravel(), "p": P.ravel()} | matrices,
    )


def ray_at(pixel, size, topic, message, **settings):
    return IntrinsicsSettings(**settings).intrinsics("visible", topic, message).undistort([pixel], size)[0]


@pytest.mark.parametrize(
    ("topic", "pixel"), [("/a/image_raw", RAW_PIXEL), ("/a/image_rect/ffmpeg", RECTIFIED_PIXEL)]
)
@pytest.mark.parametrize("binning", [(1, 1), (2, 4)])
@pytest.mark.parametrize(("roi", "do_rectify"), [((0, 0, 640, 480), False), ((200, 80, 400, 320), True)])
def test_a_pixel_gives_its_ray(topic, pixel, binning, roi, do_rectify):
    seen, size = (pixel + 0.5 - roi[:2]) / binning, np.divide(roi[2:], binning)
    assert np.allclose(ray_at(seen, size, topic, info(binning, roi, do_rectify)), RAY[:2], atol=1e-4)


def test_a_rectified_window_of_its_own_is_known_by_the_images_size():
    corners = np.array([[(200.0, 80), (600, 80), (200, 400), (600, 400)]]) - 0.5
    corners = cv2.undistortPoints(corners, K, D, R=R, P=P).reshape(4, 2) + 0.5
    seen, size = RECTIFIED_PIXEL + 0.5 - corners.min(axis=0), np.ptp(corners, axis=0).round()
    ray = ray_at(seen, size, "/a/image_rect", info(roi=(200, 80, 400, 320), do_rectify=True))
    assert np.allclose(ray, RAY[:2], atol=2e-3)


def test_the_setting_covers_a_name_that_does_not_tell():
    for topic, geometry, pixel in (("/a/image", "rectified", RECTIFIED_PIXEL), ("/a/rect", "raw", RAW_PIXEL)):
        assert np.allclose(
            ray_at(pixel + 0.5, (640, 480), topic, info(), visible_geometry=geometry), RAY[:2], atol=1e-4
        )


def test_a_driver_that_fills_in_k_alone_still_gives_rays():
    ray = ray_at((410.5, 250.5), (640, 480), "/a/image_rect", info(p=np.zeros(12), r=np.zeros(9)))
    assert np.allclose(ray, (0.2, 0))


def test_a_bags_rectified_topic_maps_a_thermal_box_by_p_in_the_dark(tmp_path):
    pinhole = info(k=P[:, :3].ravel(), d=np.zeros(5))
    with write_bag(tmp_path / "bag") as write:
        for time in (10**9, 10**9 + 33_000_000):
            visible, thermal = Scene().render((100, 200, 40, 60))
            write("/rgb/image_rect", messages.image(messages.header(time), 0 * visible), time)
            write("/lwir/image_raw", messages.image(messages.header(time), thermal), time)
            write("/rgb/camera_info", info(), time + 1)
            write("/lwir/camera_info", pinhole, time + 1)
    options = "--box", "100,200,40,60", "--box-camera", "thermal", "--output", tmp_path / "out.csv"
    assert command("track", tmp_path / "bag", *options) == 0
    assert np.allclose(read_boxes(tmp_path / "out.csv"), (100, 200, 40, 60), atol=2)

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import Scene, texture

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cameras.ego_motion import EgoMotion
from rgbt_tracker_ros.cameras.images import warped
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core import fourier
from rgbt_tracker_ros.core.geometry import iou, rotation
from rgbt_tracker_ros.core.matrices import product
from rgbt_tracker_ros.core.peaks import peaks
from rgbt_tracker_ros.filters.window import Window

places, sides = st.floats(-500, 500), st.floats(3, 500)
boxes = st.builds(Box, places, places, sides, sides)


def test_a_product_of_any_shape_is_numpys():
    rng = np.random.default_rng(0)
    for rows, depth, columns in rng.integers(1, 50, (200, 3)):
        left, right = (rng.standard_normal(shape, np.float32) for shape in ((rows, depth), (depth, columns)))
        np.testing.assert_allclose(product(left, right), left @ right, atol=1e-4)


@given(boxes, boxes)
def test_iou_is_a_symmetric_share(first, second):
    assert 0 <= iou(first, second) == iou(second, first) <= 1 + 1e-9
    assert iou(first, first) == pytest.approx(1)
    assert iou(first, first.moved((first.width / 2, 0))) == pytest.approx(1 / 3)


@given(boxes, st.floats(0.2, 5), st.floats(-5, -0.2), places)
def test_a_mapped_box_maps_back(box, across, down, offset):
    affine = np.array([[across, 0, offset], [0, down, -offset], [0, 0, 1]])
    assert box.mapped(affine).mapped(np.linalg.inv(affine)) == pytest.approx(box, abs=1e-6)


@given(boxes)
def test_a_window_has_its_box_in_the_middle(box):
    window = Window(box, 144, 36)
    assert window.in_image(window.in_patch(0, 0), box) == pytest.approx(box, abs=1e-6)
    assert window.shift_of(window.in_patch(2.5, -1, 1.2, 0.9)) == pytest.approx((2.5, -1))
    assert window.region(box).centre == pytest.approx(box.centre, abs=1e-6)


def test_the_dft_of_a_small_map_is_numpys_of_the_padded_one():
    maps = np.random.default_rng(0).normal(size=(3, 7, 5)).astype(np.float32)
    waves = fourier.basis(np.arange(7), np.arange(5), period=21, band=11)
    spectra = fourier.forward(maps, waves)
    expected = np.fft.fftshift(np.fft.rfft2(maps, (21, 21)), 1).reshape(3, -1)
    np.testing.assert_allclose(spectra[:, 0] + 1j * spectra[:, 1], expected, atol=1e-4)
    np.testing.assert_allclose(fourier.inverse(spectra, waves), maps, atol=1e-5)


def test_peaks_are_distinct_and_placed_within_a_cell():
    y, x = np.indices((36, 36))
    hills = [(20.3, 11.6, 1.0), (8.0, 25.25, 0.6)]
    surface = sum(top * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 8) for a, b, top in hills)
    np.testing.assert_allclose(peaks(surface.astype(np.float32), 2, 6.0, 6.0), hills, atol=0.05)


@given(st.floats(-0.6, 0.6), st.floats(0.3, 4), st.floats(-150, 250), st.floats(-150, 250))
def test_a_warp_is_opencvs_wherever_it_lies(angle, zoom, x, y):
    image = texture(np.random.default_rng(0), (160, 120), 8, 0, 255, 3)
    affine = rotation(angle, 0j) @ np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]])
    on_centres = np.column_stack([affine[:2, :2], affine[:2] @ (0.5, 0.5, 1) - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(image, on_centres, (32, 24), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    assert cv2.norm(warped(image, affine, (32, 24)), expected, cv2.NORM_INF) <= 2


def test_a_sample_is_the_region_whatever_the_camera_and_its_depth():
    image = Scene().thermal
    doubled = np.kron(image, np.ones((2, 2), np.uint16)) * 10 + 5000
    view = View(doubled, np.diag([2.0, 2.0, 1.0]), levels=(5000, 7550))
    np.testing.assert_array_equal(view.sample(Box(100, 50, 40, 30), (40, 30)), image[50:80, 100:140])


@pytest.mark.parametrize("shift", [(0, 0), (40, -25), (-90, 10), None])
def test_camera_motion_is_measured_and_a_cut_is_not_motion(shift):
    rng, motion = np.random.default_rng(1), EgoMotion()
    world, other = (texture(rng, (900, 700), 24, 0, 255) for _ in range(2))
    right, down = shift or (0, 0)
    for image in (world[100:, 100:], (world if shift else other)[100 - down :, 100 - right :]):
        measured = motion.follow(Frame(View(image[:480, :640]), None, (640, 480), 1 / 30))[:2, 2]
    assert measured == pytest.approx((right, down), abs=3)


@pytest.mark.parametrize(("degrees", "zoom"), [(1, 1), (-5, 1), (0, 1.1), (3, 0.93)])
def test_roll_and_zoom_are_measured_although_something_large_moves(degrees, zoom):
    scene, motion = Scene(), EgoMotion()
    turn = cv2.getRotationMatrix2D((300, 260), degrees, zoom)
    first, second = (scene.render(Box(x, 100, 160, 240))[0] for x in (60, 90))
    for image in (first, cv2.warpAffine(second, turn, (640, 480), borderMode=cv2.BORDER_REFLECT)):
        measured = motion.follow(Frame(View(image), None, (640, 480), 1 / 30))
    points = [[200, 440, 320], [140, 140, 360], [1, 1, 1]]
    assert measured[:2] @ points == pytest.approx(turn @ points, abs=2)


def test_a_zoom_is_measured_when_only_the_middle_of_the_picture_has_detail():
    picture, motion = Scene().render(Box(60, 100, 160, 240))[0], EgoMotion()
    for zoom in (0.36, 0.33, 0.3):
        shrink = cv2.getRotationMatrix2D((320, 240), 0, zoom)
        image = cv2.warpAffine(cv2.blur(picture, (3, 3)), shrink, (640, 480), borderValue=(90, 90, 90))
        measured = motion.follow(Frame(View(image), None, (640, 480), 1 / 30))
    assert measured[0, 0] == pytest.approx(0.3 / 0.33, abs=0.015)

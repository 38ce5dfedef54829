import cv2
import numpy as np
import pytest
from scenes import Scene, walk
from scipy.io import savemat

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.bit.colour import colour_names, colour_table
from rgbt_tracker_ros.bit.gradients import gradient_cells
from rgbt_tracker_ros.bit.paper import matlab_grey
from rgbt_tracker_ros.bit.texture import GABOR_SCALES, gabor_taps, texture


def vector_frame():
    y, x = np.indices((64, 64))
    return (np.dstack([x * y + 40, 7 * x + 2 * y**2, 3 * x**2 + 5 * y]) % 256).astype(np.uint8)


def test_texture_matches_the_test_vector():
    maps = texture(matlab_grey(vector_frame()[13:53, 8:58]), scales=5)
    assert maps.sum((1, 2, 3)) == pytest.approx([305.85, 328.41, 4.144, 0.01843, 8.23e-5], rel=1e-3)
    inner = [0.4, 0.2723, 0.1035, 0.2161, 0.3598, 0.1040, 0.0626, 0.0993, 0.4, 0.3677, 0.1661, 0.3155]
    corner = [0.0310, 0.2832, 0.2204, 0.2321, 0, 0, 0.4, 0.2326, 0.0310, 0.2832, 0.4, 0.4]
    assert maps[0, :, 4, 5] == pytest.approx(inner, abs=1e-4)
    assert maps[0, :, 0, 0] == pytest.approx(corner, abs=1e-4)


def track_vector(frame, **settings):
    tracker = create_tracker("bit-paper", **settings)
    tracker.init(frame, None, (22, 24, 20, 16))
    results = [tracker.update(image, None) for image in (frame, np.roll(frame, (4, -8), (0, 1)))]
    assert results[1].box.centre.tolist() == [24, 36]
    return [result.confidence for result in results]


def test_grey_peaks_match_the_test_vector():
    assert track_vector(vector_frame()[..., 1]) == pytest.approx([0.739, 0.471], abs=1e-3)


def test_colour_peaks_match_the_test_vector(data):
    peaks = track_vector(vector_frame(), colour_table=data / "colour_names/w2c.mat")
    assert peaks == pytest.approx([0.929, 0.626], abs=1e-3)


@pytest.mark.parametrize(
    "target",
    "Couple Crossing Deer Football1 Freeman1 Jogging.1 Jogging.2 MotorRolling Skiing Woman".split(),  # noqa: SIM905
)
def test_every_centre_is_the_authors(data, target):
    sequence, dot, number = target.partition(".")
    folder = data / "otb" / sequence
    published = np.loadtxt(data / "bit_results" / f"{target}.txt", delimiter=",")
    first = (folder / f"groundtruth_rect{dot}{number}.txt").read_text().splitlines()[0]
    box = np.array(first.replace(",", " ").split(), float) - [1, 1, 0, 0]
    files = sorted((folder / "img").glob("*.jpg"))[: len(published)]
    images = (cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in files)

    tracker = create_tracker("bit-paper", colour_table=data / "colour_names/w2c.mat")
    tracker.init(next(images), None, box)
    centres = [tracker.update(image, None).box.centre for image in images]
    np.testing.assert_array_equal(centres, published[1:, :2] + published[1:, 2:] / 2 - 1)


@pytest.mark.parametrize("scale", range(5))
def test_the_fast_approximation_picks_the_orientation_of_the_full_gabor_bank(scale):
    length, sigma, wavelength = GABOR_SCALES[scale]
    y, x = np.indices((96, 96))
    for angle in np.radians([0, 8, 37, 45, 53, 82, 90, 98, 127, 135, 143, 172]):
        wave = np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength + 0.3)
        grating = np.uint8(128 + 100 * wave)
        energy = np.zeros(4)
        for orientation, phase in np.ndindex(4, 2):  # the even and the odd filter at each orientation
            shape = (length, length), sigma, orientation * np.pi / 4, wavelength, 0.3, phase * np.pi / 2
            energy[orientation] += cv2.filter2D(wave, -1, cv2.getGaborKernel(*shape))[16:-16, 16:-16].var()
        fast = gradient_cells(grating, np.float32(gabor_taps(scale)))[8:, 4:-4, 4:-4].mean((1, 2))
        assert fast.argmax() == energy.argmax()
        assert np.corrcoef(fast, energy)[0, 1] > 0.9


@pytest.mark.parametrize("model", ["hybrid", "generative", "discriminative"])
def test_each_model_follows_a_target_on_both_cameras(model):
    scene, tracker = Scene(), create_tracker("bit-paper", model=model)
    tracker.init(*scene.render(walk(0)), walk(0))
    for frame in range(1, 9):
        result = tracker.update(*scene.render(walk(frame, speed=4)))
    assert abs(result.box.centre - walk(8, speed=4).centre).max() <= 4
    assert min(result.weights.visible, result.weights.thermal) > 0.1


def test_our_colour_table_names_plain_colours():
    black_to_yellow = [
        (10, 10, 10), (20, 60, 230), (110, 65, 30), (130, 130, 130), (40, 170, 50), (250, 140, 20),
        (250, 150, 190), (120, 40, 150), (220, 20, 20), (250, 250, 250), (250, 240, 30),
    ]  # fmt: skip
    names = colour_names(np.uint8([black_to_yellow])[..., ::-1], colour_table())[:, 0]
    assert names.argmax(0).tolist() == list(range(11))
    assert colour_table().sum(1) == pytest.approx(1, abs=1e-5)


def test_the_authors_60_column_table_is_read(tmp_path):
    savemat(tmp_path / "w2c.mat", {"w2c": np.tile(np.pad(colour_table(), ((0, 0), (0, 1))), 5)})
    np.testing.assert_array_equal(colour_table(str(tmp_path / "w2c.mat")), colour_table())


def test_a_bad_colour_table_is_named(tmp_path):
    savemat(tmp_path / "ten.mat", {"w2c": np.zeros((32768, 10))})
    savemat(tmp_path / "other.mat", {"w2crs": np.zeros(3)})
    (tmp_path / "text.mat").write_text("not a table")
    causes = {"ten": "32768 x 11", "other": "no variable", "text": "cannot be read", "absent": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}.mat.*{cause}"):
            create_tracker("bit-paper", colour_table=tmp_path / f"{name}.mat")

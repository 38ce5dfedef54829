"""Thermal ranges, dead pixels, shutters and covered lenses, through the Python API."""

import tracemalloc

import cv2
import numpy as np
import pytest
from scenes import Scene, make_tracker, walk

from rgbt_tracker_ros import Box, Result, State, Tracker, Weights, create_tracker
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.tracker import TrackerSettings
from rgbt_tracker_ros.tracking.independent import IndependentTracks

DARK = np.zeros((480, 640, 3), np.uint8)


class Spy:
    """An algorithm that stays where it started and keeps the thermal patch that it was shown."""

    def start(self, frame, box):
        self.box = box
        return self.step(frame)

    def step(self, frame):
        self.view = frame.thermal
        self.patch = self.view.sample(Box.around(self.box.centre, 2 * self.box.size), (64, 64)).astype(int)
        return Result(self.box, State.TRACKING, 1, Weights(0, 1))


@pytest.fixture(scope="module")
def frames():
    scene = Scene()
    return [scene.render(walk(number)) for number in range(100)]


def counts(thermal, background, target):
    return np.interp(np.arange(256), (0, 255), (background, target)).astype(np.uint16)[thermal]


def track(frames, box=None):
    tracker = create_tracker("bit")
    for number, images in enumerate(frames):
        yield tracker, tracker.update(*images) if number else tracker.init(*images, box or walk(0))


def assert_follows(frames):
    for number, (_, result) in enumerate(track(frames)):
        assert result.state == State.TRACKING, number
        assert iou(result.box, walk(number)) > 0.6, number


@pytest.mark.parametrize("band", [(51_600, 52_000), (7_900, 8_100)])
def test_a_narrow_band_of_counts_holds_the_track_in_the_dark(frames, band):
    assert_follows((DARK, counts(thermal, *band)) for _, thermal in frames[:40])


@pytest.mark.parametrize("stretched", [False, True])
def test_a_hot_object_elsewhere_does_not_disturb_the_track(frames, stretched):
    def render(number):
        thermal = counts(frames[number][1], 29_300, 30_500)
        if 30 <= number <= 60:
            thermal[20:120, 20:120] = 45_000
        return DARK, cv2.normalize(
            thermal, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
        ) if stretched else thermal

    assert_follows(map(render, range(80)))


def test_levels_are_steady_through_hot_objects_and_count_jumps(data):
    files = sorted((data / "thermal16").glob("*.png"))
    images = [cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in files]
    spy = Spy()
    tracker = Tracker(IndependentTracks(lambda: spy), TrackerSettings())
    tracker.init(None, images[0], (300, 250, 40, 60))
    first = spy.patch
    assert np.ptp(first) > 120
    hot = images[0].copy()
    hot[:200, :] = 60_000
    for image in (images[0] + 3000, images[0] * 3, images[0], hot, images[0]):
        tracker.update(None, image)
        assert np.abs(spy.patch - first).mean() < 3
    for image in images:
        before = np.array(spy.view.levels)
        tracker.update(None, image)
        assert np.abs(spy.view.levels - before).max() < 0.05 * np.ptp(before)
        assert (spy.view.image != image).mean() < 1e-4


@pytest.mark.parametrize("appear", [0, 3])
def test_dead_pixels_are_painted_over(frames, appear):
    rng, spy = np.random.default_rng(0), Spy()
    rows, columns = rng.integers(190, 270, 40), rng.integers(290, 420, 40)
    tracker, spoilt = Tracker(IndependentTracks(lambda: spy), TrackerSettings()), []
    for number, (_, thermal) in enumerate(frames[:45]):
        image = counts(thermal, 8000, 8400)
        if number >= appear:
            image[rows, columns] = np.arange(40) % 2 * 65_535
        tracker.update(None, image) if number else tracker.init(None, image, walk(0))
        assert 7800 < spy.view.levels[0] < spy.view.levels[1] < 8600
        spoilt.append((DARK, image))
    assert 8000 <= spy.view.image.min() < spy.view.image.max() <= 8400
    assert spoilt[-1][1].max() == 65_535, "the caller's array is not written to"
    assert_follows(spoilt)


@pytest.mark.parametrize(("fault", "health"), [("frozen", Health.FROZEN), ("absent", Health.ABSENT)])
def test_the_visible_camera_bridges_a_shutter(frames, fault, health):
    def render(number):
        thermal = counts(frames[10 if 10 < number <= 70 else number][1], 8000, 8400) + 150 * (number > 70)
        return frames[number][0], None if fault == "absent" and 10 < number <= 70 else thermal.astype(
            np.uint16
        )

    for number, (tracker, result) in enumerate(track(map(render, range(90)))):
        assert result.state == State.TRACKING
        assert iou(result.box, walk(number)) > 0.6
        if 25 < number <= 70:
            assert (result.weights.thermal, tracker.health[1]) == (0, health)
            assert ("thermal frozen" in tracker.advice) == (fault == "frozen")
    assert result.weights.thermal > 0.2
    assert not tracker.advice


def test_a_slow_camera_s_repeats_are_not_a_freeze(frames):
    repeating = ((frames[number][0], frames[number // 4 * 4][1]) for number in range(40))
    for number, (tracker, result) in enumerate(track(repeating)):
        assert tracker.health == (Health.OK, Health.OK)
        assert iou(result.box, walk(number)) > 0.6


def test_a_stuck_driver_s_picture_is_not_a_target(frames):
    results = [result for _, result in track([*frames[:10], *[frames[9]] * 30, *frames[10:13]])]
    assert (results[39].state, results[39].confidence) == (State.LOST, 0)
    assert "frozen" in results[39].reason
    assert results[-1].state == State.TRACKING


def test_a_still_scene_without_noise_is_not_a_freeze(frames):
    for tracker, result in track([frames[0]] * 30):
        assert (tracker.health, result.state) == ((Health.OK, Health.OK), State.TRACKING)


def test_a_small_target_on_a_plain_background_is_neither_blank_nor_frozen():
    def render(number):
        image = np.full((1080, 1920), 7900, np.uint16)
        image[503:509, 905 + number : 911 + number] = 8100
        return None, image

    for number, (tracker, result) in enumerate(track(map(render, range(20)), (905, 503, 6, 6))):
        assert tracker.health[1] == Health.OK
        assert np.allclose(result.box.centre, (908 + number, 506), atol=2)


@pytest.mark.parametrize("direction", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_a_target_that_leaves_the_image_is_lost(direction):
    scene, start = Scene((320, 240)), Box(140, 90, 40, 60)
    leaving = (scene.render(start.moved(7.5 * number * np.array(direction))) for number in range(65))
    results = [result for _, result in track(leaving, start)]
    assert np.isfinite([result.box for result in results]).all()
    assert results[-1].state == State.LOST


def test_a_removed_target_is_lost_and_the_background_is_not_learned(frames):
    scene = Scene()
    results = [result for _, result in track([*frames[:30], *[scene.render() for _ in range(45)]])]
    assert all(result.state != State.TRACKING for result in results[33:])
    assert results[-1].state == State.LOST
    assert results[-1].confidence < results[29].confidence / 2


def test_a_covered_lens_loses_the_target_until_it_is_uncovered(frames):
    results = [result for _, result in track([*frames[:20], *[(DARK, DARK[..., 0])] * 300, *frames[19:40]])]
    assert results[319].state == State.LOST
    assert np.allclose(results[319].box.size, (40, 60), rtol=0.2)
    assert results[-1].state == State.TRACKING
    assert iou(results[-1].box, walk(39)) > 0.6


def test_searching_for_a_tiny_target_takes_little_memory():
    scene, box = Scene((1920, 1080)), Box(900, 500, 6, 6)
    shown, hidden = scene.render(box), scene.render()
    tracker = create_tracker("bit")
    tracker.warm_up()
    tracker.init(*shown, box)
    tracemalloc.start()
    for _ in range(50):
        tracker.update(*hidden)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6


def test_memory_levels_off_over_many_tracks(frames):
    tracker, held = create_tracker("bit"), []
    tracker.warm_up()
    tracemalloc.start()
    for _ in range(4):
        tracker.init(*frames[0], walk(0))
        for images in frames[1:25]:
            tracker.update(*images)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < 1.05 * held[1]


@pytest.mark.parametrize("seed", range(2))
def test_any_succession_of_pictures_gives_finite_boxes(frames, seed):
    rng, tracker = np.random.default_rng(seed), create_tracker("bit")
    sizes = [(640, 480)] * 3 + [(333, 251), (16, 16), (2000, 16), (16, 900)]
    forms = [
        *[lambda image: image] * 3,
        lambda image: None,
        lambda image: 0 * image,
        lambda image: image[::-1].astype(np.uint16) * 200,
        lambda image: image * np.float32(1e-6) - 40,
        lambda image: rng.integers(0, 256, image.shape, np.uint8),
    ]
    for number in range(100):
        if number % 25 == 0:
            tracker.init(*frames[number], walk(number))
        images = [
            forms[rng.integers(8)](cv2.resize(image, sizes[rng.integers(7)])) for image in frames[number]
        ]
        result = tracker.update(*images)
        assert np.isfinite([*result.box, *(result.thermal_box or ()), result.confidence]).all()
        assert min(result.box.size) > 0


def test_levels_stay_when_another_scene_passes_by(frames):
    spy, thermal = Spy(), frames[0][1]
    tracker = Tracker(IndependentTracks(lambda: spy), TrackerSettings())
    tracker.init(None, thermal, walk(0))
    before = spy.view.levels
    tracker.update(None, thermal[::-1] + 20)
    assert spy.view.levels == pytest.approx(before, abs=5)


def test_levels_undo_a_driver_s_own_stretching(frames):
    spy, thermal = Spy(), frames[0][1]
    tracker = Tracker(IndependentTracks(lambda: spy), TrackerSettings())
    tracker.init(None, thermal, walk(0))
    contrast = spy.patch.std()
    for image in (thermal // 4, thermal, thermal // 13, thermal):
        tracker.update(None, image)
        assert 0.4 * contrast < spy.patch.std() < 1.2 * contrast


def test_a_new_track_on_a_stuck_picture_is_not_claimed(frames):
    *_, (tracker, _) = track([*frames[:10], *[frames[9]] * 30])
    assert tracker.init(*frames[9], walk(9)).state == State.LOST
    tracker.reset()
    tracker.watch(*frames[9])
    target = tracker.add(walk(9))
    assert all(tracker.update(*frames[9]).state == State.LOST for _ in range(20))
    tracker.update(*frames[10])
    assert tracker.results[target].state == State.TRACKING


@pytest.mark.parametrize("name", ["bit", "dfnet"])
@pytest.mark.parametrize("with_thermal", [False, True])
@pytest.mark.parametrize("grey_first", [False, True])
def test_a_night_mode_is_followed_both_ways(frames, name, with_thermal, grey_first):
    tracker = make_tracker(name)
    for number, (visible, thermal) in enumerate(frames[:12]):
        grey = (4 <= number < 8) != grey_first
        images = (
            cv2.cvtColor(visible, cv2.COLOR_BGR2GRAY) if grey else visible,
            thermal if with_thermal else None,
        )
        result = tracker.update(*images) if number else tracker.init(*images, walk(0))
        assert result.state == State.TRACKING, number
        assert iou(result.box, walk(number)) > 0.7, number


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize(
    "switch",
    [
        lambda image: 255 - image,
        lambda image: cv2.applyColorMap(image, cv2.COLORMAP_JET),
        lambda image: cv2.applyColorMap(255 - image, cv2.COLORMAP_INFERNO),
    ],
    ids=["black-hot", "rainbow", "iron, inverted"],
)
def test_a_switch_of_palette_is_followed(frames, switch, dark):
    def render(number):
        visible, thermal = frames[number]
        return DARK if dark else visible, switch(thermal) if 15 <= number < 35 else thermal

    results = [result for _, result in track(map(render, range(50)))]
    for number in (*range(18, 35), *range(38, 50)):
        assert results[number].state == State.TRACKING, number
        assert iou(results[number].box, walk(number)) > 0.6, number
    assert min(results[34].weights.thermal, results[49].weights.thermal) > 0.2

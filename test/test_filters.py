"""The correlation filter, the scale filter and the localizer that is made of them."""

import copy

import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.bit.colour import colour_table
from rgbt_tracker_ros.bit.localizer import BitLocalizer
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.peaks import peaks
from rgbt_tracker_ros.filters import scale
from rgbt_tracker_ros.filters.correlation import CorrelationFilter
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.regressor import BoxRegressor
from rgbt_tracker_ros.filters.window import Window
from rgbt_tracker_ros.tracking.localizer import Query, Update

SCENE, SURE = Scene(), Update(1.0, True, True, True)
LOCALIZER = BitLocalizer(colour_table(), FilterParameters(), BoxRegressor())
WINDOW = Window(walk(0), LOCALIZER.patch_side, LOCALIZER.cells)


def patch_of(box, looks=SCENE.looks):
    image = SCENE.render(box, looks=[looks])[0]
    return View(image).sample(WINDOW.region(walk(0)), (WINDOW.side,) * 2)


def features_of(box, looks=SCENE.looks):
    return LOCALIZER.describe([{0: patch_of(box, looks)}])[0].maps[0]


def new_filter(**parameters):
    return CorrelationFilter(
        features_of(walk(0)), np.array(WINDOW.target_cells), FilterParameters(**parameters)
    )


def tops(correlation, features):
    """The x, y and height of the short-term and of the long-term filter's peak."""
    responses = correlation.respond(correlation.transform(features))
    return np.array([peaks(each, 1, 1.0, 1.0)[0] - (WINDOW.middle, WINDOW.middle, 0) for each in responses])


def frame_of(*boxes):
    return Frame(*map(View, SCENE.render(*boxes)), (640, 480), 1 / 30)


@pytest.mark.parametrize("channels", [8, 16])
@pytest.mark.parametrize("shift", [(0, 0), (13, -7), (-30, 22)])
def test_the_filter_peaks_on_the_target(shift, channels):
    (x, y, _), _ = tops(new_filter(channels=channels), features_of(walk(0).moved(shift)))
    assert WINDOW.in_image(WINDOW.in_patch(x, y), walk(0)) == pytest.approx(walk(0).moved(shift), abs=1.5)


def test_a_new_look_is_learned_in_the_short_term_only_and_can_be_unlearned():
    correlation, occluder = new_filter(), features_of(walk(0), SCENE.new_looks())
    for number in range(25):
        seen = occluder if number >= 7 else features_of(walk(0))
        correlation.remember(correlation.transform(seen), 0.0, 0.0, 1.0, familiar=number < 7)
        correlation.fit(2)
    short_term, long_term = tops(correlation, occluder)[:, 2]
    assert short_term > 1.5 * long_term
    correlation.roll_back()
    correlation.fit(2)
    assert tops(correlation, occluder)[0, 2] < 1.2 * long_term


def test_a_sample_of_no_weight_changes_nothing():
    correlation, features = new_filter(), features_of(walk(0))
    twin = copy.deepcopy(correlation)
    for _ in range(8):
        correlation.remember(correlation.transform(features_of(walk(9))), 0.0, 0.0, 0.0, True)
    for each in (correlation, twin):
        each.fit(2)
    np.testing.assert_array_equal(tops(correlation, features), tops(twin, features))


@pytest.mark.parametrize("growth", [(1, 1), (1.12, 1.12), (0.9, 0.9), (1.1, 0.91)])
def test_the_scale_filter_measures_scale_and_aspect(growth):
    sizer = scale.ScaleFilter(patch_of(walk(0)), WINDOW.in_patch(0, 0).size, LOCALIZER.describe_edges)
    sample = sizer.sample(patch_of(Box.around(walk(0).centre, walk(0).size * growth)), 0.0, 0.0)
    measured = np.log(scale.growth(*scale.best_steps(sizer.respond(sample))))
    assert np.linalg.norm(measured - np.log(growth)) <= 0.6 * np.linalg.norm(np.log(growth)) + 0.01


@pytest.mark.parametrize("accepted", [walk(2), None])
def test_a_model_learns_the_accepted_window_whatever_else_was_looked_at(accepted):
    first, elsewhere, later = frame_of(walk(0)), frame_of(Box(100, 300, 52, 70)), frame_of(walk(4))
    frame, results = frame_of(*filter(None, [accepted])), []  # an empty place is too faint to be sized

    def best(frame, model, box):
        return LOCALIZER.measure(LOCALIZER.locate([Query(frame, model, box)])[0][:1])[0]

    for looks_around in (False, True):
        model, _ = LOCALIZER.start(first, walk(0))
        for _ in range(5):
            candidate = best(frame, model, walk(0))
            if looks_around:
                best(elsewhere, model, Box(100, 300, 40, 60))
            LOCALIZER.learn(candidate, SURE)
        found = best(later, model, walk(2))
        results.append([*found.box, found.score, found.long_term_score])
    assert results[0] == results[1]
    assert accepted is None or iou(results[0][:4], walk(4)) > 0.9

"""A result's mask and its outline."""

import numpy as np
import pytest

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.core.silhouette import Silhouette
from rgbt_tracker_ros.drawing import draw

SIZE = (160, 120)


def result_in(region, thermal_box=None):
    """A square that fills the middle half of the region."""
    logits = np.pad(np.ones((10, 10), np.float32), 5, constant_values=-1)
    box, silhouette = Box.around(region.centre, region.size * 0.9), Silhouette(logits, region, SIZE)
    return Result(box, State.TRACKING, 1.0, Weights(1, 0), thermal_box=thermal_box, silhouette=silhouette)


@pytest.mark.parametrize("x, y", [(30, 20), (-30, -25), (110, 70), (400, 20)])
def test_the_mask_lies_where_the_patch_does(x, y):
    expected = np.zeros(SIZE[::-1], bool)
    expected[max(y + 20, 0) : y + 60, max(x + 20, 0) : x + 60] = True
    mask = result_in(Box(x, y, 80, 80)).mask
    assert mask.dtype == bool and not (mask & ~expected).any()
    assert (expected & ~mask).sum() <= 12  # the corners are rounded


def test_a_lost_target_has_an_empty_mask_and_a_plain_result_none():
    lost = result_in(Box(30, 20, 80, 80)).as_lost("frozen")
    assert lost.mask.shape == SIZE[::-1] and not lost.mask.any()
    assert Result(Box(0, 0, 5, 5), State.TRACKING, 1.0, Weights(1, 0)).as_lost("frozen").mask is None


def test_the_outline_follows_the_box_into_the_thermal_picture():
    black = np.zeros((*SIZE[::-1], 3), np.uint8)
    result = result_in(Box(30, 20, 80, 80), thermal_box=Box(44, 24, 72, 72))
    green = draw(black, black, {1: result}, panel=SIZE)[60, :, 1] > 100
    assert np.flatnonzero(green[40:100]).tolist() == [9, 10, 11, 48, 49, 50]
    assert np.flatnonzero(green[160 + 50 : 160 + 110]).tolist() == [9, 10, 11, 48, 49, 50]

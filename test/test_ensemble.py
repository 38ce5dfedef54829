"""How the filter and a segmenter work together, with one that masks whatever is magenta."""

import cv2
import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State
from rgbt_tracker_ros.bit.localizer import create_bit
from rgbt_tracker_ros.bit.settings import BitSettings
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.tracker import Tracker, TrackerSettings
from rgbt_tracker_ros.tracking.arbiter import Arbiter, column
from rgbt_tracker_ros.tracking.blend import Blend
from rgbt_tracker_ros.tracking.ensemble import Ensemble
from rgbt_tracker_ros.tracking.mask_track import window_around
from rgbt_tracker_ros.tracking.opinions import Opinions
from rgbt_tracker_ros.tracking.segmenter import Mask
from rgbt_tracker_ros.training import arbiter


class MagentaSegmenter:
    """Gives the piece nearest to the window's middle, and each other piece as a rival."""

    def __init__(self):
        self.batches, self.quality = [], 0.95

    def prompt(self, patch, points):
        magenta = cv2.resize(patch[..., 0].astype(np.float32) - patch[..., 1] - 235, (56, 56))
        count, labels, _, centres = cv2.connectedComponentsWithStats((magenta > 0).astype(np.uint8))
        pieces = sorted(range(1, count), key=lambda piece: np.hypot(*(centres[piece] - 28)))
        masks = [np.where(labels == piece, 9, -9).astype(np.float32) for piece in pieces or [-1]]
        return [Mask(mask, self.quality, 8.0 if pieces else -8.0, np.ones(4), None) for mask in masks]

    def follow(self, patches, memories):
        self.batches.append(len(patches))
        return lambda: [self.prompt(patch, None) for patch in patches]

    def memorise(self, masks):
        return [None] * len(masks)


class Stage:
    def __init__(self, *boxes):
        self.scene, self.segmenter, settings = Scene(), MagentaSegmenter(), BitSettings()
        pattern = self.scene.looks[0]
        pattern[..., 1], pattern[..., 2] = 0, 255
        ensemble = Ensemble(create_bit(settings), self.segmenter, Arbiter.load(), settings)
        self.tracker = Tracker(ensemble, TrackerSettings())
        self.tracker.watch(self.scene.render(*boxes)[0], None)
        for box in boxes:
            self.tracker.add(box)

    def show(self, *boxes, frames=1):
        for _ in range(frames):
            result = self.tracker.update(self.scene.render(*boxes)[0], None)
        return result


def test_the_box_and_the_mask_follow_a_change_of_shape():
    stage = Stage(walk(0))
    for number in range(1, 21):
        box = Box.around(walk(number).centre, (40 * 1.05**number, 60 / 1.04**number))
        result = stage.show(box)
    assert result.state == State.TRACKING and iou(result.box, box) > 0.7
    assert iou(cv2.boundingRect(result.mask.astype(np.uint8)), box) > 0.8


def test_an_absent_target_has_no_mask_and_is_seen_again_where_the_filter_finds_it():
    stage, elsewhere = Stage(walk(0)), Box(80, 330, 40, 60)
    stage.show(walk(0), frames=10)
    assert stage.show().state == State.COASTING
    gone = stage.show(frames=30)
    assert gone.state == State.LOST and not gone.mask.any()
    back = stage.show(elsewhere, frames=20)
    assert back.state == State.TRACKING and iou(back.box, elsewhere) > 0.7 and back.mask[360, 100]


def test_two_tracks_go_in_one_batch_and_never_take_one_object():
    left, right = walk(0), walk(30)
    stage = Stage(left, right)
    stage.show(left, right, frames=5)
    assert all(result.state == State.TRACKING for result in stage.tracker.results.values())
    for _ in range(30):
        stage.show(left)
        first, second = stage.tracker.results.values()
        assert first.state == State.TRACKING and second.state != State.TRACKING and not second.mask.any()
    assert stage.segmenter.batches == [2] * 35


def test_a_filter_that_has_lost_the_target_starts_again_on_the_mask():
    stage = Stage(walk(0))
    (track,) = stage.tracker.tracks.values()
    first = track.filtered
    stage.show(walk(0), frames=5)
    first._doubt_time, first._motion.box = 1e3, Box(20, 20, 40, 60)  # it has given up, far away
    result = stage.show(walk(0), frames=30)
    assert track.filtered is not first and stage.tracker.searching
    assert result.state == State.TRACKING and iou(track.filtered.result.box, walk(0)) > 0.8


def test_a_mask_on_something_else_is_overruled_and_brought_back():
    other = Box(80, 330, 70, 90)
    stage = Stage(walk(0))
    (track,) = stage.tracker.tracks.values()
    stage.show(walk(0), other, frames=5)
    track.masked.motion.box, stage.segmenter.quality = other, 0.6
    result = stage.show(walk(0), other)
    assert iou(result.box, walk(0)) > 0.8 and not result.mask.any()
    assert stage.show(walk(0), other, frames=25).mask[230, 320]


def test_a_mask_that_vanishes_and_reappears_on_a_neighbour_is_not_believed():
    stage, neighbour = Stage(walk(0)), Box(350, 195, 56, 44)
    stage.show(walk(0), frames=10)
    stage.show()
    stage.scene.looks[0][..., 0] = 255  # it is plain, so the filter does not take it for the target
    assert all(stage.show(neighbour).state != State.TRACKING for _ in range(20))


def test_a_click_is_the_prompt_and_its_mask_corrects_the_first_guess(monkeypatch):
    stage, guess = Stage(walk(0)), Box(296, 210, 48, 40)
    monkeypatch.setattr("rgbt_tracker_ros.tracking.click.box_at", lambda *_: guess)
    assert iou(stage.tracker.box_at(320, 230), walk(0)) > iou(guess, walk(0)) + 0.1


def test_a_failing_segmenter_loses_the_frame_and_not_the_track(monkeypatch):
    stage = Stage(walk(0))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(stage.segmenter, "follow", lambda *_: 1 / 0)
        stage.show(walk(0))
    assert stage.tracker.results[1].state == State.LOST
    assert stage.show(walk(0)).state == State.TRACKING


@pytest.mark.parametrize("shade", [60, 200])
def test_a_warm_target_stands_out_in_the_blend_whether_dark_or_bright(shade):
    visible, thermal = np.full((480, 640, 3), 130, np.uint8), np.full((480, 640), 8000, np.uint16)
    visible[200:260, 300:340], thermal[200:260, 300:340] = shade, 8070
    frame = Frame(View(visible), View(thermal, levels=(7900, 8155)), (640, 480), 0.0)
    patch = Blend().patch(frame, window_around(walk(0)), walk(0)).astype(int)
    assert abs(patch[112, 112, 0] - patch[5, 5, 0]) == 70


def test_fitting_learns_whom_to_believe():
    rng = np.random.default_rng(0)
    rows = rng.random((400, len(Opinions._fields)))
    column(rows, "seen")[:], column(rows, "overlap")[:] = 1, 0
    mask_is_right = column(rows, "quality") > column(rows, "confidence")
    boxes = np.tile([[0.0, 0, 9, 9], [50, 50, 9, 9]], (400, 1, 1))
    model = arbiter.fit([arbiter.Examples(rows, boxes, boxes[range(400), mask_is_right.astype(int)])])
    assert (Arbiter(model).judge_all(rows)[1] == mask_is_right).mean() > 0.95

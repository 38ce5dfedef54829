"""What `train` holds out, what it trains on, and how it judges the result."""

import cv2
import numpy as np
import pytest
from recorded import FRAMES, command, frames, truth, write_sequence

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.evaluation.before_after import Change, verdict
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames
from rgbt_tracker_ros.training.domains import sequence_domains
from rgbt_tracker_ros.training.settings import TrainingSettings
from rgbt_tracker_ros.training.split import split


def labelled_bag(path, pictures, count=FRAMES):
    with write_bag(path) as write:
        write_frames(write, pictures)
    rows = [f"{frame.stamp},{','.join(map(str, truth(frame.number)))}" for frame in pictures[:count]]
    (path / "target.csv").write_text("\n".join(["stamp,x,y,w,h", *rows]))
    return find_sequences(path)


def test_the_end_of_a_lone_recording_is_held_out(tmp_path):
    parts = split(find_sequences(write_sequence(tmp_path / "clip")), [], seed=0)
    (training,), (held_out,) = parts.training, parts.held_out
    assert training.load()[1].keys.tolist() == list(range(9))
    assert held_out.load()[1].keys.tolist() == [9, 10, 11]
    assert held_out.first_box(held_out.load()[1]) == truth(9)
    assert parts.descriptions == [f"{tmp_path / 'clip'} from frame 9 on, 3 of 12 labelled frames"]


def test_one_of_four_recordings_is_held_out_whole(tmp_path):
    sequences = find_sequences(*(write_sequence(tmp_path / name) for name in "abcd"))
    parts = split(sequences, [], seed=0)
    assert len(parts.held_out) == 1 and {*parts.training, *parts.held_out} == set(sequences)
    assert len(parts.training) == 3


def test_a_raw_thermal_image_with_another_view_is_cropped_at_its_own_box(tmp_path):
    whole = frames(first_stamp=100.0)
    narrow = [f._replace(thermal=f.thermal[15:105, 10:130].astype(np.uint16) * 60) for f in whole]
    mapping = np.array([[1, 0, -10], [0, 1, -15], [0, 0, 1.0]])
    Calibration((160, 120), (120, 90), mapping).save(tmp_path / "c.json")
    (domain,) = sequence_domains(labelled_bag(tmp_path / "bag", narrow), tmp_path, str(tmp_path / "c.json"))
    (shot,) = domain.shots(np.random.default_rng(0), 1)
    assert shot.views[1].image.dtype == np.uint16
    seen = shot.views[1].sample(shot.boxes[1], (24, 36))
    expected = cv2.getRectSubPix(whole[0].thermal, (24, 36), (truth(0).centre - 0.5).tolist())
    assert np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.9


def test_too_few_labels_are_refused_before_any_training(tmp_path, capsys):
    labelled_bag(tmp_path / "bag", frames(first_stamp=100.0), count=5)
    assert command("train", "--verifier", tmp_path / "bag", "--output", tmp_path / "v.npz") == 1
    assert "label eight frames or more" in capsys.readouterr().err
    assert not (tmp_path / "v.npz").exists()


def test_a_default_run_on_one_target_is_not_over_in_a_few_steps():
    assert [TrainingSettings().steps(targets, 8, 300) for targets in (1, 400)] == [300, 3000]
    assert TrainingSettings(epochs=60).steps(1, 8, 300) == 8


@pytest.mark.parametrize(
    ("gains", "loss", "said"),
    [
        ([0.05, 0.06, 0.04], 0.9, "are better"),
        ([0.05, 0.06, 0.04], 1.1, "no better"),
        ([0.002, 0.002, 0.002], 0.9, "no better"),
        ([0.3, -0.1, 0.0], 0.9, "may be chance"),
        ([0.3], 0.9, "may be chance"),
    ],
)
def test_only_a_clear_gain_is_called_one(gains, loss, said):
    success = Change("success", np.full(len(gains), 0.5), 0.5 + np.array(gains))
    assert said in verdict([success, Change("loss", np.ones(2), np.full(2, loss), -1)])

"""The box regressor, and training it and the verifier with the command."""

import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from recorded import command
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.core import convolution
from rgbt_tracker_ros.core.arrays import load_arrays
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.matrices import product
from rgbt_tracker_ros.filters import regressor
from rgbt_tracker_ros.filters.outliner import box_of
from rgbt_tracker_ros.filters.regressor_network import ARRAYS, RegressorNetwork

SCENE = Scene()


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    root = tmp_path_factory.mktemp("recordings")
    for seed in range(2):
        scene, folder = Scene((240, 160), seed), root / f"clip{seed}"
        boxes = [Box(20 + 3 * number, 50, 24, 36) for number in range(40)]
        (folder / "visible").mkdir(parents=True)
        for number, box in enumerate(boxes):
            cv2.imwrite(str(folder / "visible" / f"{number}.png"), scene.render(box)[0])
        rows = [f"{number},{','.join(map(str, box))}" for number, box in enumerate(boxes)]
        (folder / "target.csv").write_text("\n".join(["frame,x,y,w,h", *rows]))
    return root


def assert_tracks(**settings):
    tracker = create_tracker("bit", **settings)
    tracker.init(*SCENE.render(walk(0)), walk(0))
    for number in range(1, 10):
        result = tracker.update(*SCENE.render(walk(number)))
    assert result.state == State.TRACKING
    assert iou(result.box, walk(9)) > 0.8


@pytest.mark.parametrize("camera", [0, 1])
@pytest.mark.parametrize("error", [(1.35, 1.35), (0.75, 0.75), (1.3, 0.8)])
def test_a_wrong_box_is_corrected_on_a_new_background_and_an_empty_place_is_known(camera, error):
    network, rough = regressor.BoxRegressor(), Box.around(walk(50).centre + 3, walk(50).size * error)
    model = network.start(SCENE.render(walk(0))[camera], walk(0))
    there, empty = (network.estimate(model, SCENE.render(*b)[camera], rough) for b in ([walk(50)], []))
    assert iou(box_of(there.edges, rough), walk(50)) > iou(rough, walk(50)) + 0.15
    assert there.presence > 0 > empty.presence


def test_numpy_runs_the_network_that_torch_trains():
    torch = pytest.importorskip("torch")
    from rgbt_tracker_ros.training.descent import convolve

    weights = load_arrays(regressor.SHIPPED, ARRAYS)
    crop, outlines = np.random.default_rng(0).normal(size=(1, 64, 64, 3)).astype(np.float32), []
    for library, *kernels in ((np, convolution.convolve, product), (torch, convolve, torch.matmul)):
        network = RegressorNetwork({k: library.asarray(w) for k, w in weights.items()}, library, *kernels)
        features = network.encode(library.asarray(crop))
        filters = network.solve(network.moments(features, library.asarray(regressor.UNIT[None])))
        outlines.append(network.outline(features, library.concatenate([filters, filters], 2)))
    for ours, theirs in zip(*outlines, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_the_verifier_is_fitted_without_torch(recordings, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from rgbt_tracker_ros.cli.main import main; main()"
    assert main(["convert", str(recordings / "clip0"), str(tmp_path / "bag")]) == 0
    command = [
        sys.executable,
        "-c",
        code,
        "train",
        "--verifier",
        tmp_path / "bag",
        "--output",
        tmp_path / "v.npz",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "from the stamp 2.000 s on, 10 of 40 labelled frames" in done.stdout, done.stderr
    assert "cross-entropy of the confidence" in done.stdout and "The new weights are" in done.stdout
    assert_tracks(verifier=tmp_path / "v.npz")


def test_the_regressor_is_trained(recordings, tmp_path, capsys):
    if not hasattr(pytest.importorskip("torch").optim, "Muon"):
        pytest.skip("needs torch 2.9 or later")
    shutil.copytree(recordings / "clip0/visible", tmp_path / "stills/visible")
    flags = ["--stills", tmp_path / "stills", "--figures", 4, "--epochs", 10, "--output", tmp_path / "r.npz"]
    assert command("train", "--regressor", recordings, "--held-out", recordings / "clip1", *flags) == 0
    assert f"held out: all of {recordings / 'clip1'}" in capsys.readouterr().out
    new, old = (load_arrays(path, ARRAYS)["near"] for path in (tmp_path / "r.npz", regressor.SHIPPED))
    assert 0 < abs(new - old).max() < 0.01
    assert_tracks(regressor=tmp_path / "r.npz")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--verifier", "--output", "v.json"], "must end in .npz"),
        (["--verifier", "--output", "v.npz", "--start-from", "gone.npz"], "cannot use gone.npz"),
        (["--verifier", "--output", "v.npz", "--labels", "gone.csv"], "gone.csv does not exist"),
        (["--verifier", "--tracker", "dfnet-paper", "--output", "v.npz"], "choose bit or dfnet"),
    ],
)
def test_a_wrong_request_names_its_cause_and_writes_nothing(
    recordings, tmp_path, monkeypatch, capsys, words, cause
):
    monkeypatch.chdir(tmp_path)
    assert main(["train", str(recordings / "clip0"), *words]) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())

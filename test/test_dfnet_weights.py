# ruff: noqa: E402
import numpy as np
import pytest
from scipy.io import savemat

from rgbt_tracker_ros import create_tracker

torch = pytest.importorskip("torch")

from safetensors.torch import load_file, save_file

from rgbt_tracker_ros.dfnet.paper.network import PaperNetwork
from rgbt_tracker_ros.dfnet.weights import SHIPPED, load_weights, save_weights

KERNELS = (96, 3, 7, 7), (256, 96, 5, 5), (512, 256, 3, 3)
OURS = {"format_version": "1", "model": "dfnet"}


@pytest.fixture(scope="module")
def authors():
    """A checkpoint with the keys and shapes that the authors' code saves."""
    saved = {"RGB_layers": {}, "T_layers": {}}
    for i, (shape, hidden) in enumerate(zip(KERNELS, (2, 24, 64), strict=True)):
        saved |= {f"conv{i + 1}weight": torch.rand(1, *shape), f"conv{i + 1}bias": torch.rand(1, shape[0])}
        shapes = {
            "weight": (1, *shape),
            "bias": (1, shape[0]),
            "attention.fc1.weight": (hidden, shape[1], 1, 1),
            "attention.fc2.weight": (2, hidden, 1, 1),
        }
        for stream in ("RGB_layers", "T_layers"):
            saved[stream] |= {f"{i}.0.{name}": torch.rand(size) for name, size in shapes.items()}
    shapes = {"fc4.0.weight": (512, 9216), "fc4.0.bias": 512, "fc5.1.weight": (512, 512), "fc5.1.bias": 512}
    return saved | {"shared_layers": {name: torch.rand(size) for name, size in shapes.items()}}


@pytest.mark.parametrize("zipped", [True, False])
def test_the_authors_checkpoint_loads(authors, tmp_path, zipped):
    torch.save(authors, tmp_path / "GTOT.pth", _use_new_zipfile_serialization=zipped)
    network = PaperNetwork()
    load_weights(network, str(tmp_path / "GTOT.pth"))
    second = network.layers[1]
    assert torch.equal(second.shared.weight, authors["conv2weight"][0])
    assert torch.equal(second.private[0].bias, authors["RGB_layers"]["1.0.bias"][0])
    assert torch.equal(
        second.attention[1][2].weight, authors["T_layers"]["1.0.attention.fc2.weight"][..., 0, 0]
    )
    assert torch.equal(network.head.fc5.weight, authors["shared_layers"]["fc5.1.weight"])
    assert second.temperature == 31


def test_vgg_m_becomes_all_three_kernels(tmp_path):
    rng, layers = np.random.default_rng(0), np.empty((1, 9), object)
    layers.fill({"type": "relu"})
    for index, (outputs, inputs, side, _) in enumerate(KERNELS):
        weights = np.empty((1, 2), object)
        weights[0] = [
            rng.random(shape, np.float32) for shape in ((side, side, inputs, outputs), (outputs, 1))
        ]
        layers[0, 4 * index] = {"type": "conv", "weights": weights}
    savemat(tmp_path / "imagenet-vgg-m.mat", {"layers": layers})
    network = PaperNetwork()
    load_weights(network, str(tmp_path / "imagenet-vgg-m.mat"))
    for kernel in (network.layers[2].shared, *network.layers[2].private):
        assert kernel.weight[400, 7, 1, 2] == weights[0, 0][1, 2, 7, 400]
        assert kernel.bias[400] == weights[0, 1][400, 0]


def test_a_checkpoint_never_runs_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"shared_layers": Marker()}, tmp_path / "code.pth")
    with pytest.raises(ValueError, match=r"code\.pth .* not a DFNet checkpoint of plain tensors"):
        load_weights(PaperNetwork(), str(tmp_path / "code.pth"))
    assert not (tmp_path / "ran").exists()


def test_saved_weights_come_back_only_into_their_own_network(tmp_path):
    network, twin, file = PaperNetwork("manet"), PaperNetwork("manet"), tmp_path / "manet.safetensors"
    save_weights(network, file)
    load_weights(twin, str(file))
    torch.testing.assert_close(twin.state_dict(), network.state_dict(), atol=1e-4, rtol=1e-3)
    with pytest.raises(ValueError, match="holds weights for dfnet-paper with manet fusion, not for dfnet"):
        create_tracker("dfnet", device="cpu", weights=file)


@pytest.mark.parametrize(
    ("changes", "about", "message"),
    [
        ({"head.fc5.bias": torch.zeros(3)}, OURS, r"for head.fc5.bias it has \(3,\), not \(128,\)"),
        ({"head.fc6.bias": torch.tensor([0, torch.nan])}, OURS, "head.fc6.bias holds NaN"),
        ({}, OURS | {"format_version": "2"}, "format version 2"),
        ({}, None, "no format version"),
    ],
)
def test_a_mismatched_file_is_explained(tmp_path, changes, about, message):
    save_file(load_file(SHIPPED) | changes, tmp_path / "odd.safetensors", about)
    with pytest.raises(ValueError, match=message):
        create_tracker("dfnet", device="cpu", weights=tmp_path / "odd.safetensors")


@pytest.mark.parametrize("name", ["cut.safetensors", "cut.pth", "cut.mat"])
def test_a_damaged_or_missing_file_is_named(tmp_path, name):
    network = PaperNetwork()
    with pytest.raises(ValueError, match=f"{name} does not exist"):
        load_weights(network, str(tmp_path / name))
    (tmp_path / name).write_bytes(SHIPPED.read_bytes()[:20_000])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        load_weights(network, str(tmp_path / name))


def test_the_shipped_weights_are_small():
    assert SHIPPED.stat().st_size < 10e6

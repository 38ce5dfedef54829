"""Weight files: ours, the authors' checkpoints and VGG-M. No file's code is ever run."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.dfnet.network import Network
from rgbt_tracker_ros.dfnet.paper.network import SHAPES, PaperNetwork

SHIPPED = Path(__file__).with_name("dfnet.safetensors")
FORMAT_VERSION = "1"
MAX_BYTES = 2**30  # VGG-M, the largest file that we read, has 0.4 GB


def save_weights(network: Network | PaperNetwork, path: Path) -> None:
    tensors = {name: tensor.half().contiguous().cpu() for name, tensor in network.state_dict().items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {"format_version": FORMAT_VERSION, "model": network.kind}))


def load_weights(network: Network | PaperNetwork, file: str = "") -> None:
    """Fill a network from a file. With none, `dfnet` gets the shipped weights and the paper's ImageNet's."""
    path = Path(file).expanduser() if file else SHIPPED
    if not path.is_file():
        raise ValueError(f"the weight file {path} does not exist")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than 1 GB, too large for DFNet's weights")
    suffix = path.suffix.lower()
    if isinstance(network, Network) or (file and suffix == ".safetensors"):
        tensors = _read_own(path, network.kind)
    elif not file or suffix == ".mat":
        network.start_from(_read_vgg_m(path) if file else _imagenet_kernels())
        tensors = network.state_dict()
    else:
        tensors = network.state_dict() | _read_authors(path, network)
    _check(path, tensors, network)
    network.load_state_dict(tensors)


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Each library raises its own errors for a damaged file; users get one that names it."""
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition('.')[0][:120]}"
        raise ValueError(f"{path} is damaged or is not {expected} ({cause})") from error


def _check(path: Path, tensors: Mapping[str, Tensor], network: Network | PaperNetwork) -> None:
    wanted = network.state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        found, needed = (tuple(t[name].shape) if name in t else "nothing" for t in (tensors, wanted))
        if found != needed:
            raise ValueError(f"{path} does not fit {network.kind}: for {name} it has {found}, not {needed}")
        if not tensors[name].float().isfinite().all():
            raise ValueError(f"{path} is damaged: {name} holds NaN or infinity")


def _read_own(path: Path, kind: str) -> dict[str, Tensor]:
    expected = f"a .safetensors file of {kind}; the authors' checkpoints and VGG-M are for dfnet-paper"
    with reading(path, expected):
        content = path.read_bytes()  # the library opens only names that are UTF-8
        tensors = load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        about = header.get("__metadata__") or {}
    if "format_version" not in about:
        raise ValueError(f"{path} has no format version, so `rgbt-tracker train` did not write it")
    if about["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {about['format_version']}, and this package reads {FORMAT_VERSION}; "
            "use the release that wrote it"
        )
    if about.get("model") != kind:
        raise ValueError(f"{path} holds weights for {about.get('model')}, not for {kind}")
    return tensors


def _read_authors(path: Path, network: PaperNetwork) -> dict[str, Tensor]:
    """Their checkpoints lack fc6, which is new for each target, and the temperature, which stays 31."""
    if network.kind != PaperNetwork.kind:
        raise ValueError(f"{path} can only be loaded with dynamic fusion, not into {network.kind}")
    tensors = {}
    with reading(path, "a DFNet checkpoint of plain tensors"):
        saved = torch.load(path, map_location="cpu", weights_only=True)
        for part in ("weight", "bias"):
            tensors[f"head.fc4.{part}"] = saved["shared_layers"][f"fc4.0.{part}"].float()
            tensors[f"head.fc5.{part}"] = saved["shared_layers"][f"fc5.1.{part}"].float()
        for index in range(len(SHAPES)):
            layer = f"backbone.layers.{index}"
            for part in ("weight", "bias"):
                tensors[f"{layer}.shared.{part}"] = saved[f"conv{index + 1}{part}"].squeeze(0)
            for camera, stream in enumerate((saved["RGB_layers"], saved["T_layers"])):
                for part in ("weight", "bias"):
                    tensors[f"{layer}.private.{camera}.{part}"] = stream[f"{index}.0.{part}"].squeeze(0)
                for ours, theirs in ((0, "fc1"), (2, "fc2")):
                    weight = stream[f"{index}.0.attention.{theirs}.weight"]
                    tensors[f"{layer}.attention.{camera}.{ours}.weight"] = weight.flatten(1)
    return tensors


def _read_vgg_m(path: Path) -> list[tuple[Tensor, Tensor]]:
    from scipy.io import loadmat

    kernels = []
    with reading(path, "MatConvNet's imagenet-vgg-m.mat"):
        layers = loadmat(path, variable_names=["layers"])["layers"][0]
        for index, shape in enumerate(SHAPES):
            weight, bias = (torch.tensor(array).float() for array in layers[4 * index]["weights"].item()[0])
            if weight.shape != (shape.kernel, shape.kernel, shape.inputs, shape.outputs):
                raise ValueError(f"conv{index + 1} has the shape {tuple(weight.shape)}")
            kernels.append((weight.permute(3, 2, 0, 1), bias.reshape(shape.outputs)))
    return kernels


def _imagenet_kernels() -> list[tuple[Tensor, Tensor]]:
    """A stand-in for VGG-M, cut from the shipped ResNet-18 kernels so that nothing is downloaded.

    Turned copies fill the wider layers, and zeros the larger kernels.
    """
    shipped = _read_own(SHIPPED, Network.kind)
    sources = "stem", "blocks.2.conv1", "blocks.2.conv2"
    # Gains on kernel and bias. They undo the pixels' range and the LRN's 2^-0.75, and leave features of
    # about 10: with weaker ones, the published rates cannot train the head in 50 steps.
    gains = (8 / 58, 8), (2**0.75, 8), (6 * 2**0.75, 48)
    kernels = []
    for shape, name, layer_gains in zip(SHAPES, sources, gains, strict=True):
        weight, bias = (
            shipped[f"backbone.trunk.{name}.{part}"].float() * gain
            for part, gain in zip(("weight", "bias"), layer_gains, strict=True)
        )
        margin = (shape.kernel - weight.shape[2]) // 2
        weight = torch.nn.functional.pad(weight, (margin,) * 4 + (0, shape.inputs - weight.shape[1]))
        copies = torch.cat([weight.rot90(turns, (2, 3)) for turns in range(4)])
        kernels.append((copies[: shape.outputs], bias.repeat(4)[: shape.outputs]))
    return kernels

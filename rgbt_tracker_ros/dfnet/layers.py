"""A convolution for two cameras: the paper's dynamic fusion, and the baselines that it is compared with."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rgbt_tracker_ros.core.result import LayerWeights

START_TEMPERATURE = 31.0
CAMERAS = (0, 1)  # visible, thermal


class Shape(NamedTuple):
    """nn.Conv2d's first six arguments."""

    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1


class Fusion(nn.Module):
    """`forward(x, camera, mean)` gives the camera's output and its (batch, 2) shared and private shares.

    `mean` is the input's global average, where that is not the average of the whole of `x`.
    """

    def start_from(self, weight: Tensor, bias: Tensor) -> None:
        """Compute what this pretrained convolution does, for both cameras."""
        raise NotImplementedError

    def mult_adds(self, side: int) -> int:
        """One camera's cost as the paper's Table 4 counts it: each kernel at each *input* position."""
        raise NotImplementedError


class DynamicFusion(Fusion):
    """Each picture is convolved with its own mix of a shared kernel and its camera's private one."""

    temperature: Tensor

    def __init__(self, shape: Shape, dynamic: bool = True) -> None:
        super().__init__()
        self.shape, self.dynamic = shape, dynamic
        self.shared = nn.Conv2d(*shape)
        self.private = nn.ModuleList(nn.Conv2d(*shape) for _ in CAMERAS)
        self.attention = nn.ModuleList(_attention(shape.inputs) for _ in CAMERAS)
        self.register_buffer("temperature", torch.tensor(START_TEMPERATURE))
        self.start_from(self.shared.weight, self.shared.get_parameter("bias"))

    def start_from(self, weight: Tensor, bias: Tensor) -> None:
        for kernel in (self.shared, *self.private):
            kernel.load_state_dict({"weight": weight, "bias": bias})

    def forward(self, x: Tensor, camera: int, mean: Tensor | None = None) -> tuple[Tensor, Tensor]:
        mix = _even(x)
        if self.dynamic:
            logits = self.attention[camera](x.mean((2, 3)) if mean is None else mean)
            mix = (logits / self.temperature).softmax(1)
        # The shares sum to 1, so the paper's weighted sum of kernels is an interpolation.
        weight, bias = (
            torch.lerp(shared, private, mix[:, 1].view(-1, *[1] * shared.ndim)).flatten(0, 1)
            for shared, private in zip(
                self.shared.parameters(), self.private[camera].parameters(), strict=True
            )
        )
        pictures = x.flatten(0, 1)[None] if len(x) > 1 else x  # one group of channels each
        y = F.conv2d(pictures, weight, bias, *self.shape[3:], groups=len(x))
        return (y[0].unflatten(0, (len(x), -1)) if len(x) > 1 else y), mix

    def mult_adds(self, side: int) -> int:
        attention = side**2 * self.shape.inputs + sum(p.numel() for p in self.attention[0].parameters())
        return side**2 * self.shared.weight.numel() + self.dynamic * attention


class SplitFusion(Fusion):
    """The first output channels are private and the rest shared: IVFuseNet, or feature fusion if none are."""

    def __init__(self, shape: Shape, private: int) -> None:
        super().__init__()
        counts = [private, shape.outputs - private]
        shared = nn.Conv2d(*shape._replace(outputs=counts[1])) if counts[1] else None
        self.counts = [count for count in counts if count]
        self.private = nn.ModuleList(nn.Conv2d(*shape._replace(outputs=private)) for _ in CAMERAS if private)
        self.shared = shared

    def start_from(self, weight: Tensor, bias: Tensor) -> None:
        for camera in CAMERAS:
            parts = zip(
                self._kernels(camera), weight.split(self.counts), bias.split(self.counts), strict=True
            )
            for kernel, part, offset in parts:
                kernel.load_state_dict({"weight": part, "bias": offset})

    def forward(self, x: Tensor, camera: int, mean: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return torch.cat([kernel(x) for kernel in self._kernels(camera)], 1), _even(x)

    def mult_adds(self, side: int) -> int:
        return side**2 * sum(kernel.get_parameter("weight").numel() for kernel in self._kernels(0))

    def _kernels(self, camera: int) -> list[nn.Module]:
        return [*list(self.private)[camera : camera + 1], *([self.shared] if self.shared else [])]


class AdapterFusion(Fusion):
    """MANet: a shared convolution plus a small private one."""

    def __init__(self, shape: Shape, private_kernel: int) -> None:
        super().__init__()
        self.shared = nn.Conv2d(*shape)
        self.private = nn.ModuleList(nn.Conv2d(*shape._replace(kernel=private_kernel)) for _ in CAMERAS)
        self.margin = (shape.kernel - private_kernel) * shape.dilation // 2

    def start_from(self, weight: Tensor, bias: Tensor) -> None:
        self.shared.load_state_dict({"weight": weight, "bias": bias})
        for parameter in self.private.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, camera: int, mean: Tensor | None = None) -> tuple[Tensor, Tensor]:
        inner = slice(self.margin, -self.margin)
        return self.shared(x) + self.private[camera](x[..., inner, inner]), _even(x)

    def mult_adds(self, side: int) -> int:
        return side**2 * (self.shared.weight.numel() + self.private[0].get_parameter("weight").numel())


def layer_weights(mixes: np.ndarray) -> tuple[LayerWeights, ...]:
    """The paper's a, b, c and d from (camera, layer, 2) shared and private shares."""
    return tuple(LayerWeights(a, 1 - a, 1 - d, d) for a, d in mixes[..., 1].T.tolist())


def _attention(channels: int) -> nn.Sequential:
    hidden = max(channels // 4, 2)
    first, second = nn.Linear(channels, hidden, bias=False), nn.Linear(hidden, 2, bias=False)
    for layer in (first, second):
        nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return nn.Sequential(first, nn.ReLU(), second)


def _even(x: Tensor) -> Tensor:
    return x.new_full((len(x), 2), 0.5)

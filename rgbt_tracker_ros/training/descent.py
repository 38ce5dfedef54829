"""What the training of the small networks shares. Their weights are named arrays, which NumPy runs."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


class Descent:
    """Muon for the hidden layers, and AdamW for the `outer` ones and the biases."""

    def __init__(
        self, start: Mapping[str, np.ndarray], outer: Collection[str], rate: float, steps: int
    ) -> None:
        if not hasattr(torch.optim, "Muon"):
            raise ValueError(f"training this network needs torch 2.9 or later, not {torch.__version__}")
        self.weights = {name: torch.tensor(np.float32(w), requires_grad=True) for name, w in start.items()}
        hidden = {name: w for name, w in self.weights.items() if w.ndim == 2 and name not in outer}
        rest = [weight for name, weight in self.weights.items() if name not in hidden]
        self._optimisers = (
            torch.optim.Muon(list(hidden.values()), rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, rate, (0.9, 0.98), weight_decay=0),
        )
        self._rates = (rate * min((step + 1) / 50, 1, 1.6 * (1 - step / steps)) for step in range(steps))

    def step(self, loss: Tensor) -> dict[str, np.ndarray]:
        """Returns the new weights."""
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 2.0)
        rate = next(self._rates)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        return {name: weight.detach().numpy() for name, weight in self.weights.items()}


def random_weights(shapes: Mapping[str, tuple[int, int]], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """He's initialisation, with the outputs and the residual layers turned down."""
    gains = dict.fromkeys(("votes", "inside", "verdict"), 0.1) | dict.fromkeys(
        ("near", "far", "up", "across", "wide"), 0.5
    )
    weights = {name: rng.normal(0, gains.get(name, 1) * (2 / s[0]) ** 0.5, s) for name, s in shapes.items()}
    return weights | {f"{name}.bias": np.zeros(shape[1]) for name, shape in shapes.items()}


def convolve(maps: Tensor, kernel: Tensor, bias: Tensor, stride: int, dilation: int) -> Tensor:
    side = math.isqrt(len(kernel) // maps.shape[3])
    kernel = kernel.view(side, side, -1, len(bias)).permute(3, 2, 0, 1)
    kernel = kernel.contiguous(memory_format=torch.channels_last)
    out = F.conv2d(maps.permute(0, 3, 1, 2), kernel, bias, stride, side // 2 * dilation, dilation)
    return out.relu().permute(0, 2, 3, 1)

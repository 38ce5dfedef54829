"""The published box regressor: a small network on fc5's output, fitted once on the first frame."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.dfnet.device import seeded
from rgbt_tracker_ros.dfnet.sampling import REGRESSION

# The defaults of scikit-learn's MLPRegressor, which the authors use.
BATCH, RATE, L2, HOLD_OUT, PATIENCE, TOLERANCE = 200, 1e-3, 1e-4, 0.1, 10, 1e-4
MAX_EPOCHS = 2000


class BoxRegressor:
    def __init__(self, inputs: int, device: torch.device, seed: int) -> None:
        with seeded(seed):
            layers = [nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 4)]
        self.network = nn.Sequential(*layers).to(device)
        self._initial = _copy(self.network)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(self, rng: np.random.Generator, features: Tensor, boxes: np.ndarray, target: np.ndarray) -> None:
        """Stops when R² on a held-out tenth no longer rises, and keeps the best weights."""
        moves = (target[:2] + target[2:] / 2 - boxes[:, :2] - boxes[:, 2:] / 2) / boxes[:, 2:]
        wanted = torch.from_numpy(np.hstack([moves, np.log(target[2:] / boxes[:, 2:])])).to(features)
        held, rest = np.split(rng.permutation(len(boxes)), [max(round(HOLD_OUT * len(boxes)), 2)])
        self.network.load_state_dict(self._initial)
        optimiser = torch.optim.Adam(self.network.parameters(), RATE, weight_decay=L2 / BATCH)
        best, kept, waited = -np.inf, self._initial, 0
        for _ in range(MAX_EPOCHS):
            for rows in torch.from_numpy(rng.permutation(rest)).to(features.device).split(BATCH):
                optimiser.zero_grad()
                (F.mse_loss(self.network(features[rows]), wanted[rows]) / 2).backward()
                optimiser.step()
            errors = (self.network(features[held]) - wanted[held]).square().mean(0)
            score = 1 - (errors / (wanted[held].var(0) + 1e-9)).mean().item()
            waited = 0 if score > best + TOLERANCE else waited + 1
            if score > best:
                best, kept = score, _copy(self.network)
            if waited > PATIENCE:
                break
        self.network.load_state_dict(kept)


def regressed(boxes: np.ndarray, changes: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    """The boxes after the network's changes, where those stay within what it was fitted on."""
    sizes = boxes[:, 2:] * np.exp(changes[:, 2:].clip(-5, 5))
    moved = np.hstack([boxes[:, :2] + boxes[:, 2:] * (0.5 + changes[:, :2]) - sizes / 2, sizes])
    area = boxes[:, 2:].prod(1) / sizes.prod(1)
    trusted = (iou(moved, boxes) >= REGRESSION.overlap[0]) & (area == area.clip(*REGRESSION.area))
    moved = np.where(trusted[:, None], moved, boxes)
    start = moved[:, :2].clip(0, np.subtract(image_size, 1))
    return np.hstack([start, (moved[:, :2] + moved[:, 2:]).clip(start + 1, image_size) - start])


def _copy(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}

"""Fine-tunes the head on the target being tracked. Samples stay on the device; the host picks their rows."""

from __future__ import annotations

from collections import deque

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rgbt_tracker_ros.dfnet.device import Graphed, Runtime
from rgbt_tracker_ros.dfnet.head import Head

MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4
GRADIENT_LIMIT = 10.0


class Memory:
    """Which rows of a Learner's samples hold the newest frames' positives, or their negatives."""

    def __init__(self, first_row: int, frames: int, per_frame: int) -> None:
        self.per_frame, self.end = per_frame, first_row + frames * per_frame
        self._slots = np.arange(first_row, self.end).reshape(frames, per_frame)
        self._used: deque[int] = deque(maxlen=frames)

    def clear(self) -> None:
        self._used.clear()

    def claim(self) -> np.ndarray:
        """Rows for a new frame, which are the oldest frame's once the memory is full."""
        full = len(self._used) == len(self._slots)
        self._used.append(self._used[0] if full else len(self._used))
        return self._slots[self._used[-1]]

    def rows(self, frames: int | None = None) -> np.ndarray:
        """The rows of the newest `frames` frames, or of all."""
        return self._slots[list(self._used)[-(frames or len(self._used)) :]].ravel()


class Learner:
    def __init__(self, runtime: Runtime, head: Head, rows: int, hard_negatives: int) -> None:
        self.samples = runtime.zeros(rows, head.fc4.in_features)
        self._head, self._hard_negatives = head.requires_grad_(), hard_negatives
        self._parameters: list[Tensor] = list(head.parameters())
        self._pretrained = [parameter.detach().clone() for parameter in self._parameters]
        self._momenta = [torch.zeros_like(parameter) for parameter in self._pretrained]
        self.state = self._parameters + self._momenta
        self._step = Graphed(runtime, self._descend, self.state)

    @torch.no_grad()
    def forget(self) -> None:
        for parameter, pretrained in zip(self._parameters, self._pretrained, strict=True):
            parameter.copy_(pretrained)
        self.stop()

    def stop(self) -> None:
        """Drop the momentum."""
        for momentum in self._momenta:
            momentum.zero_()

    def step(
        self,
        rng: np.random.Generator,
        positives: np.ndarray,
        negatives: np.ndarray,
        rates: tuple[float, float],
        streams: np.ndarray | None = None,
    ) -> None:
        """One step on these positive rows and the hardest of these negative ones.

        `rates` are for fc4 and fc5, and for fc6. `streams` has a factor for each camera of each sample.
        """
        shape = (len(positives) + self._hard_negatives, 2, self._head.fc6.in_features // 8)
        keep = 2 * np.unpackbits(rng.integers(256, size=shape, dtype=np.uint8), 2)
        self._step(positives, negatives, keep, np.array(rates, np.float32), streams)

    def _descend(
        self, positives: Tensor, negatives: Tensor, keep: Tensor, rates: Tensor, streams: Tensor | None
    ) -> Tensor:
        hardest = self._head(self.samples[negatives])[:, 1].topk(self._hard_negatives).indices
        batch = self.samples[torch.cat([positives, negatives[hardest]])]
        if streams is not None:
            batch = (batch.unflatten(1, (2, -1)) * streams[..., None]).flatten(1)
        labels = (torch.arange(len(batch), device=batch.device) < len(positives)).long()
        with torch.enable_grad():
            loss = F.cross_entropy(self._head(batch, keep), labels)
            gradients = torch.autograd.grad(loss, self._parameters)
        # torch.optim.SGD's update, written out because that class takes its rate from the host.
        scale = (GRADIENT_LIMIT / (torch.stack([g.norm() for g in gradients]).norm() + 1e-6)).clamp(max=1)
        for index, parameter in enumerate(self._parameters):
            momentum = self._momenta[index].mul_(MOMENTUM).addcmul_(gradients[index], scale)
            momentum.add_(parameter, alpha=WEIGHT_DECAY)
            parameter.addcmul_(momentum, rates[index // 4], value=-1)
        return loss.detach()

"""The three fully connected layers that tell the target from its background."""

from __future__ import annotations

from torch import Tensor, nn

BINS = 3  # a sample is pooled to this many cells a side
PADDING = 1.2  # with this much of its surroundings


class Head(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.fc4, self.fc5, self.fc6 = nn.Linear(inputs, width), nn.Linear(width, width), nn.Linear(width, 2)

    def embed(self, pooled: Tensor, keep: Tensor | None = None) -> Tensor:
        """fc5's output. `keep` is a (samples, 2, width) dropout mask of zeros and twos.

        The caller draws it, so that the GPU and the CPU learn alike and no global generator is used.
        """
        x = pooled
        for index, layer in enumerate((self.fc4, self.fc5)):
            x = layer(x).relu()
            x = x if keep is None else x * keep[..., index, :]
        return x

    def forward(self, pooled: Tensor, keep: Tensor | None = None) -> Tensor:
        """The logits of background and of target."""
        return self.fc6(self.embed(pooled, keep))

"""Moves each edge of a rough box onto the target, given earlier views of the target."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GRID = 16  # cells a side that a box and its surroundings are pooled to
CONTEXT = 1.75  # the side of that region, in sides of the box
WIDTH = 48
DOUBT = 0.1  # box sides; an edge this uncertain moves half way


class BoxHead(nn.Module):
    """Each edge gets a distribution over the grid. Adding two cameras' logits lets the surer one lead."""

    places: Tensor
    layout: Tensor
    sides: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        places = ((torch.arange(GRID) + 0.5) / GRID - 0.5) * CONTEXT  # in box sides from its centre
        x, y = torch.meshgrid(places, places, indexing="xy")
        inside = (torch.maximum(x.abs(), y.abs()) < 0.5).float()
        self.register_buffer("places", places, persistent=False)
        self.register_buffer(
            "layout", 2 * torch.stack([x, y, x.abs(), y.abs(), inside - 0.5]), persistent=False
        )
        self.key = nn.Conv2d(channels, WIDTH, 1)
        self.sharpness = nn.Parameter(torch.tensor(2.5))
        self.entry = nn.Conv2d(channels + 2 * len(self.layout) + 2, WIDTH, 1)
        self.blocks = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, 1, step, step) for step in (1, 2, 4, 1))
        self.edges = nn.Conv2d(WIDTH, 4, 1)
        self.register_buffer("sides", torch.tensor([-0.5, -0.5, 0.5, 0.5]), persistent=False)
        self.prior = nn.Parameter(-(((places - self.sides[:, None]) / 0.2) ** 2) / 2)

    def forward(self, regions: Tensor, templates: Tensor) -> Tensor:
        """(batch, boxes, 4, GRID) logits for left, top, right and bottom.

        `regions` is (batch, boxes, channels, GRID, GRID), and `templates` likewise has views of the target.
        """
        batch, boxes = regions.shape[:2]
        regions = regions.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        queries, keys = (
            F.normalize(self.key(maps).permute(0, 2, 3, 1).reshape(batch, -1, WIDTH), dim=2)
            for maps in (regions, F.avg_pool2d(templates.flatten(0, 1), 2))
        )
        # Each cell learns where in the template its likes lie, and how well it matches target and background.
        layout = F.avg_pool2d(self.layout, 2).flatten(1).T.repeat(templates.shape[1], 1)
        shares = (queries @ (keys.mT * self.sharpness.exp())).softmax(2)
        likes, places = (shares @ torch.cat([keys, layout.expand(batch, -1, -1)], 2)).split(WIDTH, 2)
        contrast = queries @ (keys.mT @ (layout[:, 4:] - layout[:, 4].mean()) * (4 / len(layout)))
        own_places = self.layout.flatten(1).T.repeat(batch, boxes, 1)
        hints = torch.cat([places, (queries * likes).sum(2, keepdim=True), contrast, own_places], 2)
        x = self.entry(torch.cat([regions, hints.view(batch * boxes, GRID, GRID, -1).permute(0, 3, 1, 2)], 1))
        for block in self.blocks:
            x = x + block(x.relu())
        votes = 4 * self.edges(x.relu())
        across, down = votes[:, :2].mean(2), votes[:, 2:].mean(3)
        return (torch.stack([across, down], 2).flatten(1, 2) + self.prior).unflatten(0, (batch, boxes))

    def expected_edges(self, logits: Tensor) -> Tensor:
        """Left, top, right and bottom, in sides of the rough box from its centre."""
        return logits.softmax(-1) @ self.places

    def cautious_edges(self, logits: Tensor) -> Tensor:
        """The expected edges, each held back towards the rough box's as far as it is uncertain."""
        edges = self.expected_edges(logits)
        variance = logits.softmax(-1) @ self.places.square() - edges.square()
        return torch.lerp(edges, self.sides, variance / (variance + DOUBT**2))

"""Precise RoI pooling (Jiang et al., 2018) as two matrix products.

Cell i sits at coordinate i, and the map is bilinear between cells and zero outside. That is a product
of hat functions, so a bin's mean separates into one weight matrix for each axis.
"""

from __future__ import annotations

import torch
from torch import Tensor


def bin_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """(..., bins, cells): each cell's share in the mean of each equal bin from `start` to `end`."""
    step = ((end - start) / bins)[..., None, None]
    edges = start[..., None, None] + step * torch.arange(bins + 1, device=start.device)[:, None]
    reach = (edges - torch.arange(cells, device=start.device)).clamp(-1, 1)
    integral = reach - reach * reach.abs() / 2
    return (integral[..., 1:, :] - integral[..., :-1, :]) * (step > 0) / step.clamp(min=1e-6)


def pool(maps: Tensor, start: Tensor, end: Tensor, bins: int) -> Tensor:
    """(batch, boxes, channels, bins, bins) from (batch, channels, h, w) and (batch, boxes, 2) corners."""
    across = bin_weights(start[..., 0], end[..., 0], bins, maps.shape[3])
    down = bin_weights(start[..., 1], end[..., 1], bins, maps.shape[2])
    rows = down.flatten(1, 2) @ maps.permute(0, 2, 3, 1).flatten(2)
    rows = rows.view(*down.shape[:3], maps.shape[3], maps.shape[1])
    return (across[:, :, None] @ rows).permute(0, 1, 4, 2, 3)


def corners(boxes: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """The first and last corner of x, y, w, h boxes enlarged about their centres."""
    size = boxes[..., 2:]
    start = boxes[..., :2] - size * ((scale - 1) / 2)
    return start, start + size * scale

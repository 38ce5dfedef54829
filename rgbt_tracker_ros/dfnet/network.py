"""`dfnet`'s network: three dynamic fusion layers on a frozen ResNet trunk, and what reads their output."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rgbt_tracker_ros.dfnet import box_head, head
from rgbt_tracker_ros.dfnet.layers import DynamicFusion, Shape
from rgbt_tracker_ros.dfnet.pooling import corners, pool
from rgbt_tracker_ros.dfnet.resnet import Trunk, doubled

STRIDE = 4
FINE, COARSE = 24, 40  # channels
CHANNELS = FINE + COARSE
LEARNED, PRINCIPAL = 24, 32  # channels for the dense filter
FILTER_CHANNELS = LEARNED + PRINCIPAL


class Described(NamedTuple):
    maps: Tensor  # (batch, CHANNELS, h, w), from the dynamic layers
    mixes: Tensor  # (batch, layer, 2) shared and private shares
    principal: Tensor  # (batch, PRINCIPAL, h, w), straight from the trunk


class Backbone(nn.Module):
    def __init__(self, dynamic_layers: Collection[int]) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.principal = nn.Conv2d(384, PRINCIPAL, 1, bias=False).requires_grad_(False)
        nn.init.zeros_(self.principal.weight)
        shapes = Shape(128, FINE, 1), Shape(384, COARSE, 1), Shape(CHANNELS, CHANNELS, 3, padding=1)
        self.layers = nn.ModuleList(DynamicFusion(s, n in dynamic_layers) for n, s in enumerate(shapes, 1))

    def forward(self, patches: Sequence[Tensor | None]) -> dict[int, Described]:
        """Describe each camera that has (batch, h, w, 3) 8-bit RGB patches."""
        present = {camera: batch for camera, batch in enumerate(patches) if batch is not None}
        counts = [len(batch) for batch in present.values()]
        fines, coarses = (maps.split(counts) for maps in self._trunk_maps(torch.cat(list(present.values()))))
        described = {}
        for camera, fine, coarse in zip(present, fines, coarses, strict=True):
            principal = doubled(self.principal(coarse))
            fine, first = self.layers[0](fine, camera)
            coarse, second = self.layers[1](coarse, camera)
            joined = torch.cat([fine, doubled(coarse)], 1)
            change, third = self.layers[2](joined.relu(), camera)
            mixes = torch.stack([first, second, third], 1)
            described[camera] = Described((joined + change).float(), mixes.float(), principal.float())
        return described

    @torch.no_grad()
    def fit_principal(self, patches: Tensor) -> None:
        """Find the main components of the trunk's second and third stage, half whitened.

        Training on little data makes features narrow; these keep ImageNet's breadth for the dense filter.
        """
        inner = self._trunk_maps(patches)[1][..., 2:-2, 2:-2]  # clear of the padding
        projections = []
        for stage in inner.transpose(0, 1).flatten(1).split([128, 256]):
            variances, axes = (part[..., -PRINCIPAL // 2 :] for part in torch.linalg.eigh(stage.cov()))
            projection = (axes / variances**0.25).T
            projections.append(projection / (projection @ stage).var(1).mean().sqrt())
        self.principal.weight[..., 0, 0] = torch.block_diag(*projections)

    def _trunk_maps(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        # Dusk, fog and a thermal camera's gain all change the level and the contrast, so both are taken out.
        pixels = patches.float()
        pixels = pixels - pixels.mean((1, 2, 3), keepdim=True)
        pixels = pixels * (1.2 / (pixels.square().mean((1, 2, 3), keepdim=True).sqrt() + 12))
        return self.trunk(pixels.permute(0, 3, 1, 2).to(self.trunk.stem.weight))


class Network(nn.Module):
    """Boxes are (batch, boxes, 4) x, y, w, h in patch pixels."""

    kind = "dfnet"
    streams = 2

    def __init__(self, dynamic_layers: Collection[int] = (1, 2, 3)) -> None:
        super().__init__()
        self.backbone = Backbone(dynamic_layers)
        self.projection = nn.Conv2d(CHANNELS, LEARNED, 1)
        self.head = head.Head(2 * CHANNELS * head.BINS**2, 128)
        self.box_head = box_head.BoxHead(CHANNELS)

    def samples(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The head's input, from both cameras' maps joined along the channels."""
        return _pool(maps, boxes, head.PADDING, head.BINS).flatten(2)

    def regions(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The box head's input, from one camera's maps."""
        return _pool(maps, boxes, box_head.CONTEXT, box_head.GRID)


def _pool(maps: Tensor, boxes: Tensor, scale: float, bins: int) -> Tensor:
    start, end = ((corner - 0.5) / STRIDE for corner in corners(boxes, scale))
    return pool(maps, start, end, bins)

"""`dfnet`'s network: three dynamic fusion layers on a frozen ResNet trunk, and what reads their output."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn

from rgbt_tracker_ros.dfnet import box_head, head
from rgbt_tracker_ros.dfnet.layers import DynamicFusion, Shape
from rgbt_tracker_ros.dfnet.pooling import corners, pool
from rgbt_tracker_ros.dfnet.resnet import Trunk, doubled

STRIDE = 4
FINE, COARSE = 24, 40  # channels
CHANNELS = FINE + COARSE
FILTER_CHANNELS = 32


class Backbone(nn.Module):
    def __init__(self, dynamic_layers: Collection[int]) -> None:
        super().__init__()
        self.trunk = Trunk()
        shapes = Shape(128, FINE, 1), Shape(384, COARSE, 1), Shape(CHANNELS, CHANNELS, 3, padding=1)
        self.layers = nn.ModuleList(DynamicFusion(s, n in dynamic_layers) for n, s in enumerate(shapes, 1))

    def forward(self, patches: Sequence[Tensor | None]) -> dict[int, tuple[Tensor, Tensor]]:
        """For each camera with (batch, h, w, 3) 8-bit RGB patches: its maps, and its (batch, 3, 2) mixes."""
        present = {camera: batch for camera, batch in enumerate(patches) if batch is not None}
        pixels = torch.cat(list(present.values())).float()
        # Dusk, fog and a thermal camera's gain all change the level and the contrast, so both are taken out.
        pixels = pixels - pixels.mean((1, 2, 3), keepdim=True)
        pixels = pixels * (1.2 / (pixels.square().mean((1, 2, 3), keepdim=True).sqrt() + 12))
        counts = [len(batch) for batch in present.values()]
        fines, coarses = (
            m.split(counts) for m in self.trunk(pixels.permute(0, 3, 1, 2).to(self.trunk.stem.weight))
        )
        described = {}
        for camera, fine, coarse in zip(present, fines, coarses, strict=True):
            fine, first = self.layers[0](fine, camera)
            coarse, second = self.layers[1](coarse, camera)
            joined = torch.cat([fine, doubled(coarse)], 1)
            change, third = self.layers[2](joined.relu(), camera)
            described[camera] = (joined + change).float(), torch.stack([first, second, third], 1).float()
        return described


class Network(nn.Module):
    """Boxes are (batch, boxes, 4) x, y, w, h in patch pixels."""

    kind = "dfnet"
    streams = 2

    def __init__(self, dynamic_layers: Collection[int] = (1, 2, 3)) -> None:
        super().__init__()
        self.backbone = Backbone(dynamic_layers)
        self.projection = nn.Conv2d(CHANNELS, FILTER_CHANNELS, 1)
        self.head = head.Head(2 * CHANNELS * head.BINS**2, 128)
        self.box_head = box_head.BoxHead(CHANNELS)

    def filter_features(self, maps: Tensor) -> Tensor:
        """The dense filter's input. Strong cells are damped, so that a bright neighbour does not win."""
        projected = self.projection(maps)
        return projected * (projected.square().mean(1, keepdim=True) + 1).rsqrt()

    def samples(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The head's input, from both cameras' maps joined along the channels."""
        return _pool(maps, boxes, head.PADDING, head.BINS).flatten(2)

    def regions(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The box head's input, from one camera's maps."""
        return _pool(maps, boxes, box_head.CONTEXT, box_head.GRID)


def _pool(maps: Tensor, boxes: Tensor, scale: float, bins: int) -> Tensor:
    start, end = ((corner - 0.5) / STRIDE for corner in corners(boxes, scale))
    return pool(maps, start, end, bins)

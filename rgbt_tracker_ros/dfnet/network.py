"""`dfnet`'s network: three dynamic fusion layers on a frozen ResNet trunk, and what reads their output."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rgbt_tracker_ros.dfnet import box_head, head
from rgbt_tracker_ros.dfnet.layers import DynamicFusion, Shape
from rgbt_tracker_ros.dfnet.pooling import corners, pool
from rgbt_tracker_ros.dfnet.resnet import Trunk, doubled

STRIDE = 4
FINE, COARSE = 16, 48  # channels
CHANNELS = FINE + COARSE


class Described(NamedTuple):
    maps: Tensor  # (batch, CHANNELS, h, w) from layers 1 and 2, for the dense filter and the classifier
    mixes: Tensor  # (batch, layer, 2) shared and private shares
    outlines: Tensor  # (batch, CHANNELS, h, w) from layers 1 and 3, for the box head


class Backbone(nn.Module):
    def __init__(self, dynamic_layers: Collection[int]) -> None:
        super().__init__()
        self.trunk = Trunk()
        shapes = Shape(64, FINE, 1), Shape(128, COARSE, 1), Shape(128, COARSE, 3, padding=1)
        self.layers = nn.ModuleList(DynamicFusion(s, n in dynamic_layers) for n, s in enumerate(shapes, 1))

    def forward(self, patches: Sequence[Tensor | None]) -> dict[int, Described]:
        """Describe each camera that has (batch, h, w, 3) 8-bit RGB patches."""
        present = {camera: batch for camera, batch in enumerate(patches) if batch is not None}
        counts = [len(batch) for batch in present.values()]
        fines, coarses = (maps.split(counts) for maps in self._trunk_maps(torch.cat(list(present.values()))))
        described = {}
        for camera, fine, coarse in zip(present, fines, coarses, strict=True):
            edges, first = self.layers[0](fine, camera)
            parts, second = self.layers[1](coarse, camera)
            outlines, third = self.layers[2](coarse, camera)
            described[camera] = Described(
                torch.cat([edges, doubled(parts)], 1).float(),
                torch.stack([first, second, third], 1).float(),
                torch.cat([edges.detach(), doubled(outlines)], 1).float(),
            )
        return described

    @torch.no_grad()
    def start_from_components(self, patches: Tensor) -> None:
        """Make each layer the main components of its input in these patches, half whitened."""
        fine, coarse = self._trunk_maps(patches)
        for layer, maps in zip(self.layers, (fine, coarse, coarse), strict=True):
            assert isinstance(layer, DynamicFusion)
            cells = maps[..., 1:-1, 1:-1].transpose(0, 1).flatten(1)  # clear of the padding
            variances, axes = (part[..., -layer.shape.outputs :] for part in torch.linalg.eigh(cells.cov()))
            kernel = (axes / variances**0.25).T
            kernel *= (CHANNELS / 2 / (kernel @ cells).var(1).sum()).sqrt()
            padded = F.pad(kernel[..., None, None], (layer.shape.padding,) * 4)
            layer.start_from(padded, -kernel @ cells.mean(1))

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
        self.head = head.Head(2 * CHANNELS * head.BINS**2, 128)
        self.box_head = box_head.BoxHead(CHANNELS)

    def samples(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The head's input, from both cameras' maps joined along the channels."""
        return _pool(maps, boxes, head.PADDING, head.BINS).flatten(2)

    def regions(self, outlines: Tensor, boxes: Tensor) -> Tensor:
        """The box head's input, from one camera's outlines."""
        return _pool(outlines, boxes, box_head.CONTEXT, box_head.GRID)


def _pool(maps: Tensor, boxes: Tensor, scale: float, bins: int) -> Tensor:
    start, end = ((corner - 0.5) / STRIDE for corner in corners(boxes, scale))
    return pool(maps, start, end, bins)

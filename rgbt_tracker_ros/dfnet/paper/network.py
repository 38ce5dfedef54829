"""The published network: VGG-M's first three convolutions for each camera, and the head."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rgbt_tracker_ros.dfnet import head
from rgbt_tracker_ros.dfnet.layers import AdapterFusion, DynamicFusion, Fusion, Shape, SplitFusion
from rgbt_tracker_ros.dfnet.pooling import corners, pool

TARGET_SIDE = 107
RECEPTIVE_FIELD = 75
STRIDE = 8
SHAPES = Shape(3, 96, 7, 2), Shape(96, 256, 5, 2), Shape(256, 512, 3, dilation=3)
IVFUSENET_PRIVATE_CHANNELS = 72, 128, 128
MANET_PRIVATE_KERNELS = 3, 1, 1


def map_sides(side: int) -> tuple[int, int, int, int]:
    """The side of each convolution's input, and of the last one's output."""
    pooled = ((side - 7) // 2 - 2) // 2 + 1
    return side, pooled, (pooled - 5) // 2 + 1, (side - RECEPTIVE_FIELD) // STRIDE + 1


class PaperBackbone(nn.Module):
    def __init__(self, fusion: str, dynamic_layers: Collection[int]) -> None:
        super().__init__()
        self.one_stream = fusion == "pixel"
        self.layers = nn.ModuleList(_layer(fusion, i, i + 1 in dynamic_layers) for i in range(len(SHAPES)))

    def forward(
        self, patches: Sequence[Tensor | None], extents: Tensor | None = None
    ) -> dict[int, tuple[Tensor, Tensor]]:
        """For each stream with (batch, h, w, 3) RGB crops from 0 to 255: its maps and (batch, 3, 2) mixes.

        Crops padded to a fixed shape give `extents`, the (4, 2) `map_sides` of their true height and width.
        """
        dtype = next(self.parameters()).dtype
        streams = {c: (p.to(dtype) - 128).permute(0, 3, 1, 2) for c, p in enumerate(patches) if p is not None}
        if self.one_stream:
            blank = torch.zeros_like(next(iter(streams.values())))
            streams = {0: torch.cat([streams.get(0, blank), streams.get(1, blank)[:, :1]], 1)}
        return {camera: self._stream(x, camera, extents) for camera, x in streams.items()}

    def _stream(self, x: Tensor, camera: int, extents: Tensor | None) -> tuple[Tensor, Tensor]:
        mixes = []
        for index, layer in enumerate(self.layers):
            mean = None
            if extents is not None:
                total = _within(x, extents[index]).sum((2, 3), dtype=torch.float32)
                mean = (total / (extents[index, 0] * extents[index, 1])).to(x.dtype)
            x, mix = layer(x, camera, mean)
            x = x.relu()
            if index < 2:
                x = x * (2 + (x / 100).square()) ** -0.75  # LRN over one element; x² would overflow float16
            if index == 0:
                x = F.max_pool2d(x, 3, 2)
            mixes.append(mix)
        return (x if extents is None else _within(x, extents[3])).float(), torch.stack(mixes, 1).float()


class PaperNetwork(nn.Module):
    kind = "dfnet-paper with dynamic fusion"

    def __init__(self, fusion: str = "dynamic", dynamic_layers: Collection[int] = (1, 2, 3)) -> None:
        super().__init__()
        self.kind = f"dfnet-paper with {fusion} fusion"
        self.backbone = PaperBackbone(fusion, dynamic_layers)
        self.streams = 1 if self.backbone.one_stream else 2
        self.head = head.Head(self.streams * SHAPES[-1].outputs * head.BINS**2, 512)

    def samples(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The head's input for (batch, boxes, 4) boxes in crop pixels, from the streams' joined maps."""
        start, end = corners(boxes, head.PADDING)
        end = torch.maximum(start + 1, end - RECEPTIVE_FIELD)
        return pool(maps, start / STRIDE, end / STRIDE, head.BINS).flatten(2)

    def start_from(self, kernels: Sequence[tuple[Tensor, Tensor]]) -> None:
        """Give both cameras these three pretrained convolutions."""
        for layer, (weight, bias) in zip(self.layers, kernels, strict=True):
            if self.backbone.one_stream and weight.shape[1] == 3:
                weight = torch.cat([weight, weight.sum(1, keepdim=True)], 1) / 2
            layer.start_from(weight, bias)

    def mult_adds(self) -> list[int]:
        sides = map_sides(TARGET_SIDE)
        return [self.streams * layer.mult_adds(side) for layer, side in zip(self.layers, sides, strict=False)]

    @property
    def layers(self) -> list[Fusion]:
        return [layer for layer in self.backbone.layers if isinstance(layer, Fusion)]


def table_4() -> dict[str, list[int]]:
    """The mult-adds in each layer of each way to fuse."""
    return {
        fusion: PaperNetwork(fusion).mult_adds() for fusion in ("feature", "ivfusenet", "manet", "dynamic")
    }


def _layer(fusion: str, index: int, dynamic: bool) -> Fusion:
    shape = SHAPES[index]
    if fusion == "dynamic":
        return DynamicFusion(shape, dynamic)
    if fusion == "manet":
        return AdapterFusion(shape, MANET_PRIVATE_KERNELS[index])
    if fusion == "pixel":
        return SplitFusion(shape._replace(inputs=4) if index == 0 else shape, 0)
    return SplitFusion(shape, shape.outputs if fusion == "feature" else IVFUSENET_PRIVATE_CHANNELS[index])


def _within(x: Tensor, extent: Tensor) -> Tensor:
    """The maps, with zeros past this height and width."""
    rows, columns = (torch.arange(x.shape[2 + axis], device=x.device) < extent[axis] for axis in (0, 1))
    return x * (rows[:, None] & columns)

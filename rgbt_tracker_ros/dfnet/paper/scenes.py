"""The published scene crop: both images around some samples, scaled to make the target 107 px square."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.dfnet.device import Graphed, Runtime
from rgbt_tracker_ros.dfnet.head import PADDING
from rgbt_tracker_ros.dfnet.paper.network import RECEPTIVE_FIELD, TARGET_SIDE, PaperNetwork, map_sides
from rgbt_tracker_ros.dfnet.pooling import bin_weights

MAX_SIDE = 1536  # of a crop; only targets some eight times as long as they are wide reach it
GRAPH_GRAIN = 96  # px; with CUDA graphs, crops are padded to multiples of this so that shapes recur
BOXES_AT_ONCE = 256


def scene_around(boxes: np.ndarray) -> Box:
    start = (boxes[:, :2] - boxes[:, 2:] * (PADDING - 1) / 2).min(0)
    end = (boxes[:, :2] + boxes[:, 2:] * (PADDING + 1) / 2).max(0)
    return Box(*start.tolist(), *(end - start).tolist())


class SceneReader:
    def __init__(self, runtime: Runtime, network: PaperNetwork) -> None:
        self._runtime, self._network = runtime, network
        self.grain = GRAPH_GRAIN if runtime.uses_graphs else 1
        self.mixes = runtime.zeros(2, len(network.layers), 2)  # of the scene last read
        self._read = Graphed(runtime, self._read_on_device)

    def read(
        self,
        views: Sequence[View | None],
        image_size: tuple[int, int],
        target: np.ndarray,
        boxes: np.ndarray,
        scene: Box | None = None,
        jitter: float = 1.0,
        recurs: bool = True,
    ) -> Tensor:
        """The boxes' pooled features, valid until the next call. A one-off shape is not recorded."""
        scene = scene or scene_around(boxes)
        scale = jitter * TARGET_SIDE / target[2:]
        scene = Box.around(scene.centre, scene.size.clip((RECEPTIVE_FIELD + 1) / scale, MAX_SIDE / scale))
        extent = np.floor(scene.size * scale + 1e-6).astype(int)
        padded = -(-extent // self.grain) * self.grain

        # Only the scene's pixels go to the device, and thinned if they are over twice as dense as the crop's.
        step = np.maximum(np.floor(1 / scale), 1)
        origin = np.floor(scene[:2]) - step
        counts = np.ceil(padded / scale / step).astype(int) + 4
        counts = -(-counts // self.grain) * self.grain
        region = Box(*origin, *counts * step)
        pixels = [view.sample(region, tuple(counts.tolist())) if view else None for view in views]
        # The authors put pixel i at coordinate i, and leave everything outside the image at zero.
        start = (scene[:2] - origin - (step - 1) / 2) / step
        end = start + scene.size / step * padded / extent
        geometry = np.array([start, end, -origin / step, (image_size - origin) / step], np.float32)
        arguments = (
            geometry,
            np.array([map_sides(side) for side in extent[::-1]]).T.copy() if self.grain > 1 else None,
            ((boxes - (*scene[:2], 0, 0)) * np.tile(scale, 2)).astype(np.float32),
            *(np.empty(side, np.uint8) for side in padded),  # only their lengths matter: they fix the shape
            *(None if patch is None else patch.reshape(*patch.shape[:2], -1) for patch in pixels),
        )
        return self._read(*arguments) if recurs else self._read.once(*arguments)

    def _read_on_device(
        self,
        geometry: Tensor,
        extents: Tensor | None,
        boxes: Tensor,
        columns: Tensor,
        rows: Tensor,
        *images: Tensor | None,
    ) -> Tensor:
        height, width = next(image for image in images if image is not None).shape[:2]
        across, down = (
            _resampler(geometry[:, 0], len(columns), width),
            _resampler(geometry[:, 1], len(rows), height),
        )
        crops = [
            None
            if image is None
            else (down @ image.permute(2, 0, 1).flip(0).float() @ across.T)
            .permute(1, 2, 0)
            .expand(1, -1, -1, 3)
            for image in images
        ]
        described = self._network.backbone(crops, extents)
        self.mixes.fill_(0.5)
        for camera, (_, mixes) in described.items():
            self.mixes[camera] = mixes[0]
        blank = torch.zeros_like(next(iter(described.values()))[0])
        maps = torch.cat(
            [described[c][0] if c in described else blank for c in range(self._network.streams)], 1
        )
        return torch.cat([self._network.samples(maps, part[None])[0] for part in boxes.split(BOXES_AT_ONCE)])


def _resampler(limits: Tensor, bins: int, pixels: int) -> Tensor:
    start, end, image_start, image_end = limits
    centres = torch.arange(pixels, device=limits.device) + 0.5
    return bin_weights(start, end, bins, pixels) * ((centres > image_start) & (centres < image_end))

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
# With CUDA graphs, each side of a crop is padded to one of these. A square target's candidates fit the first
# and its negatives the second; the third holds a standing person's. Larger crops run without a graph.
GRAPH_SIDES = np.array([288, 480, 864])
BOXES_AT_ONCE = 256


def scene_around(boxes: np.ndarray) -> Box:
    start = (boxes[:, :2] - boxes[:, 2:] * (PADDING - 1) / 2).min(0)
    end = (boxes[:, :2] + boxes[:, 2:] * (PADDING + 1) / 2).max(0)
    return Box(*start.tolist(), *(end - start).tolist())


class SceneReader:
    def __init__(self, runtime: Runtime, network: PaperNetwork) -> None:
        self._runtime, self._network = runtime, network
        self.mixes = runtime.zeros(2, len(network.layers), 2)  # of the scene last read
        self._pool = Graphed(runtime, self._pool_on_device)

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
        recorded = recurs and self._runtime.uses_graphs and extent.max() <= GRAPH_SIDES[-1]
        padded = GRAPH_SIDES[GRAPH_SIDES.searchsorted(extent)] if recorded else extent

        # Only the scene's pixels go to the device, and thinned if they are over twice as dense as the crop's.
        step = np.maximum(np.floor(1 / scale), 1)
        origin = np.floor(scene[:2]) - step
        counts = np.ceil(padded / scale / step).astype(int) + 4
        region = Box(*origin, *counts * step)
        pixels = [view.sample(region, tuple(counts.tolist())) if view else None for view in views]
        # The authors put pixel i at coordinate i, and leave everything outside the image at zero.
        start = (scene[:2] - origin - (step - 1) / 2) / step
        end = start + scene.size / step * padded / extent
        geometry = np.array([start, end, -origin / step, (image_size - origin) / step], np.float32)
        with self._runtime.computing():
            crops = [None if patch is None else self._crop(patch, geometry, padded) for patch in pixels]
        in_crop = ((boxes - (*scene[:2], 0, 0)) * np.tile(scale, 2)).astype(np.float32)
        if not recorded:
            return self._pool.once(None, in_crop, *crops)
        extents = np.array([map_sides(side) for side in extent[::-1]]).T.copy()
        count = -(-len(boxes) // BOXES_AT_ONCE) * BOXES_AT_ONCE
        return self._pool(extents, np.resize(in_crop, (count, 4)), *crops)[: len(boxes)]

    def _crop(self, patch: np.ndarray, geometry: np.ndarray, size: np.ndarray) -> Tensor:
        """(1, h, w, 3) RGB. The patch's shape follows the target's size, so this is in no graph."""
        image, limits = self._runtime.upload(np.atleast_3d(patch)), self._runtime.upload(geometry)
        across, down = (
            _resampler(limits[:, axis], int(size[axis]), image.shape[1 - axis]) for axis in (0, 1)
        )
        planes = down @ image.permute(2, 0, 1).flip(0).float() @ across.T
        return planes.permute(1, 2, 0).expand(1, -1, -1, 3)

    def _pool_on_device(self, extents: Tensor | None, boxes: Tensor, *crops: Tensor | None) -> Tensor:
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

"""SAM 2.1's parts as functions of fixed shapes, each from a batch of tensors to one tensor."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Sam2VideoConfig, Sam2VideoModel

from rgbt_tracker_ros.dfnet.device import seeded
from rgbt_tracker_ros.dfnet.resnet import MEAN, SPREAD
from rgbt_tracker_ros.dfnet.segmenter.files import WEIGHTS
from rgbt_tracker_ros.tracking.segmenter import MEMORIES, SIDE

MASK_SIDE, CELLS = SIDE // 4, SIDE // 16
OLDEST = 15  # frames: the most that SAM's code for a pointer's age can say
PADDING, CLICK, CORNERS = [-1], [1], [2, 3]  # SAM's labels for the points of a prompt


def load_model(folder: Path) -> Sam2VideoModel:
    """The published weights need no retraining for a window, in which a target covers as many tokens."""
    try:
        with quietly(), seeded(0):
            config: Any = Sam2VideoConfig.from_pretrained(folder)
            config.image_size = config.prompt_encoder_config.image_size = SIDE
            config.memory_attention_rope_feat_sizes = [CELLS] * 2
            config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
            model = Sam2VideoModel(config)
        model.load_state_dict(load_file(folder / WEIGHTS))
    except Exception as error:  # a damaged file can raise anything
        raise ValueError(
            f"{folder} does not hold SAM 2.1: {shorten(str(error), 200)}; "
            "run `rgbt-tracker fetch --output` with a new folder, and set segmenter_weights to it"
        ) from error
    return model


@contextmanager
def quietly() -> Iterator[None]:
    """transformers, the exporter and the quantiser warn of their own internals."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


class Network(nn.Module):
    """Features are a row for each window: the maps at strides 16, 8 and 4.

    An answer is a row for each mask: its logits, predicted IoU, the presence logit and its object pointer.
    """

    mean: Tensor
    spread: Tensor
    positions: Tensor
    decoder_positions: Tensor
    memory_positions: Tensor
    no_prompt: Tensor

    @torch.no_grad()
    def __init__(self, model: Sam2VideoModel) -> None:
        super().__init__()
        self.model, self.backbone, self.width = model, model.vision_encoder, model.hidden_dim
        self._map_shapes = [
            (self.width // share, CELLS * zoom, CELLS * zoom) for share, zoom in ((1, 1), (4, 2), (8, 4))
        ]
        blank = torch.zeros(1, self.width, CELLS, CELLS)
        places = _tokens(model.memory_encoder.position_encoding(blank.shape, "cpu", blank.dtype))
        ages = model.memory_temporal_positional_encoding[[-1, *range(MEMORIES - 1)]]
        pointer_ages = model._process_object_pointers(
            [OLDEST, *range(1, MEMORIES)],
            [blank[:, :, 0, 0]] * MEMORIES,
            OLDEST + 1,
            1,
            self.width,
            blank.device,
        )[1]
        constants = {
            "mean": torch.tensor(MEAN),
            "spread": torch.tensor(SPREAD),
            "positions": _tokens(self.backbone.neck.position_encoding(blank.shape, "cpu", blank.dtype)),
            "decoder_positions": model.get_image_wide_positional_embeddings(),
            "memory_positions": torch.cat([(places + ages).flatten(0, 1), pointer_ages]),
            "no_prompt": self._embed(torch.zeros(1, 1, 2), PADDING),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant.clone())
        self.eval()

    def encode(self, patches: Tensor) -> Tensor:
        """From 8-bit RGB windows."""
        pixels = ((patches.float() - self.mean) / self.spread).permute(0, 3, 1, 2)
        fine, middle, coarse = (each.float() for each in self.backbone(pixels).fpn_hidden_states)
        maps = coarse, self.model.mask_decoder.conv_s1(middle), self.model.mask_decoder.conv_s0(fine)
        return torch.cat([each.flatten(1) for each in maps], 1)

    def recall(self, features: Tensor, memories: Tensor) -> Tensor:
        """Three answers for what the memories show. The first view comes first, and then the latest."""
        coarse, *finer = self._maps(features)
        cells, pointers = (
            part.flatten(1, 2) for part in (memories[:, :, : CELLS**2], memories[:, :, CELLS**2 :])
        )
        attended = self.model.memory_attention(
            _tokens(coarse),
            torch.cat([cells, pointers], 1).transpose(0, 1),
            self.positions,
            self.memory_positions,
            pointers.shape[1],
        )
        coarse = attended[0].transpose(1, 2).reshape(coarse.shape)
        return self._decode(coarse, finer, self.no_prompt.expand(len(coarse), -1, -1, -1), several=True)

    def prompt(self, features: Tensor, points: Tensor) -> Tensor:
        """Four answers for a click, or for a box's two corners."""
        coarse, *finer = self._maps(features)
        coarse = coarse + self.model.no_memory_embedding.view(1, -1, 1, 1)
        prompt = self._embed(points, CLICK if points.shape[1] == 1 else CORNERS)
        return torch.cat([self._decode(coarse, finer, prompt, several) for several in (False, True)], 1)

    def memorise(self, features: Tensor, logits: Tensor, pointers: Tensor) -> Tensor:
        """One memory for each window: a token for each cell, and the pointer cut into tokens."""
        config = self.model.config
        mask = F.interpolate(logits[:, None], (SIDE, SIDE), mode="bilinear").sigmoid()
        mask = mask * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        cells = self.model.memory_encoder(self._maps(features)[0], mask)[0].flatten(2).transpose(1, 2)
        return torch.cat([cells, pointers.reshape(len(cells), -1, cells.shape[2])], 1)

    def examples(self) -> list[tuple[Tensor, ...]]:
        """Arguments for `encode`, `recall` and `memorise`, with one window."""
        features = torch.zeros(1, sum(map(math.prod, self._map_shapes)))
        memories = torch.zeros_like(self.memory_positions).view(1, MEMORIES, -1, self.model.mem_dim)
        mask = torch.zeros(1, MASK_SIDE, MASK_SIDE), torch.zeros(1, self.width)
        return [(torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8),), (features, memories), (features, *mask)]

    def _maps(self, features: Tensor) -> list[Tensor]:
        parts = features.split([math.prod(shape) for shape in self._map_shapes], 1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, self._map_shapes, strict=True)]

    def _embed(self, points: Tensor, labels: list[int]) -> Tensor:
        kinds = torch.tensor(labels, device=points.device).expand(len(points), 1, -1)
        return self.model.prompt_encoder(points[:, None], kinds, None, None)[0]

    def _decode(self, coarse: Tensor, finer: list[Tensor], prompt: Tensor, several: bool) -> Tensor:
        masks, qualities, tokens, presence = self.model.mask_decoder(
            image_embeddings=coarse,
            image_positional_embeddings=self.decoder_positions,
            sparse_prompt_embeddings=prompt,
            dense_prompt_embeddings=self.model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1),
            multimask_output=several,
            high_resolution_features=finer[::-1],
        )
        scores = torch.stack([qualities, presence.expand_as(qualities)], -1)
        return torch.cat([masks.flatten(3), scores, self.model.object_pointer_proj(tokens)], -1)[:, 0]


def _tokens(maps: Tensor) -> Tensor:
    """In the order that SAM's attention takes: cell, window, channel."""
    return maps.flatten(2).permute(2, 0, 1)

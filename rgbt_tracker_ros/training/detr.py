"""The DETR detector on torch alone, which spares timm and torchvision for one forward pass."""

from __future__ import annotations

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.dfnet.device import HAS_BFLOAT16
from rgbt_tracker_ros.dfnet.resnet import MEAN, SPREAD

MODEL = "facebook/detr-resnet-50"
SURE = 0.8  # the least probability of a class


class Detr:
    def __init__(self) -> None:
        try:
            weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
        except Exception as error:  # the hub's client passes on those of its HTTP library
            raise OSError(f"cannot fetch {MODEL}: {error}; label on a computer that is online") from error
        self.weights = {
            name.removeprefix("model.").removeprefix("backbone.conv_encoder.model."): tensor
            for name, tensor in weights.items()
        }

    def __call__(self, rgb: np.ndarray) -> list[tuple[int, Box]]:
        """COCO's class and the box of each object that DETR is sure of, best first."""
        pixels = (torch.from_numpy(rgb.copy()) - torch.tensor(MEAN)) / torch.tensor(SPREAD)
        with torch.autocast("cpu", torch.bfloat16, HAS_BFLOAT16):
            maps = self.resnet(pixels[None].permute(0, 3, 1, 2))
        maps = F.conv2d(maps.float(), *self.pair("input_projection"))
        waves = 10000 ** (torch.arange(128) // 2 / -64)
        phases = torch.arange(128) % 2 * torch.pi / 2
        axes = torch.meshgrid(
            [torch.arange(1, n + 1) / n * 2 * torch.pi for n in maps.shape[2:]], indexing="ij"
        )
        places = torch.cat([(axis.reshape(-1, 1) * waves + phases).sin() for axis in axes], 1)
        seen, queries = maps[0].flatten(1).T, self.weights["query_position_embeddings.weight"]
        for layer in (f"encoder.layers.{i}" for i in range(6)):
            seen = self.feed(layer, self.attend(f"{layer}.self_attn", seen, places, seen, places))
        found = torch.zeros_like(queries)
        for layer in (f"decoder.layers.{i}" for i in range(6)):
            found = self.attend(f"{layer}.self_attn", found, queries, found, queries)
            found = self.feed(layer, self.attend(f"{layer}.encoder_attn", found, queries, seen, places))
        found = self.norm("decoder.layernorm", found)
        scores, classes = self.linear("class_labels_classifier", found).softmax(1)[:, :-1].max(1)
        for i in range(3):
            found = self.linear(f"bbox_predictor.layers.{i}", found.relu() if i else found)
        boxes = found.sigmoid().numpy().reshape(-1, 2, 2) * rgb.shape[1::-1]
        best = scores.argsort(descending=True)
        return [(int(classes[i]), Box.around(*boxes[i])) for i in best if scores[i] > SURE]

    def resnet(self, x: Tensor) -> Tensor:
        def convolve(x: Tensor, convolution: str, norm: str, stride: int = 1) -> Tensor:
            kernel = self.weights[f"{convolution}.weight"]
            mean, variance = (self.weights[f"{norm}.running_{name}"] for name in ("mean", "var"))
            return F.batch_norm(
                F.conv2d(x, kernel, None, stride, kernel.shape[2] // 2), mean, variance, *self.pair(norm)
            )

        x = F.max_pool2d(convolve(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for stage, count in enumerate((3, 4, 6, 3), 1):
            for i in range(count):
                block, stride, y = f"layer{stage}.{i}", 2 if stage > 1 and i == 0 else 1, x
                for n in (1, 2, 3):
                    y = convolve(y.relu(), f"{block}.conv{n}", f"{block}.bn{n}", stride if n == 2 else 1)
                x = (
                    y + (x if i else convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride))
                ).relu()
        return x

    def attend(self, name: str, x: Tensor, places: Tensor, source: Tensor, source_places: Tensor) -> Tensor:
        inputs = zip("qkv", (x + places, source + source_places, source), strict=True)
        query, key, value = (
            self.linear(f"{name}.{p}_proj", v).reshape(-1, 8, 32).transpose(0, 1) for p, v in inputs
        )
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(0, 1).flatten(1)
        return self.norm(f"{name}_layer_norm", x + self.linear(f"{name}.out_proj", mixed))

    def feed(self, layer: str, x: Tensor) -> Tensor:
        change = self.linear(f"{layer}.fc2", self.linear(f"{layer}.fc1", x).relu())
        return self.norm(f"{layer}.final_layer_norm", x + change)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, *self.pair(name))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, (256,), *self.pair(name))

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

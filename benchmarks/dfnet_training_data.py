"""Lay out the stills that the shipped weights were trained on, for `rgbt-tracker train --stills`.

    python benchmarks/dfnet_training_data.py ROADSCENE HIT_UAV OUTPUT

HIT-UAV's boxes are its authors'. RoadScene has none, so its boxes are model-labelled by DETR.
"""

import argparse
import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional as F
from tqdm import tqdm

from rgbt_tracker_ros.core.geometry import iou

SMALLEST_AREA = 300  # px²
PERSON = 1  # COCO's class
PERSON_REPEATS = 3  # people change shape, so they teach the box head most


class Detr:
    """facebook/detr-resnet-50 on torch alone, which spares three libraries for one forward pass."""

    def __init__(self):
        weights = load_file(hf_hub_download("facebook/detr-resnet-50", "model.safetensors"))
        self.weights = {
            name.removeprefix("model.").removeprefix("backbone.conv_encoder.model."): tensor
            for name, tensor in weights.items()
        }

    def __call__(self, image):
        """Yield the class and the box of each object that DETR is 90% sure of."""
        rgb = torch.from_numpy(image[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / torch.tensor(
            [0.229, 0.224, 0.225]
        )
        maps = F.conv2d(self.resnet(rgb.float()[None].permute(0, 3, 1, 2)), *self.pair("input_projection"))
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
        boxes = found.sigmoid().numpy() * np.tile(image.shape[1::-1], 2)
        boxes[:, :2] -= boxes[:, 2:] / 2
        return [(classes[i], boxes[i]) for i in scores.argsort(descending=True) if scores[i] > 0.9]

    def resnet(self, x):
        def convolve(x, convolution, norm, stride=1):
            kernel = self.weights[f"{convolution}.weight"]
            statistics = (self.weights[f"{norm}.running_{name}"] for name in ("mean", "var"))
            return F.batch_norm(
                F.conv2d(x, kernel, None, stride, kernel.shape[2] // 2), *statistics, *self.pair(norm)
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

    def attend(self, name, x, places, source, source_places):
        inputs = zip("qkv", (x + places, source + source_places, source), strict=True)
        heads = (self.linear(f"{name}.{p}_proj", v).reshape(-1, 8, 32).transpose(0, 1) for p, v in inputs)
        mixed = F.scaled_dot_product_attention(*heads).transpose(0, 1).flatten(1)
        return self.norm(f"{name}_layer_norm", x + self.linear(f"{name}.out_proj", mixed))

    def feed(self, layer, x):
        change = self.linear(f"{layer}.fc2", self.linear(f"{layer}.fc1", x).relu())
        return self.norm(f"{layer}.final_layer_norm", x + change)

    def linear(self, name, x):
        return F.linear(x, *self.pair(name))

    def norm(self, name, x):
        return F.layer_norm(x, (256,), *self.pair(name))

    def pair(self, name):
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


def hit_uav(root):
    """One image in six, since neighbours are frames of one flight, with its two largest objects."""
    for file in sorted((root / "normal_xml" / "Annotations").glob("*.xml"))[::6]:
        boxes = []
        for item in ElementTree.parse(file).iter("object"):
            x, y, right, bottom = (
                float(item.findtext(f"bndbox/{k}")) for k in ("xmin", "ymin", "xmax", "ymax")
            )
            if item.findtext("name") != "DontCare" and (right - x) * (bottom - y) >= SMALLEST_AREA:
                boxes.append((x, y, right - x, bottom - y))
        largest = sorted(boxes, key=lambda box: -box[2] * box[3])[:2]
        yield {"infrared": root / "normal_xml" / "JPEGImages" / f"{file.stem}.jpg"}, largest


def roadscene(root):
    detect = Detr()
    for file in tqdm(sorted((root / "cropinfrared").glob("*.jpg")), mininterval=10):
        images = {"infrared": file, "visible": root / "crop_LR_visible" / file.name}
        boxes = []
        for image in images.values():
            for kind, box in detect(cv2.imread(str(image))):
                if box[2] * box[3] >= SMALLEST_AREA and all(iou(box, other) < 0.3 for other in boxes):
                    boxes += [box.round(1)] * (PERSON_REPEATS if kind == PERSON else 1)
        yield images, boxes


def lay_out(folder, stills):
    rows = [("frame", "x", "y", "w", "h")]
    for frame, (images, boxes) in enumerate(stills):
        for camera, image in images.items():
            (folder / camera).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(image, folder / camera / f"{frame:05}.jpg")
        rows += [(frame, *box) for box in boxes]
    with (folder / "boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("roadscene", "hit_uav", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    lay_out(arguments.output / "hit_uav", hit_uav(arguments.hit_uav))
    lay_out(arguments.output / "roadscene", roadscene(arguments.roadscene))

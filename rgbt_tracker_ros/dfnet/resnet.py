"""The first three blocks of ResNet-18, with batch normalisation folded into the kernels."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional as F

HUB_MODEL = "timm/resnet18.tv_in1k"
BLOCKS = ("layer1.0", "layer1.1", "layer2.0")
MEAN, SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, in RGB


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.conv2 = (
            nn.Conv2d(inputs, outputs, 3, stride, 1),
            nn.Conv2d(outputs, outputs, 3, 1, 1),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x).relu_()).add_(self.shortcut(x)).relu_()


class Trunk(nn.Module):
    """Cell i of a map with stride s is centred on pixel s * i.

    Deeper blocks cost more and place a target less well: they tell kinds apart, not individuals.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 64, 7, 2, 3)
        self.blocks = nn.ModuleList(Block(*io) for io in ((64, 64), (64, 64), (64, 128)))
        self.requires_grad_(False)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """64 channels of edges and texture at stride 4, and 128 of parts at stride 8."""
        fine = self.blocks[1](self.blocks[0](F.max_pool2d(self.stem(rgb), 3, 2, 1).relu_()))
        return fine, self.blocks[2](fine)

    def load_imagenet(self, weights: Mapping[str, Tensor]) -> None:
        """Take the kernels of a ResNet-18 in torchvision's layout."""
        sources = {"stem": ("conv1", "bn1")}
        for index, block in enumerate(BLOCKS):
            sources |= {f"blocks.{index}.conv{n}": (f"{block}.conv{n}", f"{block}.bn{n}") for n in (1, 2)}
            if f"{block}.downsample.0.weight" in weights:
                sources[f"blocks.{index}.shortcut"] = (f"{block}.downsample.0", f"{block}.downsample.1")
        folded = {}
        for name, (convolution, norm) in sources.items():
            gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
            folded[f"{name}.weight"] = weights[f"{convolution}.weight"] * gain.view(-1, 1, 1, 1)
            folded[f"{name}.bias"] = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        self.load_state_dict(folded)


def doubled(maps: Tensor) -> Tensor:
    """The maps at half the stride, with cell 2i where cell i was."""
    height, width = (2 * side for side in maps.shape[2:])
    inner = F.interpolate(maps, (height - 1, width - 1), mode="bilinear", align_corners=True)
    return F.pad(inner, (0, 1, 0, 1), "replicate")

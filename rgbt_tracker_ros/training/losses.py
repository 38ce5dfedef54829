"""The paper's two losses, and those that `dfnet` adds for its filter, box head and attention."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.dfnet import box_head
from rgbt_tracker_ros.dfnet.network import STRIDE, Network
from rgbt_tracker_ros.dfnet.paper.network import PaperNetwork
from rgbt_tracker_ros.dfnet.sampling import OFFLINE_NEGATIVES, OFFLINE_POSITIVES
from rgbt_tracker_ros.training.episodes import Episode

WEIGHTS = {"class": 1.0, "instance": 0.1, "filter": 1.0, "box": 2.0, "attention": 0.5}
BOX_PASSES = 2  # for each view


class Objective(nn.Module):
    """The network, with one fc6 for each domain: the network's own fc6 plus that domain's branch."""

    def __init__(self, network: Network | PaperNetwork, domains: int, samples: tuple[int, int]) -> None:
        super().__init__()
        self.network, self.samples = network, samples
        self.branches = nn.Parameter(torch.zeros(domains, 2, network.head.fc6.in_features))

    def forward(
        self, rng: np.random.Generator, episodes: Sequence[Episode], domains: Sequence[int] | None
    ) -> dict[str, Tensor]:
        """Losses, named as in WEIGHTS, and scores. Held-out episodes have no `domains`, and no dropout."""
        views = len(episodes[0].boxes)
        patches = self._tensor(np.concatenate([episode.patches for episode in episodes]))
        boxes = np.concatenate([episode.boxes for episode in episodes])
        present = np.repeat([episode.present for episode in episodes], views, 0)
        if isinstance(self.network, PaperNetwork) and self.network.streams == 1:
            patches[self._tensor(~present)], present = 128, np.ones_like(present)
        rows = [self._tensor(np.flatnonzero(column)) for column in present.T]
        described = self.network.backbone([patches[r, c] if len(r) else None for c, r in enumerate(rows)])

        some = next(iter(described.values()))[0]
        joined = some.new_zeros(len(boxes), self.network.streams, *some.shape[1:])
        for camera, (maps, *_) in described.items():
            joined[rows[camera], camera] = maps
        owners = None if domains is None else self._tensor(np.repeat(domains, views))
        figures = self._classification(rng, joined.flatten(1, 2), boxes, owners)
        if isinstance(self.network, Network):
            maps, mixes, outlines = (torch.cat(parts) for parts in zip(*described.values(), strict=True))
            truth = np.concatenate([boxes[column] for column in present.T])
            severity = np.concatenate([episode.severity for episode in episodes]).T[present.T]
            # Each view is searched with what the view before it showed of the same target and camera.
            partners = np.roll(np.arange(len(maps)).reshape(-1, views), 1, 1).ravel()
            figures |= _filter(maps, self._tensor(truth), self._tensor(partners))
            figures |= self._boxes(rng, self.network, outlines, truth, partners)
            # A clear picture leans on its camera's private kernel, and a spoilt one on the shared kernel.
            private = self._tensor(0.85 - 0.75 * severity)[:, None].expand(-1, mixes.shape[1])
            figures["attention"] = F.binary_cross_entropy(mixes[..., 1].clamp(1e-4, 1 - 1e-4), private)
        return figures

    def _classification(
        self, rng: np.random.Generator, maps: Tensor, boxes: np.ndarray, owners: Tensor | None
    ) -> dict[str, Tensor]:
        head, (positives, negatives) = self.network.head, self.samples
        drawn = [
            np.vstack(
                [OFFLINE_POSITIVES.draw(rng, box, positives), OFFLINE_NEGATIVES.draw(rng, box, negatives)]
            )
            for box in boxes
        ]
        pooled = self.network.samples(maps, self._tensor(np.stack(drawn)))
        keep = self._tensor(
            2 * rng.integers(2, size=(*pooled.shape[:2], 2, head.fc6.in_features), dtype=np.uint8)
        )
        embedded = head.embed(pooled, None if owners is None else keep)
        logits, figures = head.fc6(embedded), {}
        if owners is not None:
            # What all branches have in common belongs in the network's fc6, where a new target starts from.
            branches = self.branches - self.branches.mean(0)
            logits = logits + embedded @ branches[owners].mT
            across_domains = embedded[:, :positives].flatten(0, 1) @ branches[:, 1].T
            figures["instance"] = F.cross_entropy(across_domains, owners.repeat_interleave(positives))
        labels = self._tensor(np.tile(np.arange(positives + negatives) < positives, len(boxes))).long()
        figures["class"] = F.cross_entropy(logits.flatten(0, 1), labels)
        figures["precision"] = (logits[..., 1].topk(positives).indices < positives).float().mean()
        return figures

    def _boxes(
        self,
        rng: np.random.Generator,
        network: Network,
        outlines: Tensor,
        truth: np.ndarray,
        partners: np.ndarray,
    ) -> dict[str, Tensor]:
        """The head moves a rough box, and then its own answer, so that it learns to mend its mistakes."""
        head, errors = network.box_head, rng.standard_normal((2, len(truth), 4)).clip(-2, 2)
        # As in a track, a rough box is the template's size in the patch. If it were the true size plus an
        # error, the head would learn to read that error from the grain of the features.
        rough = _disturbed(truth, truth[partners, 2:], errors[0], rng.uniform(0.03, 0.16, (len(truth), 1)))
        # The first view's box is given, but a recent view's is the track's own.
        recent = _disturbed(truth, truth[:, 2:], errors[1], 0.04)
        views = network.regions(outlines, self._tensor(np.stack([truth, recent], 1)))
        templates = torch.stack(
            [views[self._tensor(partners), 0], views[self._tensor(partners[partners]), 1]], 1
        )
        reach, losses = box_head.CONTEXT / 2 * (1 - 1 / box_head.GRID), []
        for _ in range(BOX_PASSES):
            centres, sizes = np.tile(rough[:, :2] + rough[:, 2:] / 2, 2), np.tile(rough[:, 2:], 2)
            corners = np.hstack([truth[:, :2], truth[:, :2] + truth[:, 2:]])
            target = self._tensor(((corners - centres) / sizes).clip(-reach, reach))
            logits = head(network.regions(outlines, self._tensor(rough[:, None])), templates)[:, 0]
            edges = head.expected_edges(logits)
            nearness = 1 - (target[..., None] - head.places).abs() * box_head.GRID / box_head.CONTEXT
            spread = -(nearness.relu() * logits.log_softmax(2)).sum(2).mean()
            losses.append(10 * (edges - target).abs().mean() + spread / 2)
            first, last = np.hsplit(centres + edges.detach().cpu().numpy() * sizes, 2)
            rough = np.hstack([first, np.maximum(last - first, rough[:, 2:] / 2)])
        return {"box": torch.stack(losses).mean(), "box IoU": self._tensor(iou(rough, truth)).mean()}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(
            array.astype(np.float32) if array.dtype == float else array, device=self.branches.device
        )


def _disturbed(
    boxes: np.ndarray, sizes: np.ndarray, errors: np.ndarray, shift: np.ndarray | float
) -> np.ndarray:
    """Boxes of about these sizes, which are off by `shift` sides. The `errors` are of unit deviation."""
    sizes = sizes * np.exp(0.05 * errors[:, 2:])
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - sizes) / 2 + errors[:, :2] * shift * sizes, sizes])


def _filter(features: Tensor, boxes: Tensor, partners: Tensor) -> dict[str, Tensor]:
    """A closed-form correlation filter, cut to the target's box, must peak on the target in another view."""
    side = features.shape[-1]
    centres, sizes = (boxes[:, :2] + boxes[:, 2:] / 2 - 0.5) / STRIDE, boxes[:, 2:] / STRIDE
    cells = torch.arange(side, device=features.device)

    def outer(profiles: Tensor) -> Tensor:
        return profiles[:, 1, :, None] * profiles[:, 0, None, :]

    taper = torch.hann_window(side + 2, False, device=features.device)[1:-1]
    features = features - features.mean((2, 3), keepdim=True)
    features = features * (taper[:, None] * taper)
    mask = outer((sizes[..., None] / 2 + 0.75 - (cells - centres[..., None]).abs()).clamp(0, 1))
    whole, target = torch.fft.rfft2(features), torch.fft.rfft2(features * mask[:, None])
    power = (whole * whole.conj()).real.sum(1)
    filters = target.conj() / (power + power.mean((1, 2), keepdim=True))[:, None]
    response = torch.fft.irfft2((filters[partners] * whole).sum(1), (side, side))
    response = response / (response.var((1, 2), keepdim=True) + 1e-12).sqrt()

    misses = (cells - (centres - centres[partners])[..., None] + side / 2) % side - side / 2
    label = outer((-(misses**2) / (2 * 0.9**2)).softmax(2))
    hit = outer(misses.abs() <= 1).flatten(1).gather(1, response.flatten(1).argmax(1, keepdim=True))
    return {
        "filter": F.cross_entropy(1.5 * response.flatten(1), label.flatten(1)),
        "filter hits": hit.float().mean(),
    }

"""`dfnet`: DFNet's features under the correlation filters, with its classifier and its box head."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.bit.colour import colour_table
from rgbt_tracker_ros.bit.localizer import BitLocalizer
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.dfnet import box_head, segmenter
from rgbt_tracker_ros.dfnet.classifier import Classifier, ClassifierModel
from rgbt_tracker_ros.dfnet.device import BATCH_SIZES, Graphed, Runtime, memory_errors, seeded
from rgbt_tracker_ros.dfnet.layers import layer_weights
from rgbt_tracker_ros.dfnet.network import CHANNELS, Network
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.dfnet.weights import load_weights
from rgbt_tracker_ros.filters.localizer import Features, Patches, TargetModel
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.regressor import BoxRegressor
from rgbt_tracker_ros.tracking.arbiter import Arbiter
from rgbt_tracker_ros.tracking.ensemble import Ensemble
from rgbt_tracker_ros.tracking.localizer import Candidate, Update
from rgbt_tracker_ros.tracking.manager import TrackManager
from rgbt_tracker_ros.tracking.verifier import Verifier

PARAMETERS = FilterParameters(channels=16)
# The classifier's verdicts, and the evidence that they are. Of a neighbour, it is merely unsure.
LOGITS, VOTES = (-6, 0, 1, 7), (-0.3, -0.06, -0.05, 0.1)
TEXTURE_GAIN = 12.0  # BIT's edges and colours tell apart objects that the network sees as one kind
TEMPLATE_RATE = 0.1  # for each run of the box head, of which there are about ten a second


class OnDevice(NamedTuple):
    """One window's maps for both cameras, joined along the channels; zeros for one that is absent."""

    maps: Tensor
    outlines: Tensor
    present: np.ndarray


@dataclass
class Heads:
    """What the network's heads know of one target."""

    classifier: ClassifierModel
    templates: Tensor  # each camera's first view of it and the mean of its recent ones, for the box head
    has_template: np.ndarray


class DfnetLocalizer(BitLocalizer):
    @memory_errors()
    @torch.inference_mode(False)
    def __init__(self, settings: DfnetSettings, parameters: FilterParameters = PARAMETERS) -> None:
        super().__init__(colour_table(""), parameters, BoxRegressor(settings.regressor))
        self._settings, self._runtime = settings, Runtime(settings)
        with seeded(settings.seed):
            self._network = Network(settings.dynamic_layers)
            untrained = copy.deepcopy(self._network.head)
            load_weights(self._network, settings.weights)
        # Offline training leaves a head that says yes to any object. A new one learns this object faster.
        self._network.head = untrained
        self._runtime.place(self._network, bfloat16=settings.half_precision)
        self._classifier = Classifier(self._runtime, self._network, settings.seed)
        self._describe = Graphed(self._runtime, self._describe_on_device)
        self._regions = Graphed(self._runtime, self._regions_on_device)
        self._refine = Graphed(self._runtime, self._refine_on_device)
        self.on_gpu = self._runtime.device.type == "cuda"
        # On a CPU a larger batch is no quicker, and takes 10 MB for each window.
        self.batch_size = BATCH_SIZES[-1] if self.on_gpu else 1
        if self._runtime.uses_graphs:  # now, so that a new target never stalls a frame
            for size in BATCH_SIZES[: BATCH_SIZES.index(self.batch_size) + 1]:
                self.describe([{VISIBLE: np.zeros((self.patch_side,) * 2, np.uint8)}] * size)

    def describe(self, windows: Sequence[Patches]) -> list[Features]:
        size, cameras = len(windows), sorted({camera for patches in windows for camera in patches})
        if self._runtime.uses_graphs:
            size, cameras = min(each for each in BATCH_SIZES if each >= size), [VISIBLE, THERMAL]
        rgb = {camera: np.zeros((size, self.patch_side, self.patch_side, 3), np.uint8) for camera in cameras}
        present = np.zeros((size, 2), bool)
        for index, patches in enumerate(windows):
            for camera, patch in patches.items():
                conversion = cv2.COLOR_GRAY2RGB if patch.ndim == 2 else cv2.COLOR_BGR2RGB
                rgb[camera][index], present[index, camera] = cv2.cvtColor(patch, conversion), True
        with self._computing():
            rows = self._describe(rgb.get(VISIBLE), rgb.get(THERMAL), present)
            rows = rows.clone() if self._runtime.uses_graphs else rows  # the next replay overwrites them
        described = super().describe(windows)  # while a GPU is still at work

        shape, length = (1, self.cells, self.cells, 2 * CHANNELS), 2 * CHANNELS * self.cells**2
        for features, row, on_host, seen in zip(
            described, rows, rows[:, : 12 + length].cpu(), present, strict=False
        ):
            maps, outlines = (part.view(shape).permute(0, 3, 1, 2) for part in row[12:].split(length))
            deep = on_host[12:].numpy().reshape(self.cells, self.cells, 2, CHANNELS).transpose(2, 3, 0, 1)
            features.maps = {c: _stacked(deep[c], own) for c, own in features.maps.items()}
            features.layers = layer_weights(on_host[:12].numpy().reshape(2, 3, 2))
            features.extra = OnDevice(maps, outlines, seen)
        return described

    def start_extra(self, model: TargetModel, patches: Patches, features: Features) -> None:
        target, seen = model.window.in_patch(0, 0), features.extra
        (mirrored,) = self.describe([{camera: cv2.flip(patch, 1) for camera, patch in patches.items()}])
        with self._computing():
            views = (mirrored.extra.maps, target), (seen.maps, target)  # the target is in the middle
            templates = self._runtime.zeros(2, 2, CHANNELS, box_head.GRID, box_head.GRID)
            model.extra = Heads(
                self._classifier.start(views, seen.present.all()), templates, np.zeros(2, bool)
            )
            self._learn_templates(model.extra, seen, target)

    def classify(self, model: TargetModel, features: Features, boxes: Sequence[Box]) -> list[float]:
        with self._computing():
            logits = self._classifier.logits(model.extra.classifier, features.extra.maps, boxes)
        return np.interp(logits, LOGITS, VOTES).tolist()

    def refine(self, model: TargetModel, features: Features, box: Box) -> Box | None:
        usable = features.extra.present & model.extra.has_template
        if not usable.any():
            return None
        with self._computing():
            given = np.array(box, np.float32), usable.astype(np.float32)
            edges = self._refine(features.extra.outlines, model.extra.templates, *given).cpu().numpy()
        first, last = box.centre + edges.reshape(2, 2) * box.size
        return Box.around((first + last) / 2, np.maximum(last - first, box.size / 2))

    def learn(self, candidate: Candidate, update: Update) -> None:
        super().learn(candidate, update)
        heads, peak = candidate.query.model.extra, candidate.features
        if not update.confirmed or peak.outline.rested:
            return
        seen, target = peak.features.extra, peak.sample.box
        with self._computing():
            if update.clear:  # or the box head would follow an occluder
                self._learn_templates(heads, seen, peak.outline.box)
            if self._settings.online_learning:
                self._classifier.learn(
                    heads.classifier, seen.maps, target, peak.distractor, seen.present.all()
                )

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with memory_errors(), self._runtime.computing():
            yield

    def _learn_templates(self, heads: Heads, seen: OnDevice, target: Box) -> None:
        views = self._regions(seen.outlines, np.array(target, np.float32))
        for camera in np.flatnonzero(seen.present).tolist():
            if heads.has_template[camera]:
                heads.templates[camera, 1:].lerp_(views[camera], TEMPLATE_RATE)
            else:
                heads.templates[camera] = views[camera]
            heads.has_template[camera] = True

    def _describe_on_device(self, visible: Tensor | None, thermal: Tensor | None, present: Tensor) -> Tensor:
        """A row for each window, of 12 kernel mixes, maps and outlines, as a CUDA graph has one output."""
        count = len(present)
        rows = present.new_zeros((count, 12 + 4 * CHANNELS * self.cells**2), dtype=torch.float32)
        mixes = rows[:, :12].view(count, 2, 3, 2).fill_(0.5)
        both = rows[:, 12:].view(count, 2, self.cells, self.cells, 2, CHANNELS)
        for camera, (maps, mix, outlines) in self._network.backbone([visible, thermal]).items():
            seen = present[:, camera, None, None]
            mixes[:, camera] = mix.where(seen, mixes[:, camera])
            for index, part in enumerate((maps, outlines)):
                both[:, index, :, :, camera] = part.mul_(seen[..., None]).permute(0, 2, 3, 1)
        return rows.nan_to_num_(0.0, 0.0, 0.0)  # half precision can overflow, and no model may learn that

    def _regions_on_device(self, outlines: Tensor, box: Tensor) -> Tensor:
        return self._network.regions(outlines, box[None, None]).reshape(2, 1, CHANNELS, *[box_head.GRID] * 2)

    def _refine_on_device(self, outlines: Tensor, templates: Tensor, box: Tensor, shares: Tensor) -> Tensor:
        logits = self._network.box_head(self._regions_on_device(outlines, box), templates)[:, 0]
        return self._network.box_head.cautious_edges((logits * shares[:, None, None]).sum(0))


def _stacked(deep: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """In C order, which np.concatenate would not give for the network's channels-last maps."""
    out = np.empty((len(deep) + len(texture), *deep.shape[1:]), np.float32)
    return np.concatenate([deep, TEXTURE_GAIN * texture], out=out)


def create_dfnet(settings: DfnetSettings) -> TrackManager | Ensemble:
    localizer = DfnetLocalizer(settings)
    manager = TrackManager(localizer, Verifier.load(settings.verifier), settings)
    sam = segmenter.load(settings, localizer.on_gpu)
    return Ensemble(manager, sam, Arbiter.load(settings.arbiter), settings) if sam else manager

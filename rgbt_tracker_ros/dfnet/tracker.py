"""`dfnet`: DFNet's features, classifier and box head in the shared tracking loop."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.bit.colour import colour_table
from rgbt_tracker_ros.bit.tracker import BitAppearance
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import LayerWeights
from rgbt_tracker_ros.dfnet import box_head
from rgbt_tracker_ros.dfnet.device import Graphed, Runtime, memory_errors, seeded
from rgbt_tracker_ros.dfnet.layers import layer_weights
from rgbt_tracker_ros.dfnet.network import CHANNELS, STRIDE, Network
from rgbt_tracker_ros.dfnet.online import Learner, Memory
from rgbt_tracker_ros.dfnet.sampling import Sampler
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.dfnet.weights import load_weights
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.dense_filter import Tolerance
from rgbt_tracker_ros.tracking.loop import TrackingLoop

# Looser than the paper's: the filter places the box, so the head need only say what is in it.
POSITIVES = Sampler(False, 0.13, 1.25, 1.15, overlap=(0.55, 1))
NEGATIVES = Sampler(False, 1.7, 1.2, overlap=(0, 0.2))
SAMPLES = 4, 24, 4  # positives, negatives and samples of the likeliest rival, kept from each frame
FIRST_DRAWS = 6  # of such samples, from the first frame and again from its mirror image
LONG_TERM, MIDDLE_TERM, SHORT_TERM = 300, 100, 20  # frames of positives, rivals and negatives
BATCH = 16, 96, 32  # positives, negatives and rivals
HARDEST = 32  # of those negatives and rivals
APART = 0.15  # the most that a rival may overlap the target
FIRST_STEPS = 30
FIRST_RATES, RATES = (0.03, 0.03), (0.01, 0.01)
ONE_CAMERA = 0.15  # the share of samples that hide each camera, so that the head survives losing it
LOGITS, VOTES = (-6, 0, 1, 7), (-0.25, 0, 0, 0.2)  # the head's verdicts, and the evidence that they are
TEXTURE_GAIN = 4.0  # BIT's edges and colours tell apart objects that the network sees as one kind
PREDRAWN = 512
CANDIDATES_AT_ONCE = 8


class DfnetAppearance(Appearance):
    cells = 36
    patch_side = cells * STRIDE
    tolerance = Tolerance(label_width=0.1, penalty=0.1, learning_rate=0.01)
    glimpse = 0.15

    @memory_errors()
    @torch.inference_mode(False)
    def __init__(self, settings: DfnetSettings) -> None:
        self._settings, runtime = settings, Runtime(settings)
        with seeded(settings.seed):
            self._network = Network(settings.dynamic_layers)
            untrained = copy.deepcopy(self._network.head)
            load_weights(self._network, settings.weights)
        # Offline training leaves a head that says yes to any object. A new one learns this object faster.
        self._network.head = untrained
        runtime.place(self._network)

        self._first_positives = Memory(0, 2 * FIRST_DRAWS, SAMPLES[0])
        self._first_negatives = Memory(self._first_positives.end, 2 * FIRST_DRAWS, SAMPLES[1])
        self._positives = Memory(self._first_negatives.end, LONG_TERM, SAMPLES[0])
        self._negatives = Memory(self._positives.end, SHORT_TERM, SAMPLES[1])
        self._rivals = Memory(self._negatives.end, MIDDLE_TERM, SAMPLES[2])
        self._learner = Learner(runtime, self._network.head, self._rivals.end, HARDEST)
        rng, unit = np.random.default_rng(settings.seed), (0, 0, 1, 1)
        self._predrawn = runtime.upload(
            np.vstack([s.draw(rng, unit, PREDRAWN) for s in (POSITIVES, NEGATIVES)])
        )
        self._maps = runtime.zeros(1, self.cells, self.cells, 2 * CHANNELS).permute(0, 3, 1, 2)
        self._outlines = torch.zeros_like(self._maps)
        self._templates = runtime.zeros(2, 1, CHANNELS, box_head.GRID, box_head.GRID)
        self._present, self._has_template = np.zeros(2, bool), np.zeros(2, bool)
        self._mixes = np.full((2, 3, 2), 0.5)
        self._target_mixes: np.ndarray | None = None
        self._texture = BitAppearance(colour_table(""))

        self._describe = Graphed(runtime, self._describe_on_device)
        self._recognise = Graphed(runtime, self._recognise_on_device)
        self._refine = Graphed(runtime, self._refine_on_device)
        self._store = Graphed(runtime, self._store_on_device)
        self._keep_templates = Graphed(runtime, self._keep_templates_on_device, [self._templates])
        if runtime.uses_graphs:
            self._record_graphs()

    @memory_errors()
    def start(self, patches: Sequence[np.ndarray | None], target: Box) -> None:
        self._rng = np.random.default_rng(self._settings.seed)
        self._learner.forget()
        first = self._first_positives, self._first_negatives
        for memory in (*first, self._positives, self._negatives, self._rivals):
            memory.clear()
        mirrored = [None if patch is None else cv2.flip(patch, 1) for patch in patches]
        for views, box in (
            (mirrored, target._replace(x=self.patch_side - target.x - target.width)),
            (patches, target),
        ):
            self.describe(views)
            for _ in range(FIRST_DRAWS):
                self._remember(box, box, *first)
        self._remember(target, target, self._positives, self._negatives)
        self._has_template[:] = False
        self._learn_templates(target)
        for _ in range(FIRST_STEPS):
            self._train(FIRST_RATES)
        self._learner.stop()

    @memory_errors()
    def describe(self, patches: Sequence[np.ndarray | None]) -> list[np.ndarray | None]:
        self._present = np.array([patch is not None for patch in patches])
        if not self._present.any():
            return [None, None]
        rgb = (
            p
            if p is None
            else cv2.cvtColor(p, cv2.COLOR_GRAY2RGB if p.ndim == 2 else cv2.COLOR_BGR2RGB)[None]
            for p in patches
        )
        on_device = self._describe(*rgb)
        textures = self._texture.describe(patches)  # while a GPU is still at work
        rows = on_device.cpu().numpy()
        features, self._mixes = rows[:, :-6], rows[:, -6:].reshape(2, 3, 2).copy()
        shape = (CHANNELS, self.cells, self.cells)
        return [
            None if texture is None else np.concatenate([row.reshape(shape), TEXTURE_GAIN * texture])
            for row, texture in zip(features, textures, strict=True)
        ]

    @memory_errors()
    def recognise(self, candidates: Sequence[Box]) -> list[float]:
        count = -(-len(candidates) // CANDIDATES_AT_ONCE) * CANDIDATES_AT_ONCE
        boxes = np.resize(np.array(candidates, np.float32), (count, 4))
        return np.interp(self._recognise(boxes).cpu().numpy()[: len(candidates)], LOGITS, VOTES).tolist()

    @memory_errors()
    def refine(self, target: Box) -> Box | None:
        usable = self._present & self._has_template
        if not usable.any():
            return None
        edges = self._refine(np.array(target, np.float32), usable.astype(np.float32)).cpu().numpy()
        first, last = target.centre + edges.reshape(2, 2) * target.size
        return Box.around((first + last) / 2, np.maximum(last - first, target.size / 2))

    @memory_errors()
    def learn(self, target: Box, rival: Box) -> None:
        """One small step on every frame, in place of the paper's fifteen on every tenth."""
        self._target_mixes = self._mixes
        self._learn_templates(target)
        if self._settings.online_learning:
            self._remember(target, rival, self._positives, self._negatives)
            self._train(RATES)

    def layer_weights(self) -> tuple[LayerWeights, ...]:
        """The mix where the target was just seen, even if the loop has looked elsewhere since."""
        mixes, self._target_mixes = self._target_mixes, None
        return layer_weights(self._mixes if mixes is None else mixes)

    def _remember(self, target: Box, rival: Box, positives: Memory, negatives: Memory) -> None:
        """A rival is sampled as the target is, since random negatives seldom frame a neighbour well."""
        apart = iou(rival, target) < APART
        anchors = np.repeat(np.array([target, target, rival if apart else target], np.float32), SAMPLES, 0)
        draws = np.repeat((0, PREDRAWN, 0 if apart else PREDRAWN), SAMPLES)
        rows = np.concatenate([memory.claim() for memory in (positives, negatives, self._rivals)])
        self._store(anchors, draws + self._rng.integers(PREDRAWN, size=len(draws)), rows)

    def _train(self, rates: tuple[float, float]) -> None:
        """The first frame, which alone is certain, and the long and the short term all have a share."""
        rng, (positives, negatives, rivals) = self._rng, BATCH
        sources = self._first_positives.rows(), self._positives.rows(), self._positives.rows(SHORT_TERM)
        shares = (
            (positives // 4, positives // 2, positives // 4)
            if len(sources[1]) > SAMPLES[0]
            else (positives, 0, 0)
        )
        streams = np.ones((positives + HARDEST, 2), np.float32)
        if self._present.all():
            streams[:] = rng.choice(
                [(1, 1), (1, 0), (0, 1)], len(streams), p=(1 - 2 * ONE_CAMERA, ONE_CAMERA, ONE_CAMERA)
            )
        background = np.concatenate([self._first_negatives.rows(), self._negatives.rows()])
        self._learner.step(
            rng,
            np.concatenate([rng.choice(rows, share) for rows, share in zip(sources, shares, strict=True)]),
            np.concatenate(
                [rng.choice(background, negatives, False), rng.choice(self._rivals.rows(), rivals)]
            ),
            rates,
            streams,
        )

    def _learn_templates(self, target: Box) -> None:
        """Each camera's first sight of the target."""
        if (new := self._present & ~self._has_template).any():
            self._keep_templates(np.array(target, np.float32), new)
            self._has_template |= new

    def _record_graphs(self) -> None:
        """Every shape that a track can need, so that a camera dropping out never stalls a frame."""
        patch, box = np.zeros((self.patch_side,) * 2, np.uint8), Box(50, 50, 40, 40)
        self.start([patch, patch], box)
        self.recognise([box])
        self.refine(box)
        self.describe([patch, None])
        self.describe([None, patch])

    def _describe_on_device(self, visible: Tensor | None, thermal: Tensor | None) -> Tensor:
        """A row for each camera, of features and then mixes, so that one copy brings everything back."""
        rows = self._maps.new_full((2, CHANNELS * self.cells**2 + 6), 0.5)
        self._maps.zero_()
        for camera, (maps, mixes, outlines) in self._network.backbone([visible, thermal]).items():
            channels = slice(camera * CHANNELS, (camera + 1) * CHANNELS)
            self._maps[:, channels], self._outlines[:, channels] = maps, outlines
            rows[camera] = torch.cat([maps.flatten(), mixes.flatten()])
        return rows

    def _recognise_on_device(self, boxes: Tensor) -> Tensor:
        return self._network.head(self._network.samples(self._maps, boxes[None])[0]).diff()[:, 0]

    def _store_on_device(self, anchors: Tensor, draws: Tensor, rows: Tensor) -> Tensor:
        boxes = self._predrawn[draws] * anchors[:, 2:].repeat(1, 2)
        boxes[:, :2] += anchors[:, :2]
        return self._learner.samples.index_copy_(0, rows, self._network.samples(self._maps, boxes[None])[0])

    def _regions(self, box: Tensor) -> Tensor:
        return self._network.regions(self._outlines, box[None, None]).reshape(self._templates.shape)

    def _keep_templates_on_device(self, box: Tensor, cameras: Tensor) -> Tensor:
        return self._templates.copy_(self._regions(box).where(cameras.view(2, 1, 1, 1, 1), self._templates))

    def _refine_on_device(self, box: Tensor, shares: Tensor) -> Tensor:
        logits = self._network.box_head(self._regions(box), self._templates)[:, 0]
        return self._network.box_head.cautious_edges((logits * shares[:, None, None]).sum(0))


def create_dfnet(settings: DfnetSettings) -> TrackingLoop:
    return TrackingLoop(DfnetAppearance(settings), settings)

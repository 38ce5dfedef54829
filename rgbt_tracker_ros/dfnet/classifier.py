"""`dfnet`'s online classifier: a head that is fine-tuned for each target, on samples kept for each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.dfnet.device import Graphed, Runtime
from rgbt_tracker_ros.dfnet.network import Network
from rgbt_tracker_ros.dfnet.online import Learner, Memory
from rgbt_tracker_ros.dfnet.sampling import Sampler

# Looser than the paper's: the filter places the box, so the head need only say what is in it.
POSITIVES = Sampler(False, 0.13, 1.25, 1.15, overlap=(0.55, 1))
NEGATIVES = Sampler(False, 1.7, 1.2, overlap=(0, 0.2))
SAMPLES = 2, 12, 2  # positives, negatives and samples of the distractor, kept from each frame
FIRST_DRAWS = 8  # of such samples, from the first frame and again from its mirror image
LONG_TERM, MIDDLE_TERM, SHORT_TERM = 100, 40, 15  # steps of positives, distractors and negatives
BATCH = 16, 96, 32  # positives, negatives and distractors
HARDEST = 32  # of those negatives and distractors
APART = 0.15  # the most that a distractor may overlap the target
FIRST_STEPS = 30
FIRST_RATES, RATES = (0.03, 0.03), (0.01, 0.01)
ONE_CAMERA = 0.15  # the share of samples that hide each camera, so that the head survives losing it
PREDRAWN = 512
BOXES_AT_ONCE = 4


class ClassifierModel:
    """One target's head, with its momentum, and the samples that it learns from."""

    def __init__(self, state: Sequence[Tensor], width: int, seed: int) -> None:
        self.state = [tensor.detach().clone() for tensor in state]
        self.rng = np.random.default_rng(seed)
        self.first_positives = Memory(0, 2 * FIRST_DRAWS, SAMPLES[0])
        self.first_negatives = Memory(self.first_positives.end, 2 * FIRST_DRAWS, SAMPLES[1])
        self.positives = Memory(self.first_negatives.end, LONG_TERM, SAMPLES[0])
        self.negatives = Memory(self.positives.end, SHORT_TERM, SAMPLES[1])
        self.distractors = Memory(self.negatives.end, MIDDLE_TERM, SAMPLES[2])
        self.samples = state[0].new_zeros((self.distractors.end, width), dtype=torch.float16)


class Classifier:
    """Every target's head takes its turn in the same tensors, so that one set of CUDA graphs serves all."""

    def __init__(self, runtime: Runtime, network: Network, seed: int) -> None:
        self._runtime, self._network, self._seed = runtime, network, seed
        self._learner = Learner(runtime, network.head, sum(BATCH), HARDEST)
        rng, unit = np.random.default_rng(seed), (0, 0, 1, 1)
        self._predrawn = runtime.upload(
            np.vstack([s.draw(rng, unit, PREDRAWN) for s in (POSITIVES, NEGATIVES)])
        )
        self._score = Graphed(runtime, self._score_on_device)
        self._sample = Graphed(runtime, self._sample_on_device)

    def start(self, views: Sequence[tuple[Tensor, Box]], both_cameras: bool) -> ClassifierModel:
        """A head for the target at each box of these maps; the last is the first frame itself."""
        self._learner.forget()
        model = ClassifierModel(self._learner.state, self._learner.samples.shape[1], self._seed)
        for maps, box in views:
            for _ in range(FIRST_DRAWS):
                self._remember(model, maps, box, box, model.first_positives, model.first_negatives)
        self._remember(model, maps, box, box, model.positives, model.negatives)
        for _ in range(FIRST_STEPS):
            self._train(model, FIRST_RATES, both_cameras)
        self._learner.stop()
        _copy(model.state, self._learner.state)
        return model

    def logits(self, model: ClassifierModel, maps: Tensor, boxes: Sequence[Box]) -> np.ndarray:
        """For each box, the log odds that it holds the target."""
        _copy(self._learner.state[: len(model.state) // 2], model.state)
        padded = np.resize(np.array(boxes, np.float32), (max(len(boxes), BOXES_AT_ONCE), 4))
        return self._score(maps, padded).cpu().numpy()[: len(boxes)]

    def learn(self, model: ClassifierModel, maps: Tensor, target: Box, distractor: Box, both: bool) -> None:
        """One small step at a time, in place of the paper's fifteen on every tenth frame."""
        self._remember(model, maps, target, distractor, model.positives, model.negatives)
        _copy(self._learner.state, model.state)
        self._train(model, RATES, both)
        _copy(model.state, self._learner.state)

    def _remember(
        self,
        model: ClassifierModel,
        maps: Tensor,
        target: Box,
        other: Box,
        positives: Memory,
        negatives: Memory,
    ) -> None:
        """A distractor is sampled as the target is, since random negatives seldom frame a neighbour well."""
        apart = iou(other, target) < APART
        anchors = np.repeat(np.array([target, target, other if apart else target], np.float32), SAMPLES, 0)
        draws = np.repeat((0, PREDRAWN, 0 if apart else PREDRAWN), SAMPLES)
        rows = np.concatenate([memory.claim() for memory in (positives, negatives, model.distractors)])
        samples = self._sample(maps, anchors, draws + model.rng.integers(PREDRAWN, size=len(draws)))
        model.samples.index_copy_(0, self._runtime.upload(rows), samples)

    def _train(self, model: ClassifierModel, rates: tuple[float, float], both_cameras: bool) -> None:
        """The first frame, which alone is certain, and the long and the short term all have a share."""
        rng, (positives, negatives, distractors) = model.rng, BATCH
        sources = model.first_positives.rows(), model.positives.rows(), model.positives.rows(SHORT_TERM)
        has_more = len(sources[1]) > SAMPLES[0]
        shares = (positives // 4, positives // 2, positives // 4) if has_more else (positives, 0, 0)
        streams = np.ones((positives + HARDEST, 2), np.float32)
        if both_cameras:
            odds = 1 - 2 * ONE_CAMERA, ONE_CAMERA, ONE_CAMERA
            streams[:] = rng.choice([(1, 1), (1, 0), (0, 1)], len(streams), p=odds)
        background = np.concatenate([model.first_negatives.rows(), model.negatives.rows()])
        rows = [rng.choice(rows, share) for rows, share in zip(sources, shares, strict=True)]
        rows += [rng.choice(background, negatives, False), rng.choice(model.distractors.rows(), distractors)]
        self._learner.samples.copy_(model.samples[self._runtime.upload(np.concatenate(rows))])
        self._learner.step(rng, np.arange(positives), np.arange(positives, sum(BATCH)), rates, streams)

    def _score_on_device(self, maps: Tensor, boxes: Tensor) -> Tensor:
        return self._network.head(self._network.samples(maps, boxes[None])[0]).diff()[:, 0]

    def _sample_on_device(self, maps: Tensor, anchors: Tensor, draws: Tensor) -> Tensor:
        boxes = self._predrawn[draws] * anchors[:, 2:].repeat(1, 2)
        boxes[:, :2] += anchors[:, :2]
        return self._network.samples(maps, boxes[None])[0].half()


@torch.no_grad()
def _copy(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=False):
        target.copy_(source)

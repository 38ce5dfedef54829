"""`dfnet-paper`: the published sampling, scoring and update schedule, as in the authors' code."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.dfnet import sampling
from rgbt_tracker_ros.dfnet.device import Graphed, Runtime, memory_errors, seeded
from rgbt_tracker_ros.dfnet.layers import layer_weights
from rgbt_tracker_ros.dfnet.online import Learner, Memory
from rgbt_tracker_ros.dfnet.paper.network import PaperNetwork
from rgbt_tracker_ros.dfnet.paper.regression import BoxRegressor, regressed
from rgbt_tracker_ros.dfnet.paper.scenes import SceneReader, scene_around
from rgbt_tracker_ros.dfnet.settings import DfnetPaperSettings
from rgbt_tracker_ros.dfnet.weights import load_weights

BEST = 5  # candidates whose mean is the new state
FIRST_RATES, RATES = (5e-4, 1e-3), (1.5e-3, 3e-3)


@dataclass(frozen=True)
class Schedule:
    first: tuple[int, int, int] = (500, 5000, 1000)  # positives, negatives and regression samples
    # How the first frame's scene is moved, in pixels, and scaled.
    first_crops: tuple[tuple[int, int, int], ...] = (
        (0, 0, 0),
        (-4, 0, 0),
        (0, -4, 0),
        (0, 0, 1),
        (0, 0, -1),
        (0, 0, 2),
        (0, 0, -2),
    )
    extra_crops: int = 100
    extra: tuple[int, int, int] = (5, 12, 2)
    first_steps: int = 50
    candidates: int = 256
    stored: tuple[int, int] = (50, 200)  # from each success
    long_term: int = 100  # successes
    short_term: int = 20
    interval: int = 10  # frames between long-term updates
    steps: int = 15
    batch: tuple[int, int, int] = (32, 1024, 96)  # positives, negatives, and the hardest of those


class DfnetPaper:
    @memory_errors()
    @torch.inference_mode(False)
    def __init__(self, settings: DfnetPaperSettings, schedule: Schedule = Schedule()) -> None:
        self._settings, self._schedule = settings, schedule
        self._runtime = Runtime(settings, torch.get_num_threads())  # its operations are long enough to share
        with seeded(settings.seed):
            self._network = PaperNetwork(settings.fusion, settings.dynamic_layers)
            load_weights(self._network, settings.weights)
            self._network.head.fc6.reset_parameters()
        self._runtime.place(self._network)
        self._scenes = SceneReader(self._runtime, self._network)
        self._regressor = BoxRegressor(
            self._network.head.fc5.out_features, self._runtime.device, settings.seed
        )
        self._positives = Memory(0, schedule.long_term, schedule.stored[0])
        self._negatives = Memory(self._positives.end, schedule.short_term, schedule.stored[1])
        first_rows = sum(schedule.first[:2]) + schedule.extra_crops * sum(schedule.extra[:2])
        self._learner = Learner(
            self._runtime, self._network.head, max(self._negatives.end, first_rows), schedule.batch[2]
        )
        self._rank = Graphed(self._runtime, self._rank_on_device)

    @memory_errors()
    @torch.no_grad()
    def start(self, frame: Frame, box: Box) -> Result:
        views = self._views(frame)
        if not any(views):
            raise ValueError(f"cameras is set to {self._settings.cameras}, but that camera has no picture")
        plan, target = self._schedule, np.array(box)
        self._rng = rng = np.random.default_rng(self._settings.seed)
        self._learner.forget()
        boxes, kinds, features = self._first_samples(views, frame.size, target)
        rows = rng.permutation(np.flatnonzero(kinds == 2))[: plan.first[2]]
        self._regressor.fit(rng, self._network.head.embed(features[rows]), boxes[rows], target)

        kinds, features = kinds[kinds < 2], features[torch.from_numpy(kinds < 2)]
        self._learner.samples[: len(features)] = features
        positives, negatives = np.flatnonzero(kinds == 0), np.flatnonzero(kinds == 1)
        self._train(positives, negatives, plan.first_steps, FIRST_RATES)
        self._learner.stop()
        self._positives.clear()
        self._negatives.clear()
        seeds = [
            np.resize(rng.permutation(rows), n)
            for rows, n in zip((positives, negatives), plan.stored, strict=True)
        ]
        self._store(features[np.concatenate(seeds)])
        self._target, self._index, self._succeeded = target, 0, True
        return Result(box, State.TRACKING, 1.0, self._weights(views, self._scenes.mixes.cpu().numpy()))

    @memory_errors()
    @torch.no_grad()
    def step(self, frame: Frame) -> Result:
        plan, views = self._schedule, self._views(frame)
        if not any(views):
            return Result(
                Box(*self._target.tolist()), State.COASTING, 0.0, Weights(0.0, 0.0), "no camera has a picture"
            )
        self._index += 1
        sampler = sampling.CANDIDATES if self._succeeded else sampling.WIDE_CANDIDATES
        candidates = sampler.draw(self._rng, self._target, plan.candidates, frame.size)
        ranked = self._rank(self._scenes.read(views, frame.size, self._target, candidates)).cpu().numpy()
        best, mixes = ranked[: 6 * BEST].reshape(BEST, 6), ranked[6 * BEST :].reshape(2, -1, 2)
        boxes, score = candidates[best[:, 0].astype(int)].astype(float), float(best[:, 1].mean())
        self._target, self._succeeded = boxes.mean(0), score > 0
        confidence, weights = 0.5 + float(np.tanh(score / 2)) / 2, self._weights(views, mixes)

        if not self._succeeded:
            self._train(self._positives.rows(plan.short_term), self._negatives.rows(), plan.steps, RATES)
            return Result(
                Box(*self._target.tolist()),
                State.COASTING,
                confidence,
                weights,
                "no candidate looks like the target",
            )
        samplers = sampling.POSITIVES, sampling.NEGATIVES
        drawn = [
            s.draw(self._rng, self._target, n, frame.size) for s, n in zip(samplers, plan.stored, strict=True)
        ]
        self._store(self._scenes.read(views, frame.size, self._target, np.vstack(drawn)))
        if self._index % plan.interval == 0:
            self._train(self._positives.rows(), self._negatives.rows(), plan.steps, RATES)
        box = regressed(boxes, best[:, 2:], frame.size).mean(0)
        return Result(Box(*box.tolist()), State.TRACKING, confidence, weights)

    def _first_samples(
        self, views: list[View | None], size: tuple[int, int], target: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Tensor]:
        """Boxes, their kinds (0 positive, 1 negative, 2 for regression) and their features."""
        plan, rng = self._schedule, self._rng
        read = partial(self._scenes.read, views, size, target, recurs=False)

        def draw(negatives: sampling.Sampler, counts: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
            samplers = sampling.POSITIVES, negatives, sampling.REGRESSION
            boxes = np.vstack([s.draw(rng, target, n, size) for s, n in zip(samplers, counts, strict=True)])
            return boxes, np.repeat(range(3), counts)

        parts = []
        boxes, kinds = draw(sampling.FIRST_NEGATIVES, plan.first)
        scene = scene_around(boxes)
        # The authors pool every sample from every crop and keep a seventh; we pool only those that are kept.
        shares = np.array_split(rng.permutation(len(boxes)), len(plan.first_crops))
        for (x, y, power), rows in zip(plan.first_crops, shares, strict=True):
            parts.append((boxes[rows], kinds[rows], read(boxes[rows], scene.moved((x, y)), 1.1**power)))
        for _ in range(plan.extra_crops):
            boxes, kinds = draw(sampling.EXTRA_NEGATIVES, plan.extra)
            growth = 1.1 ** np.clip(rng.standard_normal(), -2, 2)
            corner = target[:2] - 0.4 * target[2:] + (2 * rng.standard_normal(2)).clip(-4, 4)
            parts.append((boxes, kinds, read(boxes, Box(*corner, *target[2:] * 1.8 * growth), 1 / growth)))
        all_boxes, all_kinds, features = zip(*parts, strict=True)
        return np.vstack(all_boxes), np.concatenate(all_kinds), torch.cat(features)

    def _store(self, features: Tensor) -> None:
        rows = np.concatenate([self._positives.claim(), self._negatives.claim()])
        self._learner.samples.index_copy_(0, self._runtime.upload(rows), features)

    def _train(
        self, positives: np.ndarray, negatives: np.ndarray, steps: int, rates: tuple[float, float]
    ) -> None:
        """Each step takes the next rows of shuffled, cycled lists."""
        lists = zip((positives, negatives), self._schedule.batch[:2], strict=True)
        for rows in zip(
            *(np.resize(self._rng.permutation(rows), (steps, n)) for rows, n in lists), strict=True
        ):
            self._learner.step(self._rng, rows[0], rows[1], rates)

    def _rank_on_device(self, features: Tensor) -> Tensor:
        """Index, score and box changes of the best candidates, then the mixes: one copy to the host."""
        embedded = self._network.head.embed(features)
        scores, best = self._network.head.fc6(embedded)[:, 1].topk(BEST)
        rows = torch.column_stack([best.float(), scores, self._regressor.network(embedded[best])])
        return torch.cat([rows.flatten(), self._scenes.mixes.flatten()])

    def _views(self, frame: Frame) -> list[View | None]:
        wanted = self._settings.cameras
        return [
            frame.visible if wanted != "thermal" else None,
            frame.thermal if wanted != "visible" else None,
        ]

    def _weights(self, views: list[View | None], mixes: np.ndarray) -> Weights:
        """The paper joins the streams without weighing them, so the cameras that are present share alike."""
        visible, thermal = (bool(view) / sum(map(bool, views)) for view in views)
        return Weights(visible, thermal, layer_weights(mixes) if self._settings.fusion == "dynamic" else ())

"""The training loop. Each step follows from the seed alone, so a resumed run equals an unbroken one."""

from __future__ import annotations

import io
import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.dfnet.device import choose_device, seeded
from rgbt_tracker_ros.dfnet.layers import START_TEMPERATURE, DynamicFusion
from rgbt_tracker_ros.dfnet.network import Network
from rgbt_tracker_ros.dfnet.paper.network import TARGET_SIDE, PaperNetwork
from rgbt_tracker_ros.dfnet.resnet import HUB_MODEL
from rgbt_tracker_ros.dfnet.weights import load_weights, reading, save_weights
from rgbt_tracker_ros.training.domains import Domain
from rgbt_tracker_ros.training.episodes import Episode, Framing, episode
from rgbt_tracker_ros.training.losses import WEIGHTS, Objective
from rgbt_tracker_ros.training.settings import TrainingSettings

CHECKPOINT_VERSION = 1
CHECKPOINT_INTERVAL = 30.0  # s
VALIDATIONS = 5  # in a run
VALIDATION_VISITS, VISITS_OF_EACH = 120, 12  # at most, in all and to one domain
COMPONENT_VISITS = 200
SLOW_RATE = 0.015  # of the rate, for the kernels that the dense filter reads: they must stay broad
GRADIENT_LIMIT = 10.0


@dataclass(frozen=True)
class Recipe:
    framing: Framing
    samples: tuple[int, int]  # positives and negatives in each view
    batch: int  # episodes for each step
    together: int  # episodes for each forward pass
    rate: float
    optimiser: Callable[..., torch.optim.Optimizer]
    schedule: Callable[[float], float]  # the factor on the rate, at this share of the run
    sums_visits: bool
    least_steps: int  # of a run of the default length
    slow: str = "$^"  # a pattern for the parameters that learn at SLOW_RATE


RECIPES = {
    "dfnet": Recipe(
        Framing(3, 96, 38, (0.6, 1.0), size_error=(0.02, 0.2), shrunk=0.15, looseness=0.16),
        samples=(4, 12),
        batch=8,
        together=32,
        rate=2.5e-3,
        optimiser=lambda parameters, rate: torch.optim.AdamW(
            parameters, rate, (0.9, 0.98), weight_decay=0.02
        ),
        schedule=lambda done: min(0.05 + 50 * done, 1, 0.02 + 1.6 * (1 - done)),
        sums_visits=False,
        least_steps=300,
        slow=r"layers\.[01]\.(shared|private)",
    ),
    "dfnet-paper": Recipe(
        Framing(8, 371, TARGET_SIDE, (0.0, 0.0)),
        samples=(64, 196),
        batch=50,
        together=1,
        rate=1e-4,
        optimiser=lambda parameters, rate: torch.optim.SGD(parameters, rate, 0.9, weight_decay=5e-4),
        schedule=lambda done: 0.1 ** ((done >= 0.25) + (done >= 0.5)),
        sums_visits=True,
        least_steps=50,
    ),
}


class Steps(Dataset):
    """One process's episodes for each step. An epoch has one of every domain, in random order."""

    def __init__(
        self, domains: Sequence[Domain], framing: Framing, batch: int, seed: int, share: slice
    ) -> None:
        self.domains, self.framing, self.batch, self.seed, self.share = domains, framing, batch, seed, share

    def __getitem__(self, step: int) -> list[tuple[int, Episode]]:
        episodes = []
        for number in range(step * self.batch, (step + 1) * self.batch)[self.share]:
            epoch, place = divmod(number, len(self.domains))
            index = int(np.random.default_rng([self.seed, 0, epoch]).permutation(len(self.domains))[place])
            episodes.append(
                (
                    index,
                    episode(np.random.default_rng([self.seed, 1, number]), self.domains[index], self.framing),
                )
            )
        return episodes


class Trainer:
    """Under torchrun, each process takes a share of every step's episodes, and the first one writes."""

    def __init__(
        self, settings: TrainingSettings, domains: Sequence[Domain], held_out: Sequence[Domain], output: Path
    ) -> None:
        self._settings, self._held_out, self._output = settings, held_out, output
        self._recipe = RECIPES[settings.tracker]
        self._rank, self._processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self._device = choose_device(settings.device)
        if self._device.type == "cuda" and self._processes > 1:
            self._device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        batch = settings.batch or self._recipe.batch
        if batch < self._processes:
            raise ValueError(
                f"--batch is {batch}, too few episodes for {self._processes} processes; raise it"
            )
        self._steps = Steps(
            domains, self._recipe.framing, batch, settings.seed, slice(self._rank, None, self._processes)
        )
        self._last_step = settings.steps(len(domains), batch, self._recipe.least_steps)
        self._epochs = settings.epochs or self._last_step * batch / len(domains)
        self._objective = Objective(_first_network(settings), len(domains), self._recipe.samples).to(
            self._device
        )
        trained = {name: p for name, p in self._objective.named_parameters() if p.requires_grad}
        self._parameters = list(trained.values())
        slow = [name for name in trained if re.search(self._recipe.slow, name)]
        groups = [
            {"params": [p for name, p in trained.items() if name not in slow], "share": 1.0},
            {"params": [trained[name] for name in slow], "share": SLOW_RATE},
        ]
        self._rate = settings.rate or self._recipe.rate
        self._optimiser = self._recipe.optimiser(groups, self._rate)
        self._checkpoint = output.with_name(f"{output.name}.checkpoint")
        self._identity = {**asdict(settings), "device": "", "workers": 0, "domains": len(domains)}

    def held_out_losses(self) -> np.ndarray:
        """Of the network as it is now, in each held-out episode."""
        return np.array([sum(WEIGHTS.get(k, 0) * v for k, v in each.items()) for each in self._validate()])

    def run(self) -> None:
        first, network = self._resume(), self._objective.network
        if isinstance(network, Network) and self._settings.start_from == "imagenet" and not first:
            rng, domains = np.random.default_rng([self._settings.seed, 4]), self._steps.domains
            episodes = [
                episode(rng, domains[i], self._recipe.framing)
                for i in rng.integers(len(domains), size=COMPONENT_VISITS)
            ]
            network.backbone.start_from_components(
                torch.from_numpy(np.concatenate([v.patches[0, v.present] for v in episodes])).to(self._device)
            )
        if self._processes > 1:
            if self._device.type == "cuda":
                torch.cuda.set_device(self._device)
            distributed.init_process_group("nccl" if self._device.type == "cuda" else "gloo")
        try:
            self._train(first)
        finally:
            if self._processes > 1:
                distributed.destroy_process_group()

    def _train(self, first: int) -> None:
        steps = range(first, self._last_step)
        loader = DataLoader(
            self._steps, None, sampler=steps, num_workers=self._settings.workers, collate_fn=list
        )
        progress = tqdm(
            loader, "training", self._last_step, initial=first, disable=self._rank > 0, mininterval=2
        )
        saved, recent = -math.inf, []
        for step, episodes in enumerate(progress, first):
            recent.append(self._step(step, episodes))
            validates = step * VALIDATIONS // self._last_step != (step + 1) * VALIDATIONS // self._last_step
            if self._rank == 0 and (validates or time.monotonic() - saved > CHECKPOINT_INTERVAL):
                if validates:
                    progress.write(f"step {step + 1}, held out: {_summary(self._validate())}")
                progress.set_postfix_str(_summary(recent), refresh=False)
                self._save(step + 1)
                saved, recent = time.monotonic(), []
        if self._rank == 0:
            save_weights(self._objective.network, self._output)

    def _step(self, step: int, episodes: list[tuple[int, Episode]]) -> dict[str, float]:
        done = step / self._last_step
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate * group["share"] * self._recipe.schedule(done)
        for layer in self._objective.modules():
            if isinstance(layer, DynamicFusion):
                layer.temperature.clamp_(max=temperature(done * self._epochs, self._epochs))
        rng = np.random.default_rng([self._settings.seed, 2, step, self._rank])
        self._objective.train().zero_grad()
        for start in range(0, len(episodes), self._recipe.together):
            domains, together = zip(*episodes[start : start + self._recipe.together], strict=True)
            figures = self._objective(rng, together, domains)
            share = len(together) / (1 if self._recipe.sums_visits else self._steps.batch)
            losses = [figures[name] * weight for name, weight in WEIGHTS.items() if name in figures]
            (share * torch.stack(losses).sum()).backward()
        for parameter in self._parameters:
            if parameter.grad is None:  # a camera that these episodes lack
                parameter.grad = torch.zeros_like(parameter)
            if self._processes > 1:
                distributed.all_reduce(parameter.grad)
        if not torch.nn.utils.clip_grad_norm_(self._parameters, GRADIENT_LIMIT).isfinite():
            raise ValueError(f"training diverged at step {step}; start again with a lower --rate")
        self._optimiser.step()
        return {name: figure.item() for name, figure in figures.items()}

    @torch.no_grad()
    def _validate(self) -> list[dict[str, float]]:
        """The same episodes each time, so that the figures compare."""
        rng = np.random.default_rng([self._settings.seed, 3])
        self._objective.eval()
        results = []
        for index in np.tile(rng.permutation(len(self._held_out)), VISITS_OF_EACH)[:VALIDATION_VISITS]:
            figures = self._objective(rng, [episode(rng, self._held_out[index], self._recipe.framing)], None)
            results.append({name: figure.item() for name, figure in figures.items()})
        return results

    def _save(self, step: int) -> None:
        state = {"objective": self._objective.state_dict(), "optimiser": self._optimiser.state_dict()}
        content = io.BytesIO()  # writing to a file, torch hides the cause of a failure
        torch.save(
            {"format_version": CHECKPOINT_VERSION, "run": self._identity, "step": step, **state}, content
        )
        with atomic_path(self._checkpoint) as scratch:
            scratch.write_bytes(content.getbuffer())
        save_weights(self._objective.network, self._output)

    def _resume(self) -> int:
        if not self._checkpoint.exists():
            if self._output.exists():
                raise ValueError(
                    f"{self._output} exists and has no checkpoint to resume from; choose another --output"
                )
            return 0
        expected = f"a training checkpoint of format version {CHECKPOINT_VERSION}; delete it to start again"
        with reading(self._checkpoint, expected):
            saved = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            if saved["format_version"] != CHECKPOINT_VERSION:
                raise ValueError(f"its version is {saved['format_version']}")
            changed = [
                f"{k} {saved['run'][k]}" for k, value in self._identity.items() if saved["run"][k] != value
            ]
            if not changed:
                self._objective.load_state_dict(saved["objective"])
                self._optimiser.load_state_dict(saved["optimiser"])
        if changed:
            raise ValueError(
                f"{self._checkpoint} is of a run with {', '.join(changed)}; repeat that command, "
                "or choose another --output"
            )
        return saved["step"]


def temperature(epoch: float, epochs: float) -> float:
    """From 31 to 1, by one an epoch as in the paper, or in a quarter of the run if that is sooner."""
    return max(START_TEMPERATURE - epoch * max((START_TEMPERATURE - 1) / (epochs / 4), 1), 1)


def _first_network(settings: TrainingSettings) -> Network | PaperNetwork:
    with seeded(settings.seed):
        network = (
            Network(settings.dynamic_layers)
            if settings.tracker == "dfnet"
            else PaperNetwork(settings.fusion, settings.dynamic_layers)
        )
    if settings.start_from == "imagenet" and isinstance(network, Network):
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        network.backbone.trunk.load_imagenet(load_file(hf_hub_download(HUB_MODEL, "model.safetensors")))
    else:
        load_weights(network, "" if settings.start_from == "imagenet" else settings.start_from)
    network.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _summary(results: Iterable[dict[str, float]]) -> str:
    columns = defaultdict(list)
    for result in results:
        for name, value in result.items():
            columns[name].append(value)
    return ", ".join(f"{name} {np.mean(values):.3f}" for name, values in columns.items())

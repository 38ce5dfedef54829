"""Runs SAM 2.1: on a GPU as CUDA graphs on a stream of its own, and on a CPU in ONNX Runtime."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.dfnet.device import BATCH_SIZES, Graphed, Runtime, memory_errors
from rgbt_tracker_ros.dfnet.segmenter import network
from rgbt_tracker_ros.dfnet.segmenter.files import FILES
from rgbt_tracker_ros.dfnet.segmenter.network import MASK_SIDE, Network, load_model
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.tracking.segmenter import MEMORIES, SIDE, Mask


class Sam:
    """The `Segmenter`. Its runtime is its own, so that its graphs can run beside the filter's."""

    @memory_errors()
    @torch.inference_mode(False)
    def __init__(self, folder: Path, settings: DfnetSettings) -> None:
        self._runtime = runtime = Runtime(settings)
        self._network = Network(load_model(folder))
        runtime.place(self._network)
        self._stream = None
        if runtime.uses_graphs or runtime.device.type == "cuda":
            self._stream = torch.cuda.Stream(runtime.device)
            torch.cuda.synchronize(runtime.device)  # the weights are in place
        steps: list[Callable[..., Tensor]] = [
            self._network.encode,
            self._network.recall,
            self._network.memorise,
        ]
        self._encode: Callable[..., Tensor]
        self._recall: Callable[..., Tensor]
        self._memorise: Callable[..., Tensor]
        self._encode, self._recall, self._memorise = (Graphed(runtime, step) for step in steps)
        if runtime.device.type == "cpu" and settings.segmenter_int8:
            from rgbt_tracker_ros.dfnet.segmenter.exported import Exported

            key, threads = _fingerprint(folder), settings.threads or 1
            self._encode, self._recall, self._memorise = (
                Exported(step, example, key, threads)
                for step, example in zip(steps, self._network.examples(), strict=True)
            )
        if runtime.uses_graphs:  # now, so that a new target never stalls a frame
            blank = np.zeros((SIDE, SIDE, 3), np.uint8)
            mask = self.prompt(blank, np.zeros((1, 2)))[0]
            for size in BATCH_SIZES:
                self.follow(
                    [blank] * size, [[memory] * MEMORIES for memory in self.memorise([mask] * size)]
                )()

    def prompt(self, patch: np.ndarray, points: np.ndarray) -> list[Mask]:
        with self._computing():
            features = self._batched(self._encode, [torch.from_numpy(patch)])
            answers = self._network.prompt(features, self._runtime.upload(points[None].astype(np.float32)))
        return self._masks(features, answers)[0]

    def follow(
        self, patches: Sequence[np.ndarray], memories: Sequence[Sequence[Tensor]]
    ) -> Callable[[], list[list[Mask]]]:
        with self._computing():
            features = self._batched(self._encode, [torch.from_numpy(patch) for patch in patches])
            answers = self._batched(
                self._recall, list(features), [torch.stack(list(each)) for each in memories]
            )
        return lambda: self._masks(features, answers)

    def memorise(self, masks: Sequence[Mask]) -> list[Tensor]:
        with self._computing():
            logits = [torch.from_numpy(mask.logits) for mask in masks]
            pointers = [torch.from_numpy(mask.pointer) for mask in masks]
            memories = self._batched(self._memorise, [mask.features for mask in masks], logits, pointers)
            return [memory.clone() for memory in memories]  # or each would hold on to its whole batch

    def _batched(self, step: Callable[..., Tensor], *columns: list[Tensor]) -> Tensor:
        """Each column has a tensor for each window. For a graph, the last is repeated up to a fixed size."""
        outputs = []
        for first in range(0, len(columns[0]), BATCH_SIZES[-1]):
            batch = [column[first : first + BATCH_SIZES[-1]] for column in columns]
            size = count = len(batch[0])
            if self._runtime.uses_graphs:
                size = min(each for each in BATCH_SIZES if each >= count)
            output = step(*(torch.stack(each + each[-1:] * (size - count)) for each in batch))
            outputs.append(output[:count].clone())  # the next replay overwrites it
        return torch.cat(outputs)

    def _masks(self, features: Tensor, answers: Tensor) -> list[list[Mask]]:
        """This waits for the GPU."""
        with self._computing():
            on_host = answers.cpu().numpy()
        area = MASK_SIDE**2
        return [
            [
                Mask(
                    row[:area].reshape(MASK_SIDE, -1),
                    float(row[area]),
                    float(row[area + 1]),
                    row[area + 2 :],
                    own,
                )
                for row in np.nan_to_num(rows, nan=0, posinf=0, neginf=0)  # half precision can overflow
            ]
            for own, rows in zip(features, on_host, strict=True)
        ]

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with memory_errors(), self._runtime.computing(), torch.cuda.stream(self._stream):
            yield


def _fingerprint(folder: Path) -> str:
    """Of all that an exported model is made from."""
    digest = hashlib.sha256(f"{version('transformers')} {version('onnxruntime')}".encode())
    sources = [Path(network.__file__).with_name(name) for name in ("network.py", "exported.py")]
    for file in [*sources, *(folder / name for name in FILES)]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]

"""A torch method on a CPU: exported to ONNX Runtime with 8-bit weights, and cached on disk."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from platformdirs import user_cache_path
from torch import Tensor, nn

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.dfnet.segmenter.network import quietly

log = logging.getLogger(__name__)


class Exported:
    """Windows go through one at a time, which is as quick, and keeps each one's rounding its own."""

    def __init__(
        self, method: Callable[..., Tensor], example: Sequence[Tensor], key: str, threads: int
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        path = user_cache_path("rgbt_tracker_ros") / f"{method.__name__}-{key}.onnx"
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        except Exception:  # missing or damaged; ONNX Runtime's errors share no base
            log.warning(
                "converting the segmenter's %s step for this CPU, which is done once", method.__name__
            )
            model = _export(method, example)
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            _keep(model, path)
        self._names = [each.name for each in self._session.get_inputs()]

    def __call__(self, *values: np.ndarray | Tensor) -> Tensor:
        windows = zip(*(np.asarray(value)[:, None] for value in values), strict=True)
        rows = [self._session.run(None, dict(zip(self._names, each, strict=True)))[0] for each in windows]
        return torch.from_numpy(np.concatenate(rows))


class _Method(nn.Module):
    def __init__(self, method: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner, self._name = method.__self__, method.__name__  # type: ignore[attr-defined]

    def forward(self, *values: Tensor) -> Tensor:
        return getattr(self.owner, self._name)(*values)


def _export(method: Callable[..., Tensor], example: Sequence[Tensor]) -> bytes:
    with tempfile.TemporaryDirectory() as folder, quietly():
        full, small = Path(folder, "full.onnx"), Path(folder, "small.onnx")
        torch.onnx.export(
            _Method(method).eval(), tuple(example), full, dynamo=True, external_data=False, verbose=False
        )
        # Seven bits of the eight, or the sums overflow on a CPU without VNNI.
        quantize_dynamic(full, small, ["MatMul"], per_channel=True, reduce_range=True)
        return small.read_bytes()


def _keep(model: bytes, path: Path) -> None:
    try:
        with atomic_path(path) as scratch:
            scratch.write_bytes(model)
    except OSError as error:  # a robot's home folder may be read-only
        log.warning("%s, so every start is slow; set XDG_CACHE_HOME to a writable folder", error)

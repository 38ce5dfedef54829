"""Where the networks run. One function serves both devices; on a GPU it is replayed as a CUDA graph."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rgbt_tracker_ros.dfnet.settings import NetworkSettings

WARM_UP_RUNS = 3  # cuDNN and cuBLAS choose kernels and take workspace on first use, which no graph may hold
MAX_GRAPHS = 12  # for each function; every graph keeps its own memory

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        if name == "auto":
            log.warning("no CUDA GPU was found, so DFNet runs on the CPU; set device to cpu to silence this")
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= gpus:
        raise ValueError(
            f"device is {name}, but torch {torch.__version__} finds {gpus} CUDA GPUs; "
            "install a CUDA build of torch and its driver, or set device to cpu"
        )
    return torch.device("cuda", index)


def gpu_name() -> str:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else ""


def wait_for_gpu() -> None:
    torch.cuda.synchronize()


def take_peak_memory() -> int:
    """The most bytes that torch has held on the GPU since the last call, without CUDA's own context."""
    peak = torch.cuda.max_memory_reserved()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return peak


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Modules made in this block start alike on every run, and the caller's random numbers are untouched."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def memory_errors() -> Iterator[None]:
    """Callers that do not import torch can catch a full GPU as MemoryError, and try again later."""
    try:
        yield
    except RuntimeError as error:
        # cuBLAS, cuDNN and the CUDA runtime report it as a plain RuntimeError.
        if not re.search("out of memory|ALLOC_FAILED|ALLOCATION_FAILED", str(error)):
            raise
        torch.cuda.empty_cache()
        raise MemoryError("the GPU is out of memory; free some, or set device to cpu") from error


class Runtime:
    def __init__(self, settings: NetworkSettings) -> None:
        self.device = choose_device(settings.device)
        self.uses_graphs = self.device.type == "cuda" and settings.cuda_graphs
        self._half = self.device.type == "cuda" and settings.half_precision

    def place(self, network: nn.Module) -> None:
        """Only the backbone goes to float16: pooling and online learning need the precision."""
        network.to(self.device).requires_grad_(False)
        dtype = torch.float16 if self._half else torch.float32
        network.get_submodule("backbone").to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device)

    def upload(self, value: np.ndarray | Tensor) -> Tensor:
        """Does not wait for the GPU. CUDA stages pageable memory at once, so the array may be reused."""
        return torch.as_tensor(value).to(self.device, non_blocking=True)


class Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor | None]
    output: Tensor


class Graphed:
    """A function of tensors, recorded once for each set of input shapes.

    The function must not read values back to the host, and must keep its state in tensors that it
    changes in place. Those that it both reads and writes go in `state`, so that warm-up leaves no trace.
    The output is only valid until the next call.
    """

    def __init__(
        self, runtime: Runtime, function: Callable[..., Tensor], state: Sequence[Tensor] = ()
    ) -> None:
        self._runtime, self._function, self._state = runtime, function, state
        self._graphs: dict[tuple, Graph] = {}

    @torch.inference_mode(False)
    @torch.no_grad()
    def once(self, *values: np.ndarray | Tensor | None) -> Tensor:
        """Call the function without recording it."""
        return self._function(*(None if value is None else self._runtime.upload(value) for value in values))

    @torch.inference_mode(False)
    @torch.no_grad()
    def __call__(self, *values: np.ndarray | Tensor | None) -> Tensor:
        if not self._runtime.uses_graphs:
            return self.once(*values)
        shapes = tuple(None if value is None else (tuple(value.shape), str(value.dtype)) for value in values)
        with torch.cuda.device(self._runtime.device):
            recorded = self._graphs.pop(shapes, None) or self._record(values)
            self._graphs[shapes] = recorded  # now the most recently used
            for static, value in zip(recorded.inputs, values, strict=True):
                if static is not None:
                    static.copy_(torch.as_tensor(value), non_blocking=True)
            recorded.graph.replay()
        return recorded.output

    def _record(self, values: Sequence[np.ndarray | Tensor | None]) -> Graph:
        if len(self._graphs) >= MAX_GRAPHS:
            torch.cuda.synchronize()
            del self._graphs[next(iter(self._graphs))]
        inputs = [None if value is None else self._runtime.upload(value).clone() for value in values]
        before = [tensor.clone() for tensor in self._state]
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                for _ in range(WARM_UP_RUNS):
                    self._function(*inputs)
            # thread_local lets the process's other threads use the GPU meanwhile.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                output = self._function(*inputs)
        finally:
            torch.cuda.current_stream().wait_stream(stream)
            for tensor, value in zip(self._state, before, strict=True):
                tensor.copy_(value)
        return Graph(graph, inputs, output)

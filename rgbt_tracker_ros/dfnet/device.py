"""Where the networks run. One function serves both devices; on a GPU it is replayed as a CUDA graph."""

from __future__ import annotations

import ctypes
import logging
import re
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from rgbt_tracker_ros.dfnet.settings import NetworkSettings

WARM_UP_RUNS = 3  # cuDNN and cuBLAS choose kernels and take workspace on first use, which no graph may hold
MAX_GRAPHS = 32  # for each function; further shapes run without a graph
BATCH_SIZES = (1, 2, 4, 8, 16)  # windows; CUDA graphs need fixed shapes, so a batch is padded to one of these
HAS_BFLOAT16 = hasattr(torch.cpu, "get_capabilities") and bool(
    torch.cpu.get_capabilities().get("avx512_bf16")
)

log = logging.getLogger(__name__)
# MKL is linked into torch, where threadpoolctl cannot see it. It gives the count that it had. ARM has no MKL.
_set_mkl_threads = getattr(ctypes.CDLL(torch._C.__file__), "MKL_Set_Num_Threads_Local", lambda count: count)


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
        # cuBLAS, cuDNN and the CUDA runtime report it as a plain RuntimeError. On a Jetson, torch fails
        # an assertion while it asks NVML who holds the memory (pytorch/pytorch#185240).
        if not re.search("out of memory|ALLOC_FAILED|ALLOCATION_FAILED|NVML_SUCCESS ==", str(error)):
            raise
        torch.cuda.empty_cache()
        raise MemoryError("the GPU is out of memory; free some, or set device to cpu") from error


class Arena(NamedTuple):
    """Where one tracker's graphs are recorded. They run one at a time, so they share their scratch memory."""

    stream: torch.cuda.Stream
    pool: Any


class GraphStore:
    """Every graph of this process. They are destroyed together, with the last tracker that uses graphs.

    Destroying one frees the cuBLAS workspace that others still write to (pytorch/pytorch#193402).
    """

    lock = threading.RLock()  # torch records one graph at a time
    _current: Callable[[], GraphStore | None] = staticmethod(lambda: None)

    def __init__(self) -> None:
        self.graphs: list[torch.cuda.CUDAGraph] = []
        self._spare: dict[torch.device, list[Arena]] = defaultdict(list)

    @classmethod
    def shared(cls) -> GraphStore:
        with cls.lock:
            store = cls._current() or cls()
            cls._current = weakref.ref(store)
            return store

    def lend_arena(self, runtime: Runtime) -> Arena:
        """A dropped tracker's arena goes to the next, so that replacing trackers takes no more memory."""
        with self.lock:
            spare = self._spare[runtime.device]
            arena = spare.pop() if spare else Arena(torch.cuda.Stream(), torch.cuda.graph_pool_handle())
        weakref.finalize(runtime, spare.append, arena)
        return arena


class Runtime:
    """One tracker's device, precision, threads and graphs.

    The default is one CPU thread: a team of threads meets after every operation, and on a busy computer
    each meeting waits for the scheduler.
    """

    def __init__(self, settings: NetworkSettings, default_threads: int = 1) -> None:
        self.device = choose_device(settings.device)
        self.uses_graphs = self.device.type == "cuda" and settings.cuda_graphs
        self._half = self.device.type == "cuda" and settings.half_precision
        self._threads = settings.threads or default_threads
        self._openmp = ThreadpoolController().select(user_api="openmp")
        self._computing_thread: int | None = None
        self._store: GraphStore | None = None

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Limits the calling thread alone; torch.set_num_threads would reach the program's other threads."""
        if self._computing_thread == threading.get_ident():  # nested; setting the limits is slow
            yield
            return
        torch.get_num_threads()  # a thread's first call sets its count, which would undo the limit
        before, self._computing_thread = _set_mkl_threads(self._threads), threading.get_ident()
        try:
            with self._openmp.limit(limits=self._threads), torch.inference_mode(False), torch.no_grad():
                yield
        finally:
            self._computing_thread = None
            _set_mkl_threads(before)

    def place(self, network: nn.Module, bfloat16: bool = False) -> None:
        """Only the backbone goes to 16 bits: pooling and online learning need the precision.

        `bfloat16` allows that type on a CPU that computes in it.
        """
        network.to(self.device).requires_grad_(False)
        dtype = torch.float16 if self._half else torch.float32
        if bfloat16 and HAS_BFLOAT16 and self.device.type == "cpu":
            dtype = torch.bfloat16
        network.get_submodule("backbone").to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device)

    def upload(self, value: np.ndarray | Tensor) -> Tensor:
        """Does not wait for the GPU. CUDA stages pageable memory at once, so the array may be reused."""
        return torch.as_tensor(value).to(self.device, non_blocking=True)

    def record(self, work: Callable[[], Tensor]) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        """A graph of this work, and the tensor that each replay fills."""
        with GraphStore.lock:
            if self._store is None:
                self._store = GraphStore.shared()
                self._arena = self._store.lend_arena(self)
            stream, pool = self._arena
            stream.wait_stream(torch.cuda.current_stream())
            try:
                with torch.cuda.stream(stream):
                    for _ in range(WARM_UP_RUNS):
                        output = work()  # outside the pool, where no other graph overwrites it
                graph = torch.cuda.CUDAGraph()
                self._store.graphs.append(graph)  # even if its recording fails
                # thread_local lets the process's other threads use the GPU meanwhile.
                with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                    output.copy_(work())
            finally:
                torch.cuda.current_stream().wait_stream(stream)
        return graph, output


class Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    output: Tensor
    inputs: list[Tensor | None]


class Graphed:
    """A method that takes tensors, recorded once for each set of input shapes.

    The method must not read values back to the host, and must keep its state in tensors that it
    changes in place. Those that it both reads and writes go in `state`, so that warm-up leaves no trace.
    The output is only valid until the next call. Graphs outlive this object, so make one for each
    tracker and not for each track.
    """

    def __init__(self, runtime: Runtime, method: Callable[..., Tensor], state: Sequence[Tensor] = ()) -> None:
        self._runtime, self._state = runtime, state
        self._method = weakref.WeakMethod(method)  # its object holds this one, and is freed without a cycle
        self._graphs: dict[tuple, Graph] = {}

    def once(self, *values: np.ndarray | Tensor | None) -> Tensor:
        """Call the method without recording it."""
        with self._runtime.computing():
            return self._run([None if value is None else self._runtime.upload(value) for value in values])

    def __call__(self, *values: np.ndarray | Tensor | None) -> Tensor:
        if not self._runtime.uses_graphs:
            return self.once(*values)
        shapes = tuple(None if value is None else (tuple(value.shape), str(value.dtype)) for value in values)
        if shapes not in self._graphs and len(self._graphs) >= MAX_GRAPHS:
            return self.once(*values)
        with self._runtime.computing(), torch.cuda.device(self._runtime.device):
            if shapes not in self._graphs:
                self._graphs[shapes] = self._record(values)
            recorded = self._graphs[shapes]
            for static, value in zip(recorded.inputs, values, strict=True):
                if static is not None:
                    static.copy_(torch.as_tensor(value), non_blocking=True)
            recorded.graph.replay()
        return recorded.output

    def _run(self, inputs: Sequence[Tensor | None]) -> Tensor:
        method = self._method()
        assert method is not None, "the method's object is gone"
        return method(*inputs)

    def _record(self, values: Sequence[np.ndarray | Tensor | None]) -> Graph:
        inputs = [None if value is None else self._runtime.upload(value).clone() for value in values]
        before = [tensor.clone() for tensor in self._state]
        try:
            return Graph(*self._runtime.record(lambda: self._run(inputs)), inputs)
        finally:
            for tensor, value in zip(self._state, before, strict=True):
                tensor.copy_(value)

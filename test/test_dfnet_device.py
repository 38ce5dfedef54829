# ruff: noqa: E402
"""The GPU path: on a GPU where there is one, and against a stand-in for CUDA graphs everywhere."""

import contextlib
import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import iou

torch = pytest.importorskip("torch")

from test_dfnet_paper import BRIEF, frame_of
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rgbt_tracker_ros.dfnet import device, network, sampling
from rgbt_tracker_ros.dfnet.paper.algorithm import DfnetPaper
from rgbt_tracker_ros.dfnet.paper.network import PaperNetwork
from rgbt_tracker_ros.dfnet.paper.scenes import SceneReader
from rgbt_tracker_ros.dfnet.settings import DfnetPaperSettings, NetworkSettings
from rgbt_tracker_ros.dfnet.weights import load_weights

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class RecordedOperations(TorchDispatchMode):
    """Like a CUDA graph: repeats fixed operations on fixed memory, and refuses any that need the host."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        assert operation.overloadpacket.__name__ not in {"_local_scalar_dense", "nonzero", "lift_fresh"}
        result = operation(*arguments, **(keywords or {}))
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            frozen = [a.detach() if isinstance(a, torch.Tensor) else a for a in arguments]
            self.calls.append(
                (
                    operation,
                    frozen,
                    keywords or {},
                    [None if r is None else r.detach() for r in tree_leaves(result)],
                )
            )
        return result

    def replay(self):
        for operation, arguments, keywords, results in self.calls:
            for old, new in zip(results, tree_leaves(operation(*arguments, **keywords)), strict=True):
                if old is not None:
                    old.copy_(new)


def pretend_graphs(monkeypatch):
    """Gives a list that gains a weak reference to each graph, and the pool that it was recorded in."""
    make, recorded = device.Runtime.__init__, []

    def make_with_graphs(self, *arguments):
        make(self, *arguments)
        self.uses_graphs = True

    def capture(graph, pool, **_):
        recorded.append((weakref.ref(graph), pool))
        return graph

    gc.collect()  # earlier tests' graphs

    monkeypatch.setattr(device.Runtime, "__init__", make_with_graphs)
    monkeypatch.setattr(device, "WARM_UP_RUNS", 1)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedOperations)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", object)
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, contextlib.nullcontext)
    for name in ("Stream", "current_stream", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    return recorded


def thread_counts():
    """Those of torch, OpenMP and MKL, for the calling thread."""
    return set(map(int, re.findall(r"(?:get_num|max)_threads\(\) : (\d+)", torch.__config__.parallel_info())))


class Squarer:
    """The least that owns graphs, as a tracker does."""

    def __init__(self, **settings):
        self.square = device.Graphed(
            device.Runtime(NetworkSettings(**{"device": "cpu"} | settings)), self._square
        )

    def _square(self, matrix):
        self.threads = thread_counts()
        return matrix @ matrix

    def works(self, side):
        return (self.square(np.ones((side, side), np.float32)) == side).all()


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def follow(**settings):
    scene, tracker = Scene(), create_tracker("dfnet", **settings)
    tracker.init(*scene.render(walk(0)), walk(0))
    frames = [scene.render(walk(number)) for number in range(1, 6)]
    frames[2], frames[3] = (frames[2][0], None), (None, frames[3][1])
    results = [tracker.update(*images) for images in frames]
    return np.array([[*result.box, result.confidence, *result.weights.layers[0]] for result in results])


def follow_as_published(frames, **settings):
    scene, tracker = Scene(), DfnetPaper(DfnetPaperSettings(**settings), BRIEF)
    tracker.start(frame_of(scene.render(walk(0))), walk(0))
    return np.array([tracker.step(frame_of(scene.render(walk(n)))).box for n in range(1, frames + 1)])


def test_replayed_operations_track_like_eager_ones(monkeypatch):
    eager = follow(device="cpu")
    pretend_graphs(monkeypatch)
    np.testing.assert_allclose(follow(device="cpu"), eager, atol=1e-2)


def test_the_published_tracker_can_be_replayed(monkeypatch):
    pretend_graphs(monkeypatch)
    assert iou(follow_as_published(1, device="cpu", cameras="visible")[0], walk(1)) > 0.6


def test_no_graph_is_destroyed_while_another_lives(monkeypatch, no_collector):
    recorded = pretend_graphs(monkeypatch)
    first, second = Squarer(), Squarer()
    assert all(first.works(side) for side in range(1, device.MAX_GRAPHS + 5)) and second.works(2)
    assert len(recorded) == device.MAX_GRAPHS + 1
    dropped = weakref.ref(first)
    del first
    assert dropped() is None and all(graph() for graph, _ in recorded) and second.works(2)
    del second
    assert not any(graph() for graph, _ in recorded)


def test_a_graph_whose_recording_fails_is_kept_too(monkeypatch):
    recorded, squarer = pretend_graphs(monkeypatch), Squarer()
    assert squarer.works(2)
    with monkeypatch.context() as patch, contextlib.suppress(MemoryError):
        patch.setattr(RecordedOperations, "__enter__", MagicMock(side_effect=MemoryError))
        squarer.works(3)
    gc.collect()
    assert squarer.works(3) and [bool(graph()) for graph, _ in recorded] == [True] * 3


def test_a_new_tracker_takes_over_a_dropped_ones_graph_memory_and_never_a_live_ones(monkeypatch):
    recorded, kept = pretend_graphs(monkeypatch), Squarer()
    assert kept.works(2) and all(Squarer().works(2) for _ in range(3))
    own, *others = (pool for _, pool in recorded)
    assert len(set(others)) == 1 and own not in others


def test_the_published_tracker_records_nine_shapes_whatever_its_targets(monkeypatch):
    recorded, rng = pretend_graphs(monkeypatch), np.random.default_rng(0)
    monkeypatch.setattr(SceneReader, "_pool_on_device", lambda self, extents, boxes, *crops: boxes + 0)
    reader = SceneReader(device.Runtime(DfnetPaperSettings(device="cpu")), PaperNetwork())
    views = [None, View(Scene().render()[1])]
    for size in np.exp(rng.uniform(np.log(12), np.log(150), (20, 2))):
        target = np.array([*(320, 240) - size / 2, *size])
        for sampler, count in ((sampling.CANDIDATES, 256), (sampling.NEGATIVES, 250)):
            boxes = sampler.draw(rng, target, count, (640, 480))
            assert len(reader.read(views, (640, 480), target, boxes)) == count
    assert 3 < len(recorded) <= 9


@pytest.mark.parametrize("name", ["dfnet", "dfnet-paper"])
def test_a_dropped_tracker_is_freed_at_once(name, no_collector):
    def networks():
        return sum(issubclass(type(thing), network.Network | PaperNetwork) for thing in gc.get_objects())

    before, scene = networks(), Scene()
    if name == "dfnet":
        tracker = create_tracker(name, device="cpu")
        tracker.init(*scene.render(walk(0)), walk(0))
        tracker.update(*scene.render(walk(1)))
    else:
        tracker = DfnetPaper(
            DfnetPaperSettings(device="cpu", cameras="thermal"), replace(BRIEF, first_steps=1)
        )
        tracker.start(frame_of(scene.render(walk(0))), walk(0))
    assert networks() == before + 1
    del tracker
    assert networks() == before


@pytest.mark.parametrize(("setting", "used"), [(0, 1), (2, 2)])
def test_the_network_has_its_own_thread_count_and_the_program_keeps_its(setting, used):
    def threads_of_a_new_thread():
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(torch.get_num_threads).result()

    before, squarer = torch.get_num_threads(), Squarer(threads=setting)
    torch.set_num_threads(3)
    try:
        assert squarer.works(2) and (squarer.threads, thread_counts()) == ({used}, {3})
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(squarer.works, 2).result() and squarer.threads == {used}
        with device.Runtime(NetworkSettings(device="cpu")).computing():
            assert threads_of_a_new_thread() == 3
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(
    "message",
    [
        'NVML_SUCCESS == r INTERNAL ASSERT FAILED at "c10/cuda/CUDACachingAllocator.cpp":995, please report',
        "NVML_SUCCESS == DriverAPI::get()->nvmlInit_v2_() INTERNAL ASSERT FAILED",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    ],
)
def test_each_way_of_reporting_a_full_gpu_is_a_memory_error(message):
    with pytest.raises(MemoryError, match="GPU is out of memory"), device.memory_errors():
        raise RuntimeError(message)
    with pytest.raises(RuntimeError, match="illegal"), device.memory_errors():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")


def test_half_precision_changes_the_features_little():
    model = network.Network()
    load_weights(model)
    patches = [torch.from_numpy(Scene().visible[None, :48, :48].copy()), None]
    full = model.backbone(patches)[0][0]
    half = model.backbone.half()(patches)[0][0]
    assert (half - full).norm() < 0.01 * full.norm()


def test_without_a_gpu_auto_warns_and_cuda_is_an_error(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert device.choose_device("auto").type == "cpu" and "no CUDA GPU" in caplog.text
    with pytest.raises(ValueError, match="finds 0 CUDA GPUs"):
        create_tracker("dfnet", device="cuda")
    with pytest.raises(ValueError, match="device must be auto, cpu, cuda or cuda:N"):
        create_tracker("dfnet", device="gpu")


def test_a_full_gpu_is_a_memory_error_and_the_track_goes_on(monkeypatch):
    scene, tracker = Scene(), create_tracker("dfnet", device="cpu")
    tracker.init(*scene.render(walk(0)), walk(0))
    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="GPU is out of memory"):
        patch.setattr(
            network.Backbone,
            "forward",
            MagicMock(side_effect=torch.cuda.OutOfMemoryError("CUDA out of memory")),
        )
        tracker.update(*scene.render(walk(1)))
    assert iou(tracker.update(*scene.render(walk(2))).box, walk(2)) > 0.7


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("cuda_graphs", [False, True])
@pytest.mark.parametrize("half_precision", [False, True])
def test_the_gpu_agrees_with_the_cpu(cuda_graphs, half_precision):
    settings = {"device": "cuda", "cuda_graphs": cuda_graphs, "half_precision": half_precision}
    gpu, cpu = follow(**settings), follow(device="cpu")
    np.testing.assert_allclose(gpu[:, :4], cpu[:, :4], atol=0.5)
    np.testing.assert_allclose(gpu[:, 4:], cpu[:, 4:], atol=0.05)
    assert iou(follow_as_published(3, **settings), follow_as_published(3, device="cpu")).min() > 0.8


@pytest.mark.gpu
@needs_gpu
def test_graphs_survive_other_trackers_and_all_memory_comes_back(no_collector):
    kept, reserved = Squarer(device="cuda"), []
    assert kept.works(2048)
    for _ in range(40):  # more than torch has streams
        assert Squarer(device="cuda").works(2048)
        torch.cuda.empty_cache()
        assert kept.works(2048)
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] <= reserved[1]
    del kept
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() < reserved[0]

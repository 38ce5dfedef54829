# ruff: noqa: E402
"""The GPU path: on a GPU where there is one, and against a stand-in for CUDA graphs everywhere."""

import contextlib
from unittest.mock import MagicMock

import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.core.geometry import iou

torch = pytest.importorskip("torch")

from test_dfnet_paper import BRIEF, frame_of
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rgbt_tracker_ros.dfnet import device, network
from rgbt_tracker_ros.dfnet.paper.algorithm import DfnetPaper
from rgbt_tracker_ros.dfnet.settings import DfnetPaperSettings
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
    make = device.Runtime.__init__

    def make_with_graphs(self, settings):
        make(self, settings)
        self.uses_graphs = True

    monkeypatch.setattr(device.Runtime, "__init__", make_with_graphs)
    monkeypatch.setattr(device, "WARM_UP_RUNS", 1)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedOperations)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, **_: graph)
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, contextlib.nullcontext)
    for name in ("Stream", "current_stream", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())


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

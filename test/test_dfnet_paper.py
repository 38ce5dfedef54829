# ruff: noqa: E402
import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import State
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import Box, iou

torch = pytest.importorskip("torch")

from rgbt_tracker_ros.dfnet.device import Graphed, Runtime, seeded
from rgbt_tracker_ros.dfnet.paper.algorithm import DfnetPaper, Schedule
from rgbt_tracker_ros.dfnet.paper.network import PaperNetwork
from rgbt_tracker_ros.dfnet.paper.scenes import SceneReader
from rgbt_tracker_ros.dfnet.pooling import bin_weights
from rgbt_tracker_ros.dfnet.settings import DfnetPaperSettings

# The published schedule takes a CPU many seconds, so this one has its steps and fewer samples.
BRIEF = Schedule(
    first=(24, 60, 20),
    first_crops=((0, 0, 0),),
    extra_crops=1,
    first_steps=30,
    candidates=64,
    stored=(4, 8),
    long_term=3,
    short_term=2,
    interval=2,
    steps=1,
    batch=(12, 24, 12),
)


def frame_of(images):
    return Frame(*(None if image is None else View(image) for image in images), (640, 480), 0.0)


def test_it_follows_a_target_and_updates_on_schedule(monkeypatch):
    scene, tracker = Scene(), DfnetPaper(DfnetPaperSettings(device="cpu", cameras="thermal"), BRIEF)
    tracker.start(frame_of(scene.render(walk(0))), walk(0))
    steps, step = [], tracker._learner.step
    monkeypatch.setattr(tracker._learner, "step", lambda *arguments: steps.append(step(*arguments)))
    for number, trained in ((1, 0), (2, 1)):
        result = tracker.step(frame_of(scene.render(walk(number, 8))))
        assert (result.state, len(steps)) == (State.TRACKING, trained)
    assert iou(result.box, walk(2, 8)) > 0.6 > iou(walk(0), walk(2, 8))
    assert (result.weights.visible, result.weights.thermal, len(result.weights.layers)) == (0, 1, 3)

    failure = tracker.step(frame_of(scene.render()))
    assert (failure.state, len(steps)) == (State.COASTING, 2) and failure.confidence < 0.5
    assert tracker.step(frame_of((scene.visible, None))).box == failure.box
    with pytest.raises(ValueError, match="cameras is set to thermal"):
        tracker.start(frame_of((scene.visible, None)), walk(0))


@pytest.mark.parametrize("fusion", ["dynamic", "pixel"])
@pytest.mark.parametrize("padded", [False, True])
def test_the_scene_is_the_published_crop_however_it_is_padded(fusion, padded, monkeypatch):
    with seeded(0):
        network = PaperNetwork(fusion).requires_grad_(False)
        for layer in network.layers if fusion == "dynamic" else ():
            layer.private[0].reset_parameters()
            layer.temperature.fill_(1)
    visible, thermal = Scene().render()
    target, scene = np.array([4.0, 200, 40, 60]), Box(-6.3, 185.5, 61.2, 88.8)  # partly outside the image
    runtime = Runtime(DfnetPaperSettings(device="cpu"))
    runtime.uses_graphs = padded
    monkeypatch.setattr(Graphed, "__call__", Graphed.once)
    reader = SceneReader(runtime, network)
    features = reader.read([View(visible), View(thermal)], (640, 480), target, target[None], scene)

    scale = 107 / target[2:]
    across, down = (
        bin_weights(torch.tensor(start), torch.tensor(start + length), int(length * factor), pixels)
        for start, length, factor, pixels in zip(scene[:2], scene[2:], scale, (640, 480), strict=True)
    )
    rgb = [torch.from_numpy(i.astype(np.float32)) for i in (visible[..., ::-1], np.dstack([thermal] * 3))]
    described = network.backbone([(down @ i.permute(2, 0, 1) @ across.T).permute(1, 2, 0)[None] for i in rgb])
    box = torch.tensor([[[*(target[:2] - scene[:2]) * scale, 107, 107]]]).float()
    expected = network.samples(torch.cat([maps for maps, _ in described.values()], 1), box)[0]
    torch.testing.assert_close(features, expected, atol=2e-3, rtol=1e-3)

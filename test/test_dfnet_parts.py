# ruff: noqa: E402
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from torch.nn import functional as F

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.dfnet import sampling
from rgbt_tracker_ros.dfnet.device import Runtime, seeded
from rgbt_tracker_ros.dfnet.head import Head
from rgbt_tracker_ros.dfnet.layers import DynamicFusion, Shape, layer_weights
from rgbt_tracker_ros.dfnet.online import Learner, Memory
from rgbt_tracker_ros.dfnet.paper.network import PaperNetwork, map_sides, table_4
from rgbt_tracker_ros.dfnet.paper.regression import BoxRegressor, regressed
from rgbt_tracker_ros.dfnet.pooling import pool
from rgbt_tracker_ros.dfnet.settings import NetworkSettings


@pytest.fixture(autouse=True)
def same_numbers():
    with seeded(0):
        yield


def pool_one(maps, start, end, bins):
    return pool(maps[None, None], torch.tensor([[start]]), torch.tensor([[end]]), bins)[0, 0, 0]


def test_pooling_gives_the_known_values():
    maps = torch.arange(1.0, 10).view(3, 3)
    assert pool_one(maps, (0.0, 0.0), (2.0, 2.0), 1).item() == pytest.approx(5)
    expected = [[3, 4, 2.25], [6, 7, 3.75], [3.75, 4.25, 2.25]]
    np.testing.assert_allclose(pool_one(maps, (0.0, 0.0), (3.0, 3.0), 3), expected)
    assert not pool_one(maps, (2.0, 0.0), (1.0, 2.0), 3).any()


@given(st.floats(-3, 12), st.floats(-3, 8), st.floats(0.5, 9), st.floats(0.5, 9))
def test_pooling_is_the_mean_of_the_bilinear_map(x, y, width, height):
    maps = torch.from_numpy(np.random.default_rng(0).random((9, 13), np.float32))
    steps = (torch.arange(180) + 0.5) / 180
    grid = torch.stack(
        torch.meshgrid((x + steps * width) / 6 - 1, (y + steps * height) / 4 - 1, indexing="xy"), 2
    )
    dense = F.grid_sample(maps[None, None], grid[None], align_corners=True)
    pooled = pool_one(maps, (x, y), (x + width, y + height), 3)
    np.testing.assert_allclose(pooled, F.avg_pool2d(dense, 60)[0, 0], atol=1e-3)


@pytest.mark.parametrize("batch", [1, 3])
def test_each_picture_gets_its_own_mix_of_the_shared_and_its_cameras_kernel(batch):
    layer = DynamicFusion(Shape(8, 5, 3, 2, dilation=2))
    layer.temperature.fill_(2)
    layer.private[1].reset_parameters()
    x = torch.randn(batch, 8, 11, 13) + torch.randn(batch, 8, 1, 1)
    y, mix = layer(x, 1)
    first, _, second = layer.attention[1]
    torch.testing.assert_close(mix, (second(first(x.mean((2, 3))).relu()) / 2).softmax(1))
    shared, private = mix.T[..., None, None, None]
    torch.testing.assert_close(y, shared * layer.shared(x) + private * layer.private[1](x))
    assert layer_weights(np.array([[[0.25, 0.75]], [[0.875, 0.125]]])) == ((0.75, 0.25, 0.875, 0.125),)


def test_a_fixed_layer_mixes_evenly():
    assert (DynamicFusion(Shape(3, 4, 1), dynamic=False)(torch.randn(2, 3, 5, 5), 0)[1] == 0.5).all()


def test_the_published_network_has_the_published_sizes():
    network = PaperNetwork()
    assert sum(parameter.numel() for parameter in network.backbone.parameters()) == 5_464_820
    head = network.head
    assert sum(p.numel() for layer in (head.fc4, head.fc5) for p in layer.parameters()) == 4_981_760
    assert map_sides(107) == (107, 25, 11, 5)
    assert network.backbone([torch.zeros(1, 107, 130, 3), None])[0][0].shape == (1, 512, 5, 7)


def test_mult_adds_are_those_of_table_4():
    baseline = [323_136_576, 768_000_000, 285_474_816]
    assert table_4() == {
        "feature": baseline,
        "ivfusenet": baseline,
        "manet": [382_488_192, 798_720_000, 317_194_240],
        "dynamic": [323_205_290, 768_124_704, 285_569_792],
    }


@pytest.mark.parametrize(
    ("fusion", "shares"), [("dynamic", True), ("feature", False), ("manet", True), ("ivfusenet", True)]
)
def test_baselines_start_as_one_network_and_share_what_they_should(fusion, shares):
    plain = PaperNetwork("feature")
    kernels = [(layer.private[0].weight, layer.private[0].bias) for layer in plain.layers]
    network, crop = PaperNetwork(fusion), 255 * torch.rand(1, 83, 83, 3)
    network.start_from(kernels)
    described = network.backbone([crop, crop])
    torch.testing.assert_close(described[1][0], plain.backbone([crop, None])[0][0], atol=1e-3, rtol=1e-3)
    parameters = list(network.backbone.parameters())
    used = [torch.autograd.grad(described[c][0].sum(), parameters, allow_unused=True) for c in (0, 1)]
    assert (
        any(visible is not None and thermal is not None for visible, thermal in zip(*used, strict=True))
        == shares
    )


def test_samples_keep_their_overlaps_and_their_number():
    rng, target = np.random.default_rng(0), (2, 100, 30, 80)
    assert iou(sampling.POSITIVES.draw(rng, target, 500, (320, 240)), target).min() >= 0.7
    negatives = sampling.NEGATIVES.draw(rng, target, 200, (320, 240))
    assert len(negatives) == 200 and iou(negatives, target).max() <= 0.3
    assert sampling.CANDIDATES.draw(rng, target, 256, (320, 240))[:, :2].min() >= 0
    assert sampling.NEGATIVES.draw(rng, (0, 0, 8, 8), 200, (8, 8)).shape == (200, 4)


def test_memory_drops_the_oldest_frame():
    memory = Memory(10, frames=3, per_frame=2)
    assert [memory.claim()[0] for _ in range(4)] == [10, 12, 14, 10]
    assert memory.rows().tolist() == [12, 13, 14, 15, 10, 11]
    assert memory.rows(2).tolist() == [14, 15, 10, 11]


def test_online_steps_are_sgd_on_the_positives_and_the_hardest_negatives():
    head, twin = Head(20, 16), Head(20, 16)
    twin.load_state_dict(head.state_dict())
    learner = Learner(Runtime(NetworkSettings(device="cpu")), head, rows=40, hard_negatives=6)
    samples = learner.samples.normal_(0, 60)  # large enough for the gradient to be clipped
    groups = [
        {"params": [*twin.fc4.parameters(), *twin.fc5.parameters()]},
        {"params": twin.fc6.parameters(), "lr": 0.02},
    ]
    optimiser = torch.optim.SGD(groups, 0.01, 0.9, weight_decay=5e-4)
    for seed in range(3):
        learner.step(np.random.default_rng(seed), np.arange(4), np.arange(4, 40), (0.01, 0.02))
        keep = 2 * np.unpackbits(
            np.random.default_rng(seed).integers(256, size=(10, 2, 2), dtype=np.uint8), 2
        )
        hardest = 4 + twin(samples[4:])[:, 1].argsort(descending=True)[:6]
        logits = twin(torch.cat([samples[:4], samples[hardest]]), torch.from_numpy(keep))
        optimiser.zero_grad()
        F.cross_entropy(logits, torch.tensor([1] * 4 + [0] * 6)).backward()
        assert torch.nn.utils.clip_grad_norm_(twin.parameters(), 10) > 10
        optimiser.step()
    torch.testing.assert_close(head.state_dict(), twin.state_dict())


def test_the_regressor_moves_boxes_onto_the_target_and_never_enlarges_them():
    rng, target = np.random.default_rng(0), np.array([100.0, 80, 40, 60])
    boxes = sampling.REGRESSION.draw(rng, target, 600)
    features = torch.from_numpy((boxes - target) / 5).float()
    regressor = BoxRegressor(4, torch.device("cpu"), seed=0)
    regressor.fit(rng, features, boxes, target)
    moved = regressed(boxes, regressor.network(features).detach().numpy(), (320, 240))
    assert iou(boxes, target).mean() < 0.75 < 0.9 < iou(moved, target).mean()
    np.testing.assert_allclose(regressed(target[None], np.array([[0, 0, 0.1, 0.1]]), (320, 240))[0], target)

# ruff: noqa: E402
"""SAM 2.1 in `dfnet`: on a tiny random model, and on the published weights where they can be had."""

import logging
import shutil
import sys

import numpy as np
import pytest
from scenes import Scene, walk

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.core.geometry import iou

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from test_dfnet_device import needs_gpu, pretend_graphs

from rgbt_tracker_ros.dfnet import segmenter
from rgbt_tracker_ros.dfnet.device import seeded
from rgbt_tracker_ros.dfnet.segmenter import exported, files, sam
from rgbt_tracker_ros.dfnet.segmenter.network import Network, load_model
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.tracking.segmenter import MEMORIES, SIDE

PATCHES = list(np.random.default_rng(0).integers(0, 256, (3, SIDE, SIDE, 3), np.uint8))
CORNERS = np.array([[80, 70], [140, 160]])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The settings for a random model that always sees an object."""
    backbone = {"hidden_size": 8, "embed_dim_per_stage": [8, 16, 32, 64], "blocks_per_stage": [1, 1, 1, 1]}
    backbone["model_type"] = "sam2_hiera_det_model"
    config = transformers.Sam2VideoConfig(
        vision_config={
            "backbone_config": backbone,
            "backbone_channel_list": [64, 32, 16, 8],
            "fpn_hidden_size": 64,
        },
        prompt_encoder_config={"hidden_size": 64},
        mask_decoder_config={"hidden_size": 64, "mlp_dim": 32},
        memory_attention_hidden_size=64,
        memory_attention_num_layers=1,
        memory_attention_feed_forward_hidden_size=32,
        memory_encoder_hidden_size=64,
        mask_downsampler_embed_dim=64,
        memory_fuser_embed_dim=64,
        memory_fuser_intermediate_dim=32,
        initializer_range=0.2,
    )
    with seeded(0):
        model, folder = transformers.Sam2VideoModel(config), tmp_path_factory.mktemp("sam")
    model.mask_decoder.pred_obj_score_head.proj_out.bias.data += 50
    model.save_pretrained(folder)
    return {"device": "cpu", "segmenter": "always", "segmenter_weights": str(folder), "segmenter_int8": False}


@pytest.fixture(scope="module")
def published():
    try:
        return str(files.fetch())
    except OSError as error:
        pytest.skip(str(error))


def followed(model, patches):
    """The logits of each patch's masks, with itself as its memory."""
    memories = model.memorise([model.prompt(patch, CORNERS)[0] for patch in patches])
    found = model.follow(patches, [[memory] * MEMORIES for memory in memories])()
    return np.array([[mask.logits for mask in masks] for masks in found])


def test_targets_get_masks_from_either_camera_and_keep_few_memories(tiny):
    scene, tracker, other = Scene(), create_tracker("dfnet", **tiny), Box(100, 300, 40, 60)
    for number in range(6):
        visible, thermal = scene.render(walk(number), other)
        tracker.watch(None if number == 3 else visible, 8000 + thermal.astype(np.uint16), number / 3)
        for box in [walk(0), other] * (number == 0):
            tracker.add(box)
            assert tracker.results[max(tracker.results)].mask.any()
        assert all(r.mask.shape == (480, 640) and r.mask.dtype == bool for r in tracker.results.values())
    assert iou(tracker.results[1].box, walk(5)) > 0.5
    assert [len(track.masked.memories) for track in tracker.tracks.values()] == [MEMORIES] * 2


def test_a_batch_gives_what_each_window_gives_alone_and_can_be_replayed(tiny, monkeypatch):
    model = segmenter.load(DfnetSettings(**tiny))
    alone = np.concatenate([followed(model, [patch]) for patch in PATCHES])
    assert np.abs(alone[0] - alone[1]).mean() > 0.01 * alone.std()
    np.testing.assert_allclose(followed(model, PATCHES), alone, atol=1e-3 * alone.std())

    recorded = pretend_graphs(monkeypatch)
    monkeypatch.setattr(sam, "BATCH_SIZES", (1, 2))
    monkeypatch.setattr(torch.cuda, "stream", lambda _: torch.no_grad())
    model = segmenter.load(DfnetSettings(**tiny))
    assert len(recorded) == 6
    np.testing.assert_allclose(followed(model, PATCHES), alone, atol=1e-3 * alone.std())
    assert len(recorded) == 6


def test_an_exported_step_matches_torch_and_is_made_again_only_if_damaged(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    network = Network(load_model(files.find(tiny["segmenter_weights"]))).requires_grad_(False)
    example = network.examples()[2]
    values = [torch.randn(2, *each.shape[1:], generator=torch.Generator().manual_seed(0)) for each in example]
    expected, step = network.memorise(*values), exported.Exported(network.memorise, example, "key", 1)
    assert (step(*values) - expected).std() < 0.05 * expected.std()

    (file,), exports = tmp_path.rglob("*.onnx"), []
    model = file.read_bytes()
    monkeypatch.setattr(exported, "_export", lambda *_: exports.append(1) or model)
    for content, count in (model, 0), (model[:99], 1):
        file.write_bytes(content)
        exported.Exported(network.memorise, example, "key", 1)
        assert len(exports) == count and file.read_bytes() == model


def test_without_weights_auto_says_so_once_and_always_refuses(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    segmenter._say_once.cache_clear()
    with caplog.at_level(logging.WARNING):
        assert [segmenter.load(DfnetSettings(), on_gpu=True) for _ in range(2)] == [None, None]
    assert caplog.text.count("rgbt-tracker fetch") == 1
    for folder in "", tmp_path:
        with pytest.raises(ValueError, match="rgbt-tracker fetch"):
            create_tracker("dfnet", device="cpu", segmenter="always", segmenter_weights=folder)


@pytest.mark.parametrize(
    "mode, on_gpu, runs", [("auto", True, True), ("auto", False, False), ("never", True, False)]
)
def test_when_it_runs(tiny, mode, on_gpu, runs):
    assert bool(segmenter.load(DfnetSettings(**tiny | {"segmenter": mode}), on_gpu)) == runs


def test_a_missing_library_is_named(tiny, monkeypatch):
    for name in "sam", "network":
        monkeypatch.delitem(sys.modules, f"{segmenter.__name__}.{name}")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ValueError, match=r"transformers.*\[all\]"):
        segmenter.load(DfnetSettings(**tiny))


def test_a_pickle_is_never_loaded(tiny, tmp_path):
    folder = shutil.copytree(tiny["segmenter_weights"], tmp_path / "sam")
    torch.save(load_model(folder).state_dict(), folder / "pytorch_model.bin")
    shutil.copy(folder / "pytorch_model.bin", folder / files.WEIGHTS)
    with pytest.raises(ValueError, match=r"does not hold SAM 2\.1"):
        load_model(folder)


def test_fetch_fills_a_folder_or_says_why_not(tiny, tmp_path, monkeypatch, capsys):
    def download(name, allow_patterns, local_dir):
        return shutil.copytree(source, local_dir, dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    source = tmp_path / "unreachable"
    assert main(["fetch", "--output", str(tmp_path / "sam")]) == 1
    assert "on a computer that is online" in capsys.readouterr().err
    source = tiny["segmenter_weights"]
    assert main(["fetch", "--output", str(tmp_path / "sam")]) == 0
    assert segmenter.load(DfnetSettings(**tiny | {"segmenter_weights": str(tmp_path / "sam")}))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])])
def test_the_published_weights_outline_a_target(published, device):
    settings = {"segmenter": "always", "segmenter_weights": published, "segmenter_int8": False}
    scene, tracker = Scene(), create_tracker("dfnet", device=device, **settings)
    tracker.init(*scene.render(walk(0)), walk(0))
    for number in range(1, 4):
        result = tracker.update(*scene.render(walk(3 * number)))
    truth = np.zeros((480, 640), bool)
    truth[200:260, 318:358] = True
    assert result.state == State.TRACKING and (result.mask & truth).sum() > 0.8 * (result.mask | truth).sum()


@pytest.mark.gpu
@needs_gpu
def test_graphs_on_their_own_stream_give_what_a_cpu_does(tiny):
    expected = followed(segmenter.load(DfnetSettings(**tiny)), PATCHES)
    model = segmenter.load(DfnetSettings(**tiny | {"device": "cuda", "half_precision": False}))
    busy = torch.ones(4096, 4096, device="cuda")
    for _ in range(3):
        busy = busy @ busy / 4096  # on the default stream, as the filter's work is
        np.testing.assert_allclose(followed(model, PATCHES), expected, atol=0.05 * expected.std())

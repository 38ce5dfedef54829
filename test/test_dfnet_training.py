# ruff: noqa: E402
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from recorded import room_for
from scenes import Scene

from rgbt_tracker_ros import Box, create_tracker
from rgbt_tracker_ros.cli.main import main

torch = pytest.importorskip("torch")

from safetensors.torch import load_file

from rgbt_tracker_ros.dfnet.weights import SHIPPED
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.training import trainer
from rgbt_tracker_ros.training.domains import sequence_domains
from rgbt_tracker_ros.training.episodes import Framing, episode

BOXES = [Box(40 + 6 * number, 30, 20, 30) for number in range(3)]


def write(folder, cameras, labels, rows):
    scene = Scene((160, 120))
    for number, box in enumerate(BOXES):
        for camera, image in zip(cameras, scene.render(box), strict=False):
            (folder / camera).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(
                str(folder / camera / f"{number}.png"),
                image.astype(np.uint16) * 60 if camera == "ir" else image,
            )
    (folder / labels).write_text("\n".join(",".join(map(str, row)) for row in rows))


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    root = tmp_path_factory.mktemp("footage")
    write(
        root / "video/gtot", ("v", "i"), "groundTruth_v.txt", [(x, y, x + w, y + h) for x, y, w, h in BOXES]
    )
    write(root / "video/lasher", ("visible", "infrared"), "init.txt", BOXES)
    write(root / "video/vtuav", ("rgb", "ir"), "rgb.txt", BOXES[:1])
    write(root / "video/otb", ("img",), "groundtruth_rect.txt", BOXES)
    write(
        root / "stills",
        ("visible", "infrared"),
        "boxes.csv",
        [("frame", *"xywh"), (0, *BOXES[0]), (2, *BOXES[2])],
    )
    return root


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr(trainer, "VISITS_OF_EACH", 1)


def command(footage, output, *more):
    sources = [str(footage / "video"), "--stills", str(footage / "stills"), "--figures", "2"]
    return [
        "train",
        *sources,
        "--epochs",
        "0.5",
        "--batch",
        "2",
        "--device",
        "cpu",
        "--output",
        str(output),
        *more,
    ]


def test_every_layout_gives_both_cameras_with_the_box_on_the_target(footage, tmp_path):
    assert main(["convert", str(footage / "video/lasher"), str(tmp_path / "bag")]) == 0
    domains = list(sequence_domains(find_sequences(footage / "video", tmp_path / "bag"), tmp_path))
    assert len(domains) == 5
    rng = np.random.default_rng(0)
    for domain in domains:
        likeness = []
        for drawn in (episode(rng, domain, Framing(2, 96, 36, (1, 1))) for _ in range(8)):
            x, y, width, height = drawn.boxes[0].round().astype(int)
            seen = cv2.resize(drawn.patches[0, 0, y : y + height, x : x + width], (40, 60)).mean(2)
            looks = Scene((160, 120)).looks[0].mean(2)
            likeness.append(max(np.corrcoef(s.ravel(), looks.ravel())[0, 1] for s in (seen, seen[:, ::-1])))
            assert drawn.patches[:, 1].std() > 1
        assert sorted(likeness)[-2] > 0.4  # many episodes hide or spoil the target on purpose


def test_a_killed_run_resumes_to_the_same_weights(footage, tmp_path, monkeypatch, capsys):
    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    assert main(command(footage, whole)) == 0
    printed = capsys.readouterr().out
    assert "held out: class" in printed and "held out: all of" in printed
    assert "success of dfnet in 2 held-out runs" in printed and "The new weights are no better" in printed
    before, after = load_file(SHIPPED), load_file(whole)
    assert not torch.equal(
        after["backbone.layers.0.shared.weight"], before["backbone.layers.0.shared.weight"]
    )
    create_tracker("dfnet", device="cpu", weights=whole)

    step = trainer.Trainer._step

    def interrupted(self, number, episodes):
        if number == 1:
            raise KeyboardInterrupt
        return step(self, number, episodes)

    with monkeypatch.context() as patch:
        patch.setattr(trainer.Trainer, "_step", interrupted)
        assert main(command(footage, broken)) == 130
    assert main(command(footage, broken, "--seed", "1")) == 1
    assert "is of a run with seed 0" in capsys.readouterr().err
    assert main(command(footage, broken)) == 0
    torch.testing.assert_close(load_file(broken), after, atol=0, rtol=0)


def test_two_processes_under_torchrun_train_one_network(footage, tmp_path):
    script = tmp_path / "train_and_report.py"
    script.write_text(
        "import os, sys\n"
        "from rgbt_tracker_ros.cli.main import main\n"
        "from rgbt_tracker_ros.training import trainer\n"
        "run, trainer.VISITS_OF_EACH = trainer.Trainer.run, 1\n"
        "def run_and_report(self):\n"
        "    run(self)\n"
        "    trainer.save_weights(self._objective.network, self._output.with_stem(os.environ['RANK']))\n"
        "trainer.Trainer.run = run_and_report\n"
        "sys.exit(main())\n"
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", str(script)]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    subprocess.run(
        [*launch, *command(footage, tmp_path / "out.safetensors", "--start-from", str(SHIPPED))],
        check=True,
        env=environment,
        timeout=300,
    )
    first, second, written = (load_file(tmp_path / f"{name}.safetensors") for name in ("0", "1", "out"))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert torch.equal(written["head.fc5.weight"], first["head.fc5.weight"])
    assert not torch.equal(written["head.fc5.weight"], load_file(SHIPPED)["head.fc5.weight"])


@pytest.mark.parametrize("fusion", ["dynamic", "pixel"])
def test_the_published_network_trains_too(footage, tmp_path, monkeypatch, fusion):
    small = {"framing": Framing(1, 139, 107, (0, 0)), "samples": (4, 8), "rate": 0.01}
    monkeypatch.setitem(
        trainer.RECIPES, "dfnet-paper", trainer.Recipe(**vars(trainer.RECIPES["dfnet-paper"]) | small)
    )
    output = tmp_path / "paper.safetensors"
    words = command(footage, output, "--tracker", "dfnet-paper", "--fusion", fusion, "--epochs", "0.2")
    words.remove(str(footage / "video"))  # which it would take long to track
    assert main(words) == 0
    create_tracker("dfnet-paper", device="cpu", fusion=fusion, weights=output)
    assert torch.load(f"{output}.checkpoint", weights_only=True)["objective"]["branches"].any()


def test_the_temperature_falls_by_one_an_epoch_or_fits_a_short_run():
    assert [trainer.temperature(epoch, 200) for epoch in (0, 1, 30, 100)] == [31, 30, 1, 1]
    assert [trainer.temperature(epoch, 8) for epoch in (0, 1, 2)] == [31, 16, 1]


def test_existing_weights_are_not_overwritten(footage, tmp_path, capsys):
    (tmp_path / "mine.safetensors").write_text("precious")
    assert main(command(footage, tmp_path / "mine.safetensors")) == 1
    assert "choose another --output" in capsys.readouterr().err
    assert (tmp_path / "mine.safetensors").read_text() == "precious"


def test_a_full_disk_is_named_and_any_file_name_serves(footage, tmp_path, capsys):
    output = tmp_path / os.fsdecode(b"caf\xe9.safetensors")
    with room_for(1_000_000):
        assert main(command(footage, output, "--epochs", "0.1")) == 1
    assert "cannot write" in capsys.readouterr().err and not list(tmp_path.iterdir())
    assert main(command(footage, output, "--epochs", "0.1")) == 0
    create_tracker("dfnet", weights=output, device="cpu")

"""`rgbt-tracker benchmark`: time the trackers on this computer, and count DFNet's mult-adds."""

from __future__ import annotations

import argparse
import gc
import importlib.util
import json
import os
import platform
import time
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.cli.parameter_file import read_parameters
from rgbt_tracker_ros.core.files import write_text
from rgbt_tracker_ros.demo.scene import SIZE, DemoScene
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.evaluation.peers import PEERS
from rgbt_tracker_ros.recordings import Images

EAGER_PAPER = "dfnet-paper:cuda_graphs=false:half_precision=false"
COLUMNS = {
    "updates_per_second": "updates/s",
    "median_ms": "median ms",
    "p99_ms": "99% ms",
    "init_ms": "init ms",
    "gpu_mb": "GPU MB",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--tracker",
        nargs="+",
        metavar="NAME",
        help=f"{options.TRACKER_HELP}; default: all that are installed",
    )
    add("--frames", type=options.positive, default=300, metavar="N", help="updates to time; default: 300")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    options.add_setting_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    options.protect([arguments.params_file], [arguments.json])
    scene = DemoScene()
    if arguments.frames >= len(scene):
        raise ValueError(f"--frames must be below {len(scene)}, the length of the generated scene")
    labels = arguments.tracker or _installed_trackers(bool(vars(arguments)["setting.nano_models"]))
    contenders = options.contenders(labels, arguments, read_parameters(arguments.params_file))
    uses_torch = any(contender.name.startswith("dfnet") for contender in contenders)
    gpu = _gpu_name() if uses_torch else ""
    machine = f"{platform.machine()}, {os.cpu_count()} CPUs, {gpu or 'no GPU in use'}"
    print(f"{arguments.frames} generated {SIZE[0]}x{SIZE[1]} pairs on {machine}")
    frames = [scene[number] for number in range(arguments.frames + 1)]

    width = max(map(len, labels))
    print(" " * width + "".join(f"{title:>11}" for title in COLUMNS.values()))
    speeds = {}
    for contender in contenders:
        figures = _time(contender, frames, tuple(scene.labels().first[1]), bool(gpu))
        cells = (f"{figures[key]:11.1f}" if key in figures else f"{'-':>11}" for key in COLUMNS)
        print(f"{contender.label:{width}}{''.join(cells)}", flush=True)
        speeds[contender.label] = figures
    if {"dfnet-paper", EAGER_PAPER} <= speeds.keys():
        tuned, eager = (speeds[label]["updates_per_second"] for label in ("dfnet-paper", EAGER_PAPER))
        print(f"dfnet-paper runs at {tuned / eager:.1f} times the speed of its eager float32 mode")
    mult_adds = _print_mult_adds() if uses_torch else {}
    if arguments.json:
        report = {"machine": machine, "frames": arguments.frames, "speed": speeds, "mult_adds": mult_adds}
        write_text(arguments.json, json.dumps(report, indent=2))


def _installed_trackers(has_nano_models: bool) -> list[str]:
    """dfnet-paper takes minutes on a CPU, so there it must be named."""
    labels = ["bit", "bit-paper"]
    if importlib.util.find_spec("torch"):
        labels += ["dfnet", "dfnet-paper", EAGER_PAPER] if _gpu_name() else ["dfnet"]
    peers = [name for name in ("csrt", "kcf") if hasattr(cv2, f"{PEERS[name]}_create")] or ["mil"]
    return labels + peers + ["nano"] * has_nano_models


def _gpu_name() -> str:
    if not importlib.util.find_spec("torch"):
        return ""
    from rgbt_tracker_ros.dfnet.device import gpu_name

    return gpu_name()


def _time(contender: Contender, frames: list[Images], box: tuple, has_gpu: bool) -> dict[str, float]:
    gc.collect()
    on_gpu = has_gpu and contender.name.startswith("dfnet") and contender.settings.get("device") != "cpu"
    if on_gpu:
        from rgbt_tracker_ros.dfnet.device import take_peak_memory, wait_for_gpu

        take_peak_memory()
    tracker = contender.create()
    tracker.warm_up()
    seconds = []
    for frame in frames:
        visible, thermal = contender.seen(frame.visible, frame.thermal)
        began = time.perf_counter()
        if frame.number:
            tracker.update(visible, thermal, stamp=frame.stamp)
        else:
            tracker.init(visible, thermal, box)
        if on_gpu:  # online training is queued, and would otherwise be counted in the next frame
            wait_for_gpu()
        seconds.append(time.perf_counter() - began)
    del tracker
    gc.collect()
    median, slowest = 1e3 * np.percentile(seconds[1:], (50, 99))
    figures = [1 / np.mean(seconds[1:]), median, slowest, 1e3 * seconds[0]]
    return dict(zip(COLUMNS, figures + ([take_peak_memory() / 1e6] if on_gpu else []), strict=False))


def _print_mult_adds() -> dict[str, list[int]]:
    from rgbt_tracker_ros.dfnet.paper.network import table_4

    rows = table_4()
    print(
        "\nMult-adds of dfnet-paper's convolutions for one 107x107 pair, as the paper's Table 4 counts them"
    )
    print(f"{'fusion':10}" + "".join(f"{title:>15}" for title in ("conv1", "conv2", "conv3", "total")))
    for fusion, layers in rows.items():
        share = sum(layers) / sum(rows["feature"])
        print(f"{fusion:10}" + "".join(f"{count:15,}" for count in (*layers, sum(layers))) + f"{share:10.2%}")
    return rows

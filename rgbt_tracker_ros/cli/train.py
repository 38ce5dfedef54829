"""`rgbt-tracker train`: offline multi-domain training of DFNet."""

from __future__ import annotations

import argparse
import importlib.util
from pathlib import Path

from rgbt_tracker_ros.cli.setting_flags import add_flags, read_flags
from rgbt_tracker_ros.core.settings import build, describe
from rgbt_tracker_ros.training.settings import TrainingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        nargs="*",
        type=Path,
        help="benchmark folders, or labelled video from one camera or both",
    )
    parser.add_argument(
        "--stills",
        nargs="+",
        type=Path,
        default=[],
        metavar="DIR",
        help="registered stills in visible/ and infrared/, with an optional CSV of frame,x,y,w,h",
    )
    parser.add_argument(
        "--output", type=Path, required=True, help="the .safetensors file to write; the same command resumes"
    )
    add_flags(parser, describe(TrainingSettings), spaced=True)


def run(arguments: argparse.Namespace) -> None:
    (settings,) = build(read_flags(arguments, describe(TrainingSettings)), TrainingSettings)
    if arguments.output.suffix != ".safetensors":
        raise ValueError(f"--output must end in .safetensors, which {arguments.output} does not")
    if settings.figures and not arguments.stills:
        raise ValueError("--figures are drawn on stills; name a folder of them with --stills")
    if settings.tracker == "dfnet" and settings.fusion != "dynamic":
        raise ValueError(
            f"--fusion {settings.fusion} is a baseline of the paper's; add --tracker dfnet-paper"
        )
    if not importlib.util.find_spec("torch"):
        raise ValueError("training needs torch: install this package's [dfnet] extra")

    from rgbt_tracker_ros.training.domains import find_domains
    from rgbt_tracker_ros.training.trainer import Trainer

    domains, held_out = find_domains(arguments.recordings, arguments.stills, settings.figures, settings.seed)
    print(f"{len(domains)} targets to train on, {len(held_out)} held out", flush=True)
    Trainer(settings, domains, held_out, arguments.output).run()
    print(f"wrote {arguments.output}")

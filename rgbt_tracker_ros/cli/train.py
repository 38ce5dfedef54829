"""`rgbt-tracker train`: train DFNet, the box regressor or the verifier."""

from __future__ import annotations

import argparse
import dataclasses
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
        "--output", type=Path, required=True, help="a .safetensors file for DFNet, which resumes; else a .npz"
    )
    small = parser.add_mutually_exclusive_group()
    small.add_argument("--verifier", action="store_true", help="fit the verifier alone; it needs no torch")
    small.add_argument("--regressor", action="store_true", help="train the box regressor alone")
    add_flags(parser, describe(TrainingSettings), spaced=True)


def run(arguments: argparse.Namespace) -> None:
    (settings,) = build(read_flags(arguments, describe(TrainingSettings)), TrainingSettings)
    if not arguments.verifier and not importlib.util.find_spec("torch"):
        raise ValueError("training needs torch: install this package's [dfnet] extra")
    if arguments.verifier or arguments.regressor:
        _train_small_model(arguments, settings)
    else:
        _train_dfnet(arguments, dataclasses.replace(settings, tracker=settings.tracker or "dfnet"))
    print(f"wrote {arguments.output}")


def _train_small_model(arguments: argparse.Namespace, settings: TrainingSettings) -> None:
    if arguments.output.suffix != ".npz":
        raise ValueError(f"--output must end in .npz, which {arguments.output} does not")
    if settings.tracker == "dfnet-paper":
        raise ValueError("dfnet-paper has no verifier and no box regressor of this kind; choose bit or dfnet")

    from rgbt_tracker_ros.recordings import find_sequences
    from rgbt_tracker_ros.training.small_models import train_regressor, train_verifier

    sequences = find_sequences(*arguments.recordings)
    if arguments.verifier:
        print(train_verifier(sequences, settings, arguments.output))
    else:
        print(train_regressor(sequences, arguments.stills, settings, arguments.output))


def _train_dfnet(arguments: argparse.Namespace, settings: TrainingSettings) -> None:
    if settings.tracker == "bit":
        raise ValueError("bit has two models to train; add --verifier or --regressor")
    if arguments.output.suffix != ".safetensors":
        raise ValueError(f"--output must end in .safetensors, which {arguments.output} does not")
    if settings.figures and not arguments.stills:
        raise ValueError("--figures are drawn on stills; name a folder of them with --stills")
    if settings.tracker == "dfnet" and settings.fusion != "dynamic":
        raise ValueError(
            f"--fusion {settings.fusion} is a baseline of the paper's; add --tracker dfnet-paper"
        )

    from rgbt_tracker_ros.training.domains import find_domains
    from rgbt_tracker_ros.training.trainer import Trainer

    domains, held_out = find_domains(arguments.recordings, arguments.stills, settings.figures, settings.seed)
    print(f"{len(domains)} targets to train on, {len(held_out)} held out", flush=True)
    Trainer(settings, domains, held_out, arguments.output).run()

"""`rgbt-tracker train`: train DFNet, the box regressor, the verifier or the arbiter."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import os
import tempfile
from pathlib import Path

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.cli.setting_flags import add_flags, read_flags
from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.core.settings import build, describe
from rgbt_tracker_ros.evaluation.before_after import Change, track_with_both, verdict
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.recordings import LabelledSequence
from rgbt_tracker_ros.training.settings import TrainingSettings
from rgbt_tracker_ros.training.split import Split, split

FRESH_STARTS = "imagenet", "random"  # which are compared with the package's own weights


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="*", type=Path, help="bags, sequence folders, or folders of them")
    parser.add_argument(
        "--held-out",
        nargs="+",
        type=Path,
        default=[],
        metavar="RECORDING",
        help="score on these recordings, and never train on them; default: a quarter of the data",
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
        "--output",
        type=Path,
        required=True,
        help="a .safetensors file for DFNet, or a .npz for the other parts",
    )
    small = parser.add_mutually_exclusive_group()
    small.add_argument("--verifier", action="store_true", help="fit the verifier alone; it needs no torch")
    small.add_argument("--regressor", action="store_true", help="train the box regressor alone")
    small.add_argument(
        "--arbiter",
        action="store_true",
        help="fit the arbiter, which weighs the segmenter against the filter",
    )
    parser.add_argument(
        "--calibration", default="", metavar="FILE", help="a file from `rgbt-tracker calibrate`"
    )
    options.add_only_argument(parser)
    options.add_topic_arguments(parser)
    options.add_label_argument(parser)
    add_flags(parser, describe(TrainingSettings), spaced=True)


def run(arguments: argparse.Namespace) -> None:
    (settings,) = build(read_flags(arguments, describe(TrainingSettings)), TrainingSettings)
    usual = "bit" if arguments.verifier or arguments.regressor else "dfnet"
    settings = dataclasses.replace(settings, tracker=settings.tracker or usual)
    small = _model(arguments) != "weights"
    _check(arguments, settings, small)
    parts = split(_sequences(arguments), _named_held_out(arguments), settings.seed)
    changes = (_train_small_model if small else _train_dfnet)(arguments, settings, parts)
    if changes:
        print(*changes, verdict(changes), sep="\n")


def _model(arguments: argparse.Namespace) -> str:
    """The setting that names what is trained."""
    return next(
        (name for name in ("verifier", "regressor", "arbiter") if getattr(arguments, name)), "weights"
    )


def _check(arguments: argparse.Namespace, settings: TrainingSettings, small: bool) -> None:
    suffix = ".npz" if small else ".safetensors"
    if not arguments.verifier and not importlib.util.find_spec("torch"):
        raise ValueError("training needs torch: install this package's [dfnet] extra")
    if arguments.arbiter and settings.tracker != "dfnet":
        raise ValueError(f"{settings.tracker} has no segmenter, and so no arbiter; choose dfnet")
    if small and settings.tracker == "dfnet-paper":
        raise ValueError("dfnet-paper has no verifier and no box regressor of this kind; choose bit or dfnet")
    if not small and settings.tracker == "bit":
        raise ValueError("bit has two models to train; add --verifier or --regressor")
    if arguments.output.suffix != suffix:
        raise ValueError(f"--output must end in {suffix}, which {arguments.output} does not")
    if small and arguments.output.exists():
        raise ValueError(
            f"{arguments.output} exists, and a model is never overwritten; choose another --output"
        )
    if settings.figures and not arguments.stills:
        raise ValueError("--figures are drawn on stills; name a folder of them with --stills")
    if settings.tracker == "dfnet" and settings.fusion != "dynamic":
        raise ValueError(
            f"--fusion {settings.fusion} is a baseline of the paper's; add --tracker dfnet-paper"
        )
    options.protect([settings.start_from], [arguments.output])


def _sequences(arguments: argparse.Namespace) -> list[LabelledSequence]:
    if not arguments.recordings:
        return []
    found = options.sequences(arguments.recordings, arguments)
    wanted = options.chosen(found, arguments)
    return [sequence for sequence in found if sequence.name in wanted]


def _named_held_out(arguments: argparse.Namespace) -> list[LabelledSequence]:
    """A --labels topic is every bag's, but a file belongs to the recording that is trained on."""
    topic = None if options.label_file(arguments) else arguments.labels
    return options.sequences(arguments.held_out, argparse.Namespace(**vars(arguments) | {"labels": topic}))


def _announce(training: int, held_out: int, descriptions: list[str]) -> None:
    if not training:
        raise ValueError("there is nothing to train on; give labelled recordings, or --stills")
    if not held_out:
        raise ValueError(
            "too little is labelled to hold a part out and score the result; label eight frames or more, "
            "or name another labelled recording with --held-out"
        )
    lines = [
        f"targets: {training} to train on, {held_out} held out",
        *(f"held out: {d}" for d in descriptions),
    ]
    print(*lines, sep="\n", flush=True)


def _contender(arguments: argparse.Namespace, settings: TrainingSettings, new: bool) -> Contender:
    """The tracker with the old weights or the new."""
    old = "" if settings.start_from in FRESH_STARTS else settings.start_from
    shared = {_model(arguments): str(arguments.output) if new else old, "calibration": arguments.calibration}
    shared["segmenter"] = "always" if arguments.arbiter else "never"
    contender = Contender.parse(settings.tracker, dataclasses.asdict(settings) | shared)
    return dataclasses.replace(contender, label="new" if new else "old")


def _tracking(arguments: argparse.Namespace, settings: TrainingSettings, parts: Split) -> Change:
    print(
        f"wrote {arguments.output}; tracking the held-out part with the old and the new weights", flush=True
    )
    old, new = (_contender(arguments, settings, new) for new in (False, True))
    return track_with_both(old, new, parts.held_out)


def _train_small_model(
    arguments: argparse.Namespace, settings: TrainingSettings, parts: Split
) -> list[Change]:
    from rgbt_tracker_ros.training.small_models import train_arbiter, train_regressor, train_verifier

    _announce(
        len(parts.training) + settings.figures * arguments.regressor, len(parts.held_out), parts.descriptions
    )
    changes = []
    with atomic_path(arguments.output) as scratch:  # so that a bad place is refused before the training
        if arguments.verifier:
            model, (old, new) = train_verifier(parts, _contender(arguments, settings, False).create, settings)
            changes = [Change(f"cross-entropy of the confidence in {len(old)} held-out runs", old, new, -1)]
        elif arguments.arbiter:
            model = train_arbiter(parts.training, _contender(arguments, settings, False).create, settings)
        else:
            model = train_regressor(parts.training, arguments.stills, arguments.calibration, settings)
        save_arrays(scratch, model)
    return [*changes, _tracking(arguments, settings, parts)]


def _train_dfnet(arguments: argparse.Namespace, settings: TrainingSettings, parts: Split) -> list[Change]:
    """Under torchrun, only the first process scores."""
    from rgbt_tracker_ros.training.domains import sequence_domains, still_domains
    from rgbt_tracker_ros.training.trainer import Trainer

    domains, held_out = still_domains(arguments.stills, settings.figures, settings.seed)
    descriptions = parts.descriptions + ["one still in twenty"] * bool(held_out)
    with tempfile.TemporaryDirectory() as scratch:
        real = list(sequence_domains(parts.training, Path(scratch, "training"), arguments.calibration))
        count = len(domains) + len(real)
        domains += real * max(len(domains) // max(len(real), 1), 1)  # or stills would crowd out the video
        held_out += sequence_domains(parts.held_out, Path(scratch, "held_out"), arguments.calibration)
        _announce(count, len(held_out), descriptions)
        trainer = Trainer(settings, domains, held_out, arguments.output)
        old = trainer.held_out_losses()
        trainer.run()
        if int(os.environ.get("RANK", 0)):
            return []
        loss = Change(f"loss in {len(old)} held-out episodes", old, trainer.held_out_losses(), -1)
    if parts.held_out:
        return [_tracking(arguments, settings, parts), loss]
    print(f"wrote {arguments.output}")
    return [loss]

"""Options that several subcommands share."""

from __future__ import annotations

import argparse
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.cli.setting_flags import add_flags, flag_of, read_flags
from rgbt_tracker_ros.core.settings import describe
from rgbt_tracker_ros.evaluation.contenders import Contender, all_settings, groups_of
from rgbt_tracker_ros.recordings import LabelledSequence, find_sequences
from rgbt_tracker_ros.recordings.layouts import is_bag, is_one_camera
from rgbt_tracker_ros.recordings.mot import export_in
from rgbt_tracker_ros.recordings.sequences import files_of, of_label_file, of_label_topic

TRACKER_HELP = "bit, dfnet, bit-paper, dfnet-paper, or OpenCV's csrt, kcf, mil or nano"
TRACKER_HELP += "; you may append :visible, :thermal or :SETTING=VALUE"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=Path, help="a bag, a sequence folder, or the visible video or folder of images")
    add("thermal", type=Path, nargs="?", help="the thermal video or folder of images")


def add_topic_arguments(parser: argparse.ArgumentParser) -> None:
    for camera in ("visible", "thermal"):
        parser.add_argument(
            f"--{camera}-topic",
            metavar="TOPIC",
            help=f"the {camera} camera in a bag, or none to leave it out",
        )


def add_label_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="FILE|TOPIC", help="use these labels, and not those found with the recording"
    )


def add_only_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", metavar="REGEX", help="use only the sequences whose names match")


def add_setting_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings", "Each applies to the trackers that have it.")
    group.add_argument("--params-file", "--params", type=Path, metavar="YAML", help="a node's parameter file")
    add_flags(group, all_settings())


def contenders(
    labels: Sequence[str], arguments: argparse.Namespace, parameters: dict[str, Any]
) -> list[Contender]:
    """A tracker's own settings override flags, which override the parameter file."""
    flags = read_flags(arguments, all_settings())
    parsed = [Contender.parse(label, parameters | flags) for label in labels]
    if (
        unused := flags.keys()
        - describe(*(group for each in parsed for group in groups_of(each.name))).keys()
    ):
        raise ValueError(f"{flag_of(min(unused))} is not a setting of {' or '.join(labels)}")
    return parsed


def label_file(arguments: argparse.Namespace) -> Path | None:
    """The file that --labels names, itself or as the folder of an unpacked export."""
    path = Path(arguments.labels or "")
    return path if path.is_file() else export_in(path) if arguments.labels else None


def sequences(paths: Sequence[Path], arguments: argparse.Namespace) -> list[LabelledSequence]:
    """The labelled sequences at these paths, with --labels and the topics applied."""
    labels = arguments.labels
    file = label_file(arguments)
    if file and len(paths) == 1 and is_one_camera(paths[0]):
        return of_label_file(file, paths[0])  # one camera's files, which a search would not find
    found = find_sequences(*paths)
    if file:
        if len({sequence.path for sequence in found}) > 1:
            raise ValueError(
                "a --labels file belongs to one recording; put each recording's labels in its folder instead"
            )
        own = [s for s in found if any(map(file.samefile, s.label_files))]
        found = own or of_label_file(file, found[0].path)
    elif labels:
        bags = dict.fromkeys(sequence.path for sequence in found)
        if not all(map(is_bag, bags)):
            raise ValueError(f"the label file {labels} does not exist")
        found = [sequence for bag in bags for sequence in of_label_topic(bag, labels)]
    return [dataclasses.replace(sequence, topics=topics(arguments)) for sequence in found]


def chosen(found: Sequence[LabelledSequence], arguments: argparse.Namespace) -> set[str]:
    """The names that --only asks for."""
    try:
        wanted = {sequence.name for sequence in found if re.search(arguments.only or "", sequence.name)}
    except re.error as error:
        raise ValueError(f"--only {arguments.only!r} is not a regular expression: {error}") from None
    if not wanted:
        raise ValueError(f"--only {arguments.only!r} matches no sequence; the first is {found[0].name}")
    return wanted


def protect(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse an output that would replace an input, a part of a recording, or another output."""
    given = [Path(path) for path in inputs if path]
    taken = {path.resolve() for path in given}
    for output in filter(None, outputs):
        parts = (file for path in given if output.is_file() and path.exists() for file in files_of(path))
        if output.resolve() in taken or any(file.exists() and file.samefile(output) for file in parts):
            raise ValueError(
                f"{output} is an input, a recording's labels or another output; choose another name"
            )
        taken.add(output.resolve())


def topics(arguments: argparse.Namespace) -> tuple[str | None, str | None]:
    return getattr(arguments, "visible_topic", None), getattr(arguments, "thermal_topic", None)

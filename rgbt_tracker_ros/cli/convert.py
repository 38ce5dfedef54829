"""`rgbt-tracker convert`: a labelled sequence as a ROS 2 bag."""

from __future__ import annotations

import argparse
from pathlib import Path

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.recordings.sequences import by_id, by_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sequence", type=Path, help="a labelled sequence folder, video pair or bag")
    parser.add_argument("bag", type=Path, help="the new bag's folder")
    parser.add_argument("--storage", choices=("sqlite3", "mcap"), default="sqlite3", help="default: sqlite3")
    options.add_label_argument(parser)
    options.add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames

    sequences, *others = by_recording(options.sequences([arguments.sequence], arguments))
    if others:
        names = ", ".join(str((s.label_files or [s.path])[0]) for s, *_ in (sequences, *others[:9]))
        raise ValueError(
            f"{arguments.sequence} has {len(others) + 1} sequences; choose one, and --labels: {names}"
        )
    recording, _ = sequences[0].load()
    labels = {target: sequence.load(recording)[1] for target, sequence in by_id(sequences).items()}
    with write_bag(arguments.bag, arguments.storage) as write:
        write_frames(
            write, tqdm(recording.frames(), total=len(recording), unit="frame", disable=None), labels
        )
    print(f"wrote {arguments.bag}, with the labels on /labels")

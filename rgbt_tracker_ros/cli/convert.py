"""`rgbt-tracker convert`: a labelled sequence as a ROS 2 bag."""

from __future__ import annotations

import argparse
from pathlib import Path

from rgbt_tracker_ros.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sequence", type=Path, help="a labelled sequence folder, video pair or bag")
    parser.add_argument("bag", type=Path, help="the new bag's folder")
    parser.add_argument("--storage", choices=("sqlite3", "mcap"), default="sqlite3", help="default: sqlite3")
    options.add_label_argument(parser)
    options.add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames

    recording, labels = options.one_sequence(arguments.sequence, arguments).load()
    with write_bag(arguments.bag, arguments.storage) as write:
        write_frames(
            write, tqdm(recording.frames(), total=len(recording), unit="frame", disable=None), labels
        )
    print(f"wrote {arguments.bag}, with the labels on /labels")

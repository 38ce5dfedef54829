"""`rgbt-tracker fetch`: download the segmenter's weights, for a robot that will be offline."""

from __future__ import annotations

import argparse
from pathlib import Path

from rgbt_tracker_ros.dfnet.segmenter import files, load
from rgbt_tracker_ros.dfnet.settings import DfnetSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="a folder to name in the setting segmenter_weights; default: Hugging Face's cache",
    )
    parser.add_argument(
        "--convert",
        action="store_true",
        help="also convert the weights for this CPU, which shortens the first start",
    )


def run(arguments: argparse.Namespace) -> None:
    folder = files.fetch(arguments.output)
    if arguments.convert:
        load(DfnetSettings(device="cpu", segmenter="always", segmenter_weights=str(folder)))
    print(f"{files.MODEL} is in {folder}")
    if arguments.output:
        print("set segmenter_weights to that folder")

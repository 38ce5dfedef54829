"""Follow targets through visible and thermal video."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import cv2

from rgbt_tracker_ros.cli.signals import interruptible
from rgbt_tracker_ros.core.files import readable

OPENCV_ERRORS = 2  # its log level
COMMANDS = {
    "demo": "find and track the people in a generated scene, and write a video",
    "track": "follow targets through a bag, a pair of videos or a benchmark folder",
    "evaluate": "run trackers over labelled recordings, and write a report",
    "score": "score result files, or a bag recorded from a live node",
    "experiment": "repeat one of the papers' comparisons, beside its published figures",
    "convert": "turn a recording into a ROS 2 bag, or into a video to label",
    "calibrate": "find the mapping between the two cameras from a recording",
    "label": "let the segmenter label what moves in recordings, to train on",
    "train": "train on labelled recordings, and score the new weights against the old",
    "fetch": "download the segmenter's weights",
    "compile": "compile the trackers for this computer now, so that their first start is quick",
    "benchmark": "time the trackers on this computer",
}


def build_parser(chosen: str) -> argparse.ArgumentParser:
    """Only the chosen subcommand is imported, so that none pays for another's libraries."""
    parser = argparse.ArgumentParser(prog="rgbt-tracker", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = importlib.import_module(f"rgbt_tracker_ros.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = build_parser(words[0] if words else "").parse_args(words)
    if "OPENCV_LOG_LEVEL" not in os.environ:  # its warnings are about its own internals
        os.environ["OPENCV_LOG_LEVEL"] = "ERROR"  # for child processes, as this one has loaded it already
        getattr(cv2.utils, "logging", cv2).setLogLevel(OPENCV_ERRORS)  # OpenCV 5 moved it
    atexit.register(gc.freeze)  # or Python would spend a third of a second on its last collection
    logging.basicConfig(format="%(levelname)s: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    with interruptible():
        try:
            return arguments.run(arguments) or 0
        except (ValueError, OSError) as error:
            _report(f"error: {error}")
            return 1
        except KeyboardInterrupt:
            _report("interrupted")
            return 130


def _report(text: str) -> None:
    with suppress(OSError):  # after a hang-up there is no terminal
        print(f"rgbt-tracker: {readable(text)}", file=sys.stderr)

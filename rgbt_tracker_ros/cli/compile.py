"""`rgbt-tracker compile`: what installing does, for a computer that differs from the one that built it."""

from __future__ import annotations

import argparse

from rgbt_tracker_ros import create_tracker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Installing does this. Run it after copying a build to another kind of processor."


def run(arguments: argparse.Namespace) -> None:
    create_tracker("bit")  # its warm-up reaches the other trackers' compiled code too

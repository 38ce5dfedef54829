"""`rgbt-tracker compile`: what installing does, for a computer that differs from the one that built it."""

from __future__ import annotations

import argparse

from rgbt_tracker_ros.registry import create_warm_tracker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Installing does this. Run it after copying a build to another kind of processor."


def run(arguments: argparse.Namespace) -> None:
    for name in ("bit", "bit-paper"):  # DFNet, which needs torch, has no compiled code of its own
        create_warm_tracker(name)

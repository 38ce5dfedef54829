"""`rgbt-tracker experiment`: one of the papers' comparisons, beside its published figures."""

from __future__ import annotations

import argparse

from rgbt_tracker_ros.cli.evaluate import add_run_arguments, evaluate
from rgbt_tracker_ros.evaluation.experiments import EXPERIMENTS, beside_published
from rgbt_tracker_ros.evaluation.summary import exit_status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", choices=EXPERIMENTS, help="the comparison to repeat")
    parser.add_argument(
        "--tracker", metavar="NAME", help="the tracker to vary; default: bit-paper or dfnet-paper"
    )
    add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    experiment = EXPERIMENTS[arguments.experiment]
    tracker = arguments.tracker or experiment.tracker
    summary = evaluate([f"{tracker}:{variant}" for variant in experiment.rows], arguments)
    print(f"\n{beside_published(experiment, tracker, summary)}")
    return exit_status(summary)

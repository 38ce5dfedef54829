"""`rgbt-tracker evaluate`: run trackers over labelled recordings, and write results and a report."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.cli.parameter_file import read_parameters
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import recognise
from rgbt_tracker_ros.evaluation.report import write_html, write_json
from rgbt_tracker_ros.evaluation.runner import Job, run_all
from rgbt_tracker_ros.evaluation.summary import Figures, as_text, exit_status, summarise
from rgbt_tracker_ros.recordings import LabelledSequence
from rgbt_tracker_ros.recordings.sequences import by_id, by_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker", nargs="+", action="extend", metavar="NAME", help=options.TRACKER_HELP)
    add_run_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", type=Path, nargs="+", help="bags, sequence folders, or folders of them")
    add(
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the results and the report; running again resumes",
    )
    add(
        "--benchmark",
        type=str.lower,
        choices=BENCHMARKS,
        help="score by this benchmark's rules; default: chosen by the folders' layout",
    )
    options.add_only_argument(parser)
    add("--frames", type=options.positive, metavar="N", help="stop each run after this many frames")
    add(
        "--jobs",
        type=options.positive,
        metavar="N",
        help="parallel runs; default: one for each core; use 1 to measure latency",
    )
    add("--separately", action="store_true", help="run a separate tracker for each of a recording's targets")
    options.add_topic_arguments(parser)
    options.add_label_argument(parser)
    options.add_setting_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    return exit_status(evaluate(arguments.tracker, arguments))


def evaluate(trackers: Sequence[str] | None, arguments: argparse.Namespace) -> Figures:
    from joblib import cpu_count

    parameters = read_parameters(arguments.params_file)
    contenders = options.contenders(trackers or [parameters.get("tracker") or "bit"], arguments, parameters)
    sequences = options.sequences(arguments.recordings, arguments)
    wanted = options.chosen(sequences, arguments)
    _require_labels([sequence for sequence in sequences if sequence.name in wanted])
    benchmarks = dict(zip(sequences, recognise(sequences), strict=True))
    jobs = []
    for group in by_recording(sequences):
        targets = {n: sequence for n, sequence in by_id(group).items() if sequence.name in wanted}
        benchmark = arguments.benchmark or benchmarks[group[0]]
        jobs += [
            Job(contender, targets, benchmark, arguments.output, arguments.frames, arguments.separately)
            for contender in contenders
            if targets
        ]
    arguments.output.mkdir(parents=True, exist_ok=True)
    runs = run_all(jobs, arguments.jobs or cpu_count(only_physical_cores=True))
    summary = summarise(runs)
    print(as_text(summary))
    write_json(arguments.output / "report.json", summary)
    write_html(arguments.output / "report.html", summary, runs)
    print(f"wrote {arguments.output / 'report.html'} and report.json")
    return summary


def _require_labels(sequences: Sequence[LabelledSequence]) -> None:
    if any(sequence.label_files for sequence in sequences):
        return
    faults = []
    for sequence in sequences:
        try:
            sequence.read_labels()
            return
        except ValueError as error:
            faults.append(error)
    raise ValueError(
        f"there is nothing to score against: {faults[0]}. To follow a target without labels, run "
        f"`rgbt-tracker track {shlex.quote(str(sequences[0].path))} --box X,Y,W,H --video out.mp4`"
    )

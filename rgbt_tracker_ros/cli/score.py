"""`rgbt-tracker score`: score what a tracker has already produced."""

from __future__ import annotations

import argparse
from pathlib import Path

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import official_sequences, recognise
from rgbt_tracker_ros.evaluation.outcome import Outcome, match_tracks
from rgbt_tracker_ros.evaluation.report import write_html, write_json
from rgbt_tracker_ros.evaluation.result_files import read_results
from rgbt_tracker_ros.evaluation.summary import as_text, exit_status, summarise
from rgbt_tracker_ros.recordings.layouts import is_bag, open_bag
from rgbt_tracker_ros.recordings.sequences import (
    LabelledSequence,
    by_recording,
    find_sequences,
    of_label_file,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        type=Path,
        nargs="+",
        help="for each tracker: a folder of result files, one file, or a live run's bag",
    )
    add(
        "--benchmark",
        type=str.lower,
        choices=BENCHMARKS,
        help="use this benchmark's rules and official labels",
    )
    add("--labels", metavar="PATH|TOPIC", help="a dataset's folder, a label file, a labelled bag, or a topic")
    options.add_only_argument(parser)
    add("--json", type=Path, metavar="FILE", help="write every figure to this file")
    add("--report", type=Path, metavar="HTML", help="write the report to this file")


def run(arguments: argparse.Namespace) -> int:
    runs: dict[str, list[Outcome]] = {}
    missing = {}
    names = [path.absolute().name for path in arguments.results]
    for path, name in zip(arguments.results, names, strict=True):
        if not path.exists():
            raise ValueError(f"{path} does not exist")
        name = name if names.count(name) == 1 else str(path)
        sequences = _sequences(path, arguments)
        inputs = *arguments.results, arguments.labels, *(f for s in sequences for f in s.label_files)
        options.protect(inputs, (arguments.json, arguments.report))
        wanted = options.chosen(sequences, arguments)
        if is_bag(path):
            runs |= _score_live(path, name, [s for s in sequences if s.name in wanted])
        else:
            benchmarks = [arguments.benchmark or benchmark for benchmark in recognise(sequences)]
            by_sequence = dict(zip(sequences, benchmarks, strict=True))
            runs[name], missing[name] = read_results(path, by_sequence, wanted)
    summary = summarise(runs, missing)
    print(as_text(summary))
    if arguments.json:
        write_json(arguments.json, summary)
    if arguments.report:
        write_html(arguments.report, summary, runs)
    return exit_status(summary)


def _sequences(results: Path, arguments: argparse.Namespace) -> list[LabelledSequence]:
    labels = Path(arguments.labels) if arguments.labels else None
    if labels and (labels.is_dir() or is_bag(labels)):
        return find_sequences(labels)
    if is_bag(results):
        return options.sequences([results], arguments)
    if labels:
        return of_label_file(labels)
    if not arguments.benchmark:
        raise ValueError("name the labels with --benchmark or --labels")
    return official_sequences(arguments.benchmark)


def _score_live(path: Path, name: str, sequences: list[LabelledSequence]) -> dict[str, list[Outcome]]:
    from rgbt_tracker_ros.evaluation.live import read_live_traces, read_live_tracks

    if len(by_recording(sequences)) > 1:
        raise ValueError(
            "a bag is scored against one recording's targets, but --labels has several recordings"
        )
    targets = [sequence.read_labels() for sequence in sequences]
    for labels in targets:
        if not labels.stamped:
            raise ValueError(f"{labels.source} needs a stamp column, as a live node does not number frames")
    if len(targets) > 1:
        outcomes = [
            Outcome(s.name, "own", labels=labels) for s, labels in zip(sequences, targets, strict=True)
        ]
        match_tracks(read_live_tracks(open_bag(path)), sequences[0].recording_name, outcomes, path, False)
        return {name: outcomes}
    runs, traces = {}, read_live_traces(open_bag(path))
    for topic, trace in traces.items():
        outcome = Outcome(sequences[0].name, "own")
        outcome.match(trace, targets[0], path)
        runs[name if len(traces) == 1 else f"{name}:{topic}"] = [outcome]
    return runs

"""Cross-validated accuracy on labelled video. docs/performance.md defines the measures.

    python benchmarks/accuracy.py DATA --models MODELS --tracker bit dfnet nano     # the whole run
    python benchmarks/accuracy.py DATA --models MODELS --tracker dfnet --short      # the short run

MODELS is the output of small_models.py. DATA/nanotrack has NanoTrack's two ONNX files.
"""

import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import SCORED, data_parser, held_out, print_table, title_of
from scipy.stats import mannwhitneyu

from rgbt_tracker_ros import State
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, average, compare, score
from rgbt_tracker_ros.evaluation.runner import Job, run_all
from rgbt_tracker_ros.evaluation.trace import lost_trace
from rgbt_tracker_ros.recordings import LabelledSequence, find_sequences
from rgbt_tracker_ros.recordings.sequences import by_id, by_recording

RULES = BENCHMARKS["own"]
ON_TARGET = 0.1  # IoU
SHORT_UPDATES = 300
NUDGE = 0.1  # pixels between the first boxes of two starts


@dataclass(frozen=True)
class NudgedSequence(LabelledSequence):
    nudge: float = 0.0

    def first_box(self, labels, camera=None):
        return super().first_box(labels, camera).moved(self.nudge)


def run(sequences, start, together, arguments):
    """The scored rows of each tracker on each target."""
    nudged = [NudgedSequence(**vars(sequence), nudge=start * NUDGE) for sequence in sequences]
    frames = 1 + SHORT_UPDATES if arguments.short else None
    output = arguments.output / f"{'short' if frames else 'whole'}{'_together' * together}{start}"
    jobs = [
        Job(held_out(label, group[0].path.name, arguments), by_id(group), "own", output, frames, not together)
        for label in arguments.tracker
        for group in by_recording(nudged)
    ]
    return {
        label: list(map(scored_rows, outcomes)) for label, outcomes in run_all(jobs, arguments.jobs).items()
    }


def scored_rows(outcome):
    """A target's results and labels after the first one, which the tracker was given."""
    if outcome.error:
        print(f"{outcome.sequence} counts as lost: {outcome.error}", file=sys.stderr)
    trace = lost_trace(outcome.labels.keys) if outcome.error else outcome.matched
    return trace[1:], outcome.labels[1:]


def measure(targets):
    """Success and precision are means over the targets. The other measures pool their frames."""
    total = average([score(trace, labels, RULES) for trace, labels in targets])
    on_target = np.concatenate([compare(t["box"], labels, RULES)[0] >= ON_TARGET for t, labels in targets])
    rows = np.concatenate([trace for trace, _ in targets])
    tracking = rows["state"] == State.TRACKING
    right, wrong = rows["confidence"][tracking & on_target], rows["confidence"][tracking & ~on_target]
    return {
        "Success": total.success,
        "Precision": total.precision,
        "Wrong": len(wrong) / tracking.sum(),
        "Held": len(right) / total.frames,
        "AUC": mannwhitneyu(right, wrong).statistic / len(right) / len(wrong) if len(wrong) else 1.0,
    }


def row(title, name, starts, chosen):
    """One measure of each tracker on the chosen targets, as the mean of the starts. The best is bold."""
    values = [
        np.mean([measure([runs[label][index] for index in chosen])[name] for runs in starts])
        for label in starts[0]
    ]
    best = min(values) if name == "Wrong" else max(values)
    form = {"Wrong": "{:.1%}", "Held": "{:.0%}", "AUC": "{:.2f}"}.get(name, "{:.3f}")
    return [title, *((f"**{form}**" if v == best and len(values) > 1 else form).format(v) for v in values)]


def rows(arguments):
    sets = [kind for kind in arguments.sets if not (arguments.short and kind == "crowd")]
    found = find_sequences(*(arguments.data / kind for kind in sets))
    sequences = [sequence for sequence in found if re.search(arguments.only, sequence.name)]
    kinds = np.array([sequence.path.parent.name for sequence in sequences])
    starts = [run(sequences, start, False, arguments) for start in range(arguments.starts)]
    for name in "Success", "Precision", "Wrong", "Held", "AUC":
        yield row(f"{name}, all {len(sequences)} targets", name, starts, range(len(sequences)))
    for kind in dict.fromkeys(kinds):
        yield row(f"Success on `{kind}`", "Success", starts, np.flatnonzero(kinds == kind))
    if crowd := [sequence for sequence, kind in zip(sequences, kinds, strict=True) if kind == "crowd"]:
        starts = [run(crowd, start, True, arguments) for start in range(arguments.starts)]
        for name in "Success", "Wrong":
            yield row(f"{name} on `crowd`, all in one tracker", name, starts, range(len(crowd)))


def main():
    parser = data_parser(__doc__)
    add = parser.add_argument
    add("--models", type=Path, help="default: the shipped models, which have seen all of the video")
    add("--tracker", nargs="+", default=["bit", "nano"], help="as for `rgbt-tracker evaluate`")
    add("--short", action="store_true", help=f"{SHORT_UPDATES} updates of each target outside crowd")
    add("--sets", nargs="+", default=SCORED)
    add("--only", default="", help="a regular expression for the targets' names")
    add("--starts", type=int, default=1, help=f"runs to average, whose first boxes are {NUDGE} px apart")
    add("--jobs", type=int, default=1, help="runs at a time")
    add("--output", type=Path, help="keeps the runs, so that a second call does only what is new")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.output = arguments.output or Path(scratch)
        print_table(["Measure", *map(title_of, arguments.tracker)], list(rows(arguments)))


if __name__ == "__main__":
    main()

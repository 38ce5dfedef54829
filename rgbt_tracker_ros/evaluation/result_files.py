"""Result files as the benchmarks' toolkits read them: write ours, and score anyone's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import attributes
from rgbt_tracker_ros.evaluation.outcome import Outcome
from rgbt_tracker_ros.evaluation.trace import read_trace
from rgbt_tracker_ros.recordings.sequences import LabelledSequence

# Where the toolkits that do not read TRACKER/SEQUENCE.txt look.
TOOLKIT_PATHS = {
    "gtot": "BBresults/{tracker}/{tracker}_{sequence}.txt",
    "lasher": "tracking_results/{tracker}_tracking_result/{sequence}.txt",
    "vtuav": "BB_results/{tracker}_{sequence}.txt",
}


def write_results(output: Path, tracker: str, sequence: str, benchmark: str, boxes: np.ndarray) -> list[Path]:
    """Boxes are rounded here if the benchmark rounds them, so that every toolkit scores the same ones."""
    whole = BENCHMARKS[benchmark].whole_pixels
    boxes = boxes.round() if whole else boxes
    tables = {output / tracker / f"{sequence}.txt": (boxes, ",")}
    if benchmark in TOOLKIT_PATHS:
        x, y, width, height = boxes.T
        corners = np.column_stack([x, y, x + width, y, x + width, y + height, x, y + height])
        path = output / "toolkits" / TOOLKIT_PATHS[benchmark].format(tracker=tracker, sequence=sequence)
        tables[path] = (corners if benchmark == "gtot" else boxes, " ")
    for path, (rows, separator) in tables.items():
        with atomic_path(path) as scratch:
            np.savetxt(scratch, rows, "%d" if whole else "%.2f", separator)
    return list(tables)


def find_results(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """Each sequence's file. Files may share a prefix, such as the tracker's name, which is worked out."""
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in {".txt", ".csv"}]
    stems = {file.stem.lower(): file for file in files}  # .txt, the official form, wins
    wanted = {name.lower() for name in names}
    prefixes = Counter(
        stem[:end]
        for stem in stems
        for end in (0, *(mark.end() for mark in re.finditer(r"[_.\-]", stem)))
        if stem[end:] in wanted
    ).most_common(2)
    if not prefixes:
        raise ValueError(f"no file in {folder} is named after a labelled sequence, such as {names[0]}.txt")
    if len(prefixes) == 2 and prefixes[1][1] > prefixes[0][1] / 2:
        raise ValueError(
            f"{folder} mixes results that begin with {prefixes[0][0]!r} and {prefixes[1][0]!r}; "
            "give each tracker its own folder"
        )
    prefix = prefixes[0][0]
    return {name: stems[prefix + name.lower()] for name in names if prefix + name.lower() in stems}


def read_results(
    path: Path, sequences: Sequence[LabelledSequence], benchmarks: Sequence[str], wanted: set[str]
) -> tuple[list[Outcome], list[str]]:
    """The outcomes in a folder of result files or in one file, and the sequences that a folder lacks."""
    names = [sequence.name for sequence in sequences]
    if path.is_dir():
        files = find_results(path, names)
    else:
        named = [
            name for name in names if re.search(rf"(^|[_.\-]){re.escape(name)}$", path.stem, re.IGNORECASE)
        ]
        if not named and len(names) > 1:
            raise ValueError(f"name {path} after its sequence, or give that sequence alone with --labels")
        files = {max(named or names, key=len): path}
    if not wanted & files.keys():
        raise ValueError(f"{path} has no result for the chosen sequences, such as {min(wanted)}")
    outcomes = []
    for sequence, benchmark in zip(sequences, benchmarks, strict=True):
        if sequence.name in wanted and (file := files.get(sequence.name)):
            outcome = Outcome(sequence.name, benchmark, attributes(sequence, benchmark))
            try:
                outcome.labels = sequence.read_labels()
                outcome.match(read_trace(file), outcome.labels, file)
            except (ValueError, OSError) as error:
                outcome.error = str(error)
            outcomes.append(outcome)
    return outcomes, sorted(wanted - files.keys()) if path.is_dir() else []

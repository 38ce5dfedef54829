"""Result files as the benchmarks' toolkits read them: write ours, and score anyone's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import attributes
from rgbt_tracker_ros.evaluation.outcome import Outcome, match_tracks, score_together
from rgbt_tracker_ros.evaluation.trace import table_traces
from rgbt_tracker_ros.recordings.mot import is_mot, read_any_table
from rgbt_tracker_ros.recordings.sequences import OWN, LabelledSequence, by_recording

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
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in {".txt", ".csv", ".zip"}]
    files.sort(key=lambda file: file.suffix.lower() == ".txt")  # the official form wins
    stems = {file.stem.lower(): file for file in files}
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
    path: Path, benchmarks: Mapping[LabelledSequence, str], wanted: set[str]
) -> tuple[list[Outcome], list[str]]:
    """The outcomes in a folder of result files or in one file, and the sequences that a folder lacks."""
    groups = by_recording(benchmarks)
    files = _files_by_name(path, groups)
    outcomes = []
    for group in groups:
        recording = group[0].recording_name
        own_files = any(sequence.name in files for sequence in group)
        chosen = [s for s in group if s.name in wanted and (s.name if own_files else recording) in files]
        scored = [Outcome(s.name, benchmarks[s], attributes(s, benchmarks[s])) for s in chosen]
        for sequence, outcome in zip(chosen, scored, strict=True):
            with outcome.noting_errors():
                outcome.labels = sequence.read_labels()
        if own_files:
            for outcome in scored:
                _match_file(files[outcome.sequence], recording, [outcome])
            if len(scored) > 1:
                score_together(recording, scored)
        elif scored:
            _match_file(files[recording], recording, scored)
        outcomes += scored
    if not outcomes:
        raise ValueError(f"{path} has no result for the chosen sequences, such as {min(wanted)}")
    return outcomes, sorted(wanted - {outcome.sequence for outcome in outcomes}) if path.is_dir() else []


def _files_by_name(path: Path, groups: Sequence[Sequence[LabelledSequence]]) -> dict[str, Path]:
    """Under the name of a target, or of a recording if the file has all of its targets."""
    names = [sequence.name for group in groups for sequence in group]
    names += [group[0].recording_name for group in groups if group[0].kind == OWN]
    if path.is_dir():
        return find_results(path, names)
    named = [name for name in names if re.search(rf"(^|[_.\-]){re.escape(name)}$", path.stem, re.IGNORECASE)]
    if not named and len(groups) > 1:
        raise ValueError(f"name {path} after its sequence, or give that sequence alone with --labels")
    return {max(named, key=len) if named else names[-1]: path}


def _match_file(file: Path, recording: str, outcomes: Sequence[Outcome]) -> None:
    try:
        table = read_any_table(file)
        tracks = table_traces(file, table)
        if len(tracks) == 1 and not is_mot(table) and len(outcomes) > 1 and not table.has("id"):
            raise ValueError(
                f"{file} has one track; name it after its target, or give that alone as --labels"
            )
        if len(tracks) > 1 or len(outcomes) > 1 or is_mot(table):
            match_tracks(tracks, recording, outcomes, file, complete=is_mot(table))
        elif labels := outcomes[0].labels:
            (trace,) = tracks.values()
            outcomes[0].match(trace, labels, file)
            score_together(recording, outcomes)
    except (ValueError, OSError) as error:
        for outcome in outcomes:
            outcome.error = outcome.error or str(error)
        score_together(recording, outcomes)

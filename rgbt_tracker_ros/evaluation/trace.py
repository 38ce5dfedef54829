"""What one tracker said on every frame of one run, in memory and as a CSV file."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.files import atomic_path, writing
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.recordings.labels import table_boxes
from rgbt_tracker_ros.recordings.mot import is_mot, mot_tracks
from rgbt_tracker_ros.recordings.tables import Table

# A trace is an array of these. What a source does not give is NaN, or -1 for a frame's number.
ROW = np.dtype(
    [
        ("frame", int),
        ("stamp", float),
        ("box", float, 4),
        ("state", int),
        ("confidence", float),
        ("visible_weight", float),
        ("latency", float),  # s
    ]
)
CSV_COLUMNS = (
    *("frame", "stamp", "x", "y", "w", "h", "state", "confidence", "visible_weight", "thermal_weight"),
    *("thermal_x", "thermal_y", "thermal_w", "thermal_h", "reason", "id"),
)
MAX_STAMP_GAP = 0.02  # s by which a frame may come after its label


def trace_of(steps: Iterable[tuple[int, float, Result, float]]) -> np.ndarray:
    """From each frame's number, stamp, result and latency."""
    rows = []
    for number, stamp, result, latency in steps:
        weight = visible_weight(result)
        rows.append((number, stamp, result.box, result.state, result.confidence, weight, latency))
    return np.array(rows, ROW)


def visible_weight(result: Result) -> float:
    """NaN while neither camera has a picture."""
    return result.weights.visible if result.weights.visible + result.weights.thermal else np.nan


def rows_at(trace: np.ndarray, keys: np.ndarray, stamped: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each frame number or stamp: the latest row by then, and whether the trace covers it."""
    column = "stamp" if stamped else "frame"
    trace = trace[trace[column].argsort(kind="stable")]
    own, slack = trace[column], 0.0
    if stamped:
        slack = min(np.median(np.diff(own)) / 2 if len(own) > 1 else np.inf, MAX_STAMP_GAP)
    rows = (own.searchsorted(keys + slack, "right") - 1).clip(0)
    return trace[rows], (keys >= own[0] - slack) & (keys <= own[-1] + slack)


def lost_trace(frames: np.ndarray) -> np.ndarray:
    """Rows that offer no box."""
    trace = np.empty(len(frames), ROW)
    trace[:] = (-1, np.nan, np.nan, State.LOST, np.nan, np.nan, np.nan)
    trace["frame"] = frames
    return trace


def table_traces(path: Path, table: Table) -> dict[int, np.ndarray]:
    """Each track in a benchmark's result file, a MOTChallenge file, or the CSV that `track` writes."""
    if is_mot(table):
        return {track: _mot_trace(rows) for track, rows in mot_tracks(path, table).items()}
    trace = np.zeros(len(table.values), ROW)
    trace["box"] = table_boxes(path, table)
    for name, default in (("frame", -1), ("stamp", np.nan), ("state", State.TRACKING)):
        if table.has(name):
            table.refuse(path, {f"has no {name}": ~np.isfinite(table[name][:, 0])})
        trace[name] = table[name][:, 0] if table.has(name) else default
    trace["confidence"] = trace["visible_weight"] = trace["latency"] = np.nan
    key = next((name for name in ("frame", "stamp") if table.has(name)), None)
    if key is None or not table.has("id"):
        return {1: trace}
    ids = table["id"][:, 0]
    if len(np.unique(ids)) == len(np.unique(trace[key])) == len(trace):  # they only number the rows
        return {1: trace}
    return {int(track): trace[ids == track] for track in np.unique(ids)}


def _mot_trace(rows: np.ndarray) -> np.ndarray:
    frames = rows[:, 0].astype(int)
    trace = lost_trace(np.arange(frames[0], frames[-1] + 1))
    trace["box"][frames - frames[0]], trace["state"][frames - frames[0]] = rows[:, 2:6], State.TRACKING
    return trace


@contextmanager
def write_csv(path: Path) -> Iterator[Callable[[int, float, Mapping[int, Result]], None]]:
    """Gives a function that appends a frame's rows. They hold no timing, so two runs write the same file."""

    def append(number: int, stamp: float, results: Mapping[int, Result]) -> None:
        with writing(path):
            writer.writerows([number, f"{stamp:.6f}", *_cells(result), n] for n, result in results.items())

    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(CSV_COLUMNS)
        yield append


def _cells(result: Result) -> list[str]:
    shares = (f"{v:.3f}" for v in (result.confidence, result.weights.visible, result.weights.thermal))
    box, thermal_box = ([f"{v:.2f}" for v in b] if b else [""] * 4 for b in (result.box, result.thermal_box))
    return [*box, result.state.name, *shares, *thermal_box, result.reason]

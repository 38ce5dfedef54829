"""What one tracker said on every frame of one run, in memory and as a CSV file."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.files import atomic_path, writing
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.recordings.labels import table_boxes
from rgbt_tracker_ros.recordings.tables import read_table

# A trace is an array of these. What a source does not give is NaN, or -1 for a frame's number.
ROW = np.dtype(
    [
        ("frame", int),
        ("stamp", float),
        ("box", float, 4),
        ("state", int),
        ("visible_weight", float),
        ("latency", float),  # s
    ]
)
CSV_COLUMNS = (
    *("frame", "stamp", "x", "y", "w", "h", "state", "confidence", "visible_weight", "thermal_weight"),
    *("thermal_x", "thermal_y", "thermal_w", "thermal_h", "reason"),
)


def trace_of(steps: Iterable[tuple[int, float, Result, float]]) -> np.ndarray:
    """From each frame's number, stamp, result and latency."""
    rows = []
    for number, stamp, result, latency in steps:
        visible, thermal = result.weights.visible, result.weights.thermal
        rows.append(
            (number, stamp, result.box, result.state, visible if visible + thermal else np.nan, latency)
        )
    return np.array(rows, ROW)


def read_trace(path: Path) -> np.ndarray:
    """From a benchmark's result file, or from the CSV that `track` writes."""
    table = read_table(path)
    trace = np.zeros(len(table.values), ROW)
    trace["box"] = table_boxes(path, table)
    for name, default in (("frame", -1), ("stamp", np.nan), ("state", State.TRACKING)):
        if table.has(name) and not np.isfinite(table[name]).all():
            raise ValueError(f"{path}, line {table.lines[np.isfinite(table[name]).argmin()]} has no {name}")
        trace[name] = table[name][:, 0] if table.has(name) else default
    trace["visible_weight"] = trace["latency"] = np.nan
    return trace


@contextmanager
def write_csv(path: Path) -> Iterator[Callable[[int, float, Result], None]]:
    """Gives a function that appends a frame's row. It holds no timing, so two runs write the same file."""

    def append(number: int, stamp: float, result: Result) -> None:
        shares = (f"{v:.3f}" for v in (result.confidence, result.weights.visible, result.weights.thermal))
        box, thermal_box = (
            [f"{v:.2f}" for v in b] if b else [""] * 4 for b in (result.box, result.thermal_box)
        )
        with writing(path):
            writer.writerow(
                [number, f"{stamp:.6f}", *box, result.state.name, *shares, *thermal_box, result.reason]
            )

    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(CSV_COLUMNS)
        yield append

"""Where a target truly is, on some or all frames of a recording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.recordings.tables import Table, read_table


@dataclass(frozen=True)
class Labels:
    source: Path
    keys: np.ndarray  # (rows,), rising: frame numbers from 0, or seconds if `stamped`
    boxes: np.ndarray  # (rows, cameras, 4) as x, y, w, h, the visible camera first; NaN for an absent target
    stamped: bool = False

    @property
    def present(self) -> np.ndarray:
        """Which rows have a real box for the first camera."""
        return np.isfinite(self.boxes[:, 0]).all(1) & (self.boxes[:, 0, 2:] > 0).all(1)

    @property
    def first(self) -> tuple[float, Box]:
        """The key and the box that a track starts on."""
        if not self.present.any():
            raise ValueError(f"{self.source} has no box with a width and a height")
        row = self.present.argmax()
        return self.keys[row].item(), Box(*self.boxes[row, 0].tolist())

    def __getitem__(self, rows: np.ndarray | slice) -> Labels:
        return Labels(self.source, self.keys[rows], self.boxes[rows], self.stamped)


def read_labels(files: Sequence[Path], corners: bool = False, step: int = 1) -> Labels:
    """One file for each camera. Without a frame or a stamp column, row k belongs to frame k * step."""
    tables = [read_table(file) for file in files]
    table = tables[0]
    for file, other in zip(files, tables, strict=True):
        if len(other.values) != len(table.values):
            raise ValueError(f"{file} has {len(other.values)} rows but {files[0]} has {len(table.values)}")
    boxes = np.stack([table_boxes(f, t, corners) for f, t in zip(files, tables, strict=True)], axis=1)
    key = next((name for name in ("stamp", "frame") if table.has(name)), None)
    if key is None:
        return Labels(files[0], np.arange(len(boxes)) * step, boxes)

    keys = table[key][:, 0]
    order = keys.argsort(kind="stable")
    faults = {
        f"has no {key}": ~np.isfinite(keys),
        "has a frame that is not a whole number from 0 up": (key == "frame")
        & ((keys != keys.round()) | (keys < 0) | (keys > 1e9)),
        f"repeats a {key}; give each target its own file": np.diff(keys[order], prepend=-1)[order.argsort()]
        == 0,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(f"{files[0]}, line {table.lines[rows.argmax()]} {fault}")
    return Labels(
        files[0], keys[order].astype(int if key == "frame" else float), boxes[order], key == "stamp"
    )


def table_boxes(path: Path, table: Table, corners: bool = False) -> np.ndarray:
    """Rows of x, y, w, h. `corners` says that four unnamed columns are x1, y1, x2, y2."""
    values = table.values
    if table.has("x y w h"):
        boxes = table["x y w h"]
    elif table.has("cx cy w h"):
        boxes = np.hstack([table["cx cy"] - table["w h"] / 2, table["w h"]])
    elif table.has("x y x2 y2") and values.shape[1] < 8:
        boxes = np.hstack([table["x y"], table["x2 y2"] - table["x y"]])
    elif values.shape[1] == 8 and not table.names:
        points = values.reshape(-1, 4, 2)
        boxes = np.hstack([points.min(1), np.ptp(points, axis=1)])
    elif values.shape[1] == 4 and not table.names:
        boxes = np.hstack([values[:, :2], values[:, 2:] - values[:, :2]]) if corners else values
    else:
        raise ValueError(
            f"{path} has {values.shape[1]} columns of numbers; give x,y,w,h alone, or a header such as "
            "frame,x,y,w,h or stamp,x,y,w,h"
        )
    empty = np.isnan(boxes)
    broken = (empty.any(1) & ~empty.all(1)) | np.isinf(boxes).any(1)
    if broken.any():
        raise ValueError(
            f"{path}, line {table.lines[broken.argmax()]}: a box needs four numbers, or none if it is absent"
        )
    return boxes

"""Where a target truly is, on some or all frames of a recording."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings.tables import FRACTION, PERCENT, PIXELS, Table, read_table

POLYGON = "x y x2 y2 x3 y3 x4 y4"
LABEL_STUDIO = [{"enabled", "rotation"}, {"original_width", "original_height"}]  # its videos, its images
MAX_FRAME = 10**7
SMALL_IMAGE = 200  # pixels
STAMP_TOLERANCE = 0.008  # s: covers stamps rounded to hundredths, and is under half a frame at 60 Hz


@dataclass(frozen=True)
class Labels:
    source: Path
    keys: np.ndarray  # (rows,), rising: frame numbers from 0, or seconds if `stamped`
    boxes: np.ndarray  # (rows, cameras, 4) as x, y, w, h, the visible camera first; NaN for an absent target
    stamped: bool = False
    by_position: bool = False  # the file has no frame column, so it must have a row for every frame
    unit: str = PIXELS  # or PERCENT or FRACTION of the image's sides; empty if it is either pixels or percent
    exhaustive: bool = False  # the source has every target on every frame, as MOTChallenge's does

    @cached_property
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

    def row_at(self, number: int, stamp: float) -> int | None:
        """The row that labels this frame, if one does."""
        key, slack = (stamp, STAMP_TOLERANCE) if self.stamped else (number, 0)
        row = int(self.keys.searchsorted(key - slack))
        return row if row < len(self.keys) and self.keys[row] <= key + slack else None

    def __getitem__(self, rows: np.ndarray | slice) -> Labels:
        return replace(self, keys=self.keys[rows], boxes=self.boxes[rows], by_position=False)

    def in_pixels(self, size: tuple[int, int]) -> Labels:
        """For an image of this width and height."""
        scaled = self.boxes * np.tile(size, 2) / (1 if self.unit == FRACTION else 100)
        if self.unit in (PERCENT, FRACTION):
            return replace(self, boxes=scaled, unit=PIXELS)
        # In a small image, pixels stay below 100 anyway, and only whole results give percent away.
        whole = np.nanmax(abs(scaled - scaled.round())) < 0.02
        if not self.unit and (max(size) > SMALL_IMAGE or whole):
            raise self.doubt_of_unit()
        return replace(self, unit=PIXELS)

    def doubt_of_unit(self) -> ValueError:
        return ValueError(
            f"every box in {self.source} lies within 0 to 100, so it may be in percent or in pixels; "
            "say which in the header, as `x (%)` or `x (px)`"
        )


def track_labels(
    path: Path, tracks: Mapping[int, tuple[np.ndarray, np.ndarray]], step: int = 1
) -> dict[int, Labels]:
    """From each track's rising frames and their boxes. It is absent on every step between that it skips."""
    if sum((frames[-1] - frames[0]) // step + 1 for frames, _ in tracks.values()) > MAX_FRAME:
        raise ValueError(
            f"the tracks in {path} span more than {MAX_FRAME} frames in all; split the recording"
        )
    labels = {}
    for target, (frames, boxes) in tracks.items():
        keys = np.arange(frames[0], frames[-1] + 1, step)
        filled = np.full((len(keys), 1, 4), np.nan)
        filled[keys.searchsorted(frames), 0] = boxes
        labels[target] = Labels(path, keys, filled, exhaustive=True)
    return labels


def read_labels(files: Sequence[Path], corners: bool = False, step: int = 1, prefer: str = "stamp") -> Labels:
    """One file for each camera. Without a frame or a stamp column, row k belongs to frame k * step."""
    tables = [read_table(file) for file in files]
    table = tables[0]
    for file, other in zip(files, tables, strict=True):
        if len(other.values) != len(table.values):
            raise ValueError(f"{file} has {len(other.values)} rows but {files[0]} has {len(table.values)}")
    boxes = np.stack([table_boxes(f, t, corners) for f, t in zip(files, tables, strict=True)], axis=1)
    unit = _unit_of(files[0], table, boxes)
    # Label Studio counts a video's frames from 1, and its times are those of their ends.
    from_one = unit == PERCENT and LABEL_STUDIO[0] <= set(table.headings) and table.has("frame")
    key = (
        "frame" if from_one else next((name for name in (prefer, "stamp", "frame") if table.has(name)), None)
    )
    if key is None:
        return Labels(files[0], np.arange(len(boxes)) * step, boxes, by_position=True, unit=unit)

    keys = table[key][:, 0]
    if from_one and keys.min() >= 1:
        keys = keys - 1
    _, order = np.unique(keys, return_index=True)
    faults = {
        f"has no {key}": ~np.isfinite(keys),
        f"repeats a {key}; give each target its own file": ~np.isin(np.arange(len(keys)), order),
    }
    if key == "frame":
        faults["needs a whole frame number, from 0"] = (keys != keys.round()) | (keys < 0) | (keys > 1e9)
    elif 1e11 < keys.min() < 1e20:  # no clock has that many seconds: these are milli-, micro- or nanoseconds
        keys = keys / 1000 ** np.ceil(np.log10(keys.min() / 1e11) / 3)
    table.refuse(files[0], faults)
    return Labels(
        files[0],
        keys[order].astype(int if key == "frame" else float),
        boxes[order],
        key == "stamp",
        unit=unit,
    )


def _unit_of(path: Path, table: Table, boxes: np.ndarray) -> str:
    """What the table states, or else what its values allow."""
    boxes = boxes[(boxes[..., 2:] > 0).all(-1)]
    if table.unit or not len(boxes) or table.has("state"):
        return table.unit or PIXELS
    if boxes.max() <= 1.5 and boxes.min() >= -0.5:
        if not table.names or (table.has("x y w h") and "x" in table.headings):
            raise ValueError(
                f"{path} is in fractions of the image, not in pixels, and there x and y often mean the "
                "centre; name its columns left,top,w,h or cx,cy,w,h"
            )
        return FRACTION
    ends = (boxes[:, :2] + boxes[:, 2:]).max()
    # Label Studio lets a box hang over the image's edge.
    if any(marks <= set(table.headings) for marks in LABEL_STUDIO) and boxes.max() <= 100:
        return PERCENT
    return PIXELS if ends > 105 or (boxes == boxes.round()).all() else ""


def table_boxes(path: Path, table: Table, corners: bool = False) -> np.ndarray:
    """Rows of x, y, w, h. `corners` says that four unnamed columns are x1, y1, x2, y2."""
    values = table.values
    if table.has("x y w h"):
        boxes = table["x y w h"]
    elif table.has("cx cy w h"):
        boxes = np.hstack([table["cx cy"] - table["w h"] / 2, table["w h"]])
    elif table.has(POLYGON) or (values.shape[1] == 8 and not table.names):
        points = (table[POLYGON] if table.names else values).reshape(-1, 4, 2)
        boxes = np.hstack([points.min(1), np.ptp(points, axis=1)])
    elif table.has("x y x2 y2"):
        boxes = np.hstack([table["x y"], table["x2 y2"] - table["x y"]])
    elif values.shape[1] == 4 and not table.names:
        boxes = np.hstack([values[:, :2], values[:, 2:] - values[:, :2]]) if corners else values
    else:
        found = f"the columns {','.join(table.names)}" if table.names else f"{values.shape[1]} columns"
        raise ValueError(
            f"{path} has {found}; give x,y,w,h alone, or a header such as frame,x,y,w,h or stamp,x,y,w,h"
        )
    empty = np.isnan(boxes)
    broken = (empty.any(1) & ~empty.all(1)) | np.isinf(boxes).any(1)
    if broken.any():
        raise ValueError(
            f"{path}, line {table.lines[broken.argmax()]}: a box needs four numbers, or none if it is absent"
        )
    return boxes

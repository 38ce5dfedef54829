"""MOTChallenge files: rows of frame (from 1), id, x, y, w, h and more. CVAT keeps them in a zip archive."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.recordings.cvat import parse_cvat
from rgbt_tracker_ros.recordings.labels import MAX_FRAME, Labels, track_labels
from rgbt_tracker_ros.recordings.tables import MAX_BYTES, Table, parse_table

ROWS_FILE, CLASSES_FILE, CLASS_NAME = "gt/gt.txt", "gt/labels.txt", "target"
EXPORTS = ROWS_FILE, "gt.txt", "annotations.xml"  # what CVAT's archives hold, and their folders once unpacked


def read_any_table(path: Path) -> Table:
    """A text file's, or the one in CVAT's archive."""
    return parse_table(_unpack(path)[1], path)


def export_in(folder: Path) -> Path | None:
    return next((folder / name for name in EXPORTS if (folder / name).is_file()), None)


def _unpack(path: Path) -> tuple[str, bytes]:
    """The name and the content of a file, or of the labels in an archive."""
    with path.open("rb") as file:
        if path.suffix.lower() != ".zip":
            return path.name, file.read(MAX_BYTES + 1)
        try:
            archive = zipfile.ZipFile(file)
            names = [name for name in archive.namelist() if name.rpartition("/")[2] in EXPORTS]
            if len(names) == 1:
                return names[0], archive.open(names[0]).read(MAX_BYTES + 1)
        except Exception as error:  # zipfile and each decompressor have their own
            raise ValueError(f"{path} is not a zip archive that can be read: {error}") from None
    raise ValueError(
        f"{path} must hold one {ROWS_FILE} or annotations.xml; export one task from CVAT, "
        'as "MOT 1.1" or "CVAT for video 1.1"'
    )


def is_mot(table: Table) -> bool:
    values = table.values
    if (
        values.shape[1] == 8
    ):  # a box's corners, unless the seventh is a confidence and the first counts frames
        return not table.names and bool((abs(values[:, 6]) <= 1).all() and values[:, 0].max() > 2)
    return not table.names and 6 <= values.shape[1] <= 10


def mot_tracks(path: Path, table: Table) -> dict[int, np.ndarray]:
    """Each id's rows in the order of time, with the frames counted from 0."""
    if not is_mot(table):
        raise ValueError(f"{path} is not a MOTChallenge file, whose rows start with frame,id,x,y,w,h")
    values = table.values
    frames, ids = values[:, 0], values[:, 1]
    order = np.lexsort((frames, ids))
    repeated = np.zeros(len(values), bool)
    repeated[order[1:]] = (values[order[1:], :2] == values[order[:-1], :2]).all(1)
    no_id = (ids != ids.round()) | (ids < 0)
    faults = {
        "needs six numbers: frame,id,x,y,w,h": ~np.isfinite(values[:, :6]).all(1),
        "needs a whole frame number, from 1": frames != frames.round().clip(1, MAX_FRAME),
        "needs a track's id, which a file of detections lacks; export shapes as CVAT for video": no_id,
        "repeats an id within a frame": repeated,
    }
    table.refuse(path, faults)
    values = values[order]
    values[:, 0] -= 1
    ids, starts = np.unique(values[:, 1], return_index=True)
    return dict(zip(map(int, ids), np.split(values, starts[1:]), strict=True))


def read_tracks(path: Path) -> dict[int, Labels]:
    """Of a MOTChallenge file or a CVAT export. A target is absent where it has no row, or an ignored one."""
    status = path.stat()
    return _read_labels(path, path.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)  # every target of a recording asks for the same file
def _read_labels(path: Path, *version: object) -> dict[int, Labels]:
    name, content = _unpack(path)
    if name.lower().endswith(".xml"):
        return parse_cvat(content, path)
    tracks = {}
    for target, rows in mot_tracks(path, parse_table(content, path)).items():
        if len(rows := rows[rows[:, 6] != 0] if rows.shape[1] > 6 else rows):
            tracks[target] = rows[:, 0].astype(int), rows[:, 2:6]
    if not tracks:
        raise ValueError(f"every row of {path} is marked as ignored, by a 0 in its seventh column")
    return track_labels(path, tracks)


@contextmanager
def write_mot(path: Path) -> Iterator[Callable[[int, Mapping[int, Result]], None]]:
    """Gives a function that appends a frame's results. A lost target has no row."""
    if path.suffix.lower() not in {".txt", ".csv", ".zip"}:
        raise ValueError(
            f"cannot write the MOTChallenge file {path}: end its name with .txt, or .zip for CVAT"
        )
    lines: list[str] = []

    def append(number: int, results: Mapping[int, Result]) -> None:
        for target, result in results.items():
            if result.state != State.LOST:
                box = ",".join(f"{value:.2f}" for value in result.box)
                # Not ignored, the first class, and the visibility, whose 0 CVAT shows as occluded.
                lines.append(f"{number + 1},{target},{box},1,1,{int(result.state == State.TRACKING)}\n")

    with atomic_path(path) as scratch:
        yield append
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(ROWS_FILE, "".join(lines))
                archive.writestr(CLASSES_FILE, f"{CLASS_NAME}\n")
        else:
            scratch.write_text("".join(lines), encoding="utf-8")

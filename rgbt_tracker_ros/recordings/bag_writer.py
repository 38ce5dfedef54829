"""Write ROS 2 bags: a recording with its labels, or the node's output topics."""

from __future__ import annotations

import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.files import WriteError, atomic_path
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.messages import Messages
from rgbt_tracker_ros.recordings.bag_types import message_class, ros2_types
from rgbt_tracker_ros.recordings.labels import Labels
from rgbt_tracker_ros.recordings.recording import Images

FIRST_STAMP = SECOND  # of a recording that starts at 0, which in ROS means "no stamp"

Write = Callable[[str, Any, int], None]  # topic, message, receive time in nanoseconds
messages = Messages(message_class)


@contextmanager
def write_bag(path: Path, storage: str = "sqlite3") -> Iterator[Write]:
    """The bag's folder appears when the block ends."""
    if path.exists():
        raise ValueError(f"{path} exists, and a bag is never overwritten; remove it or choose another name")
    connections: dict[str, Any] = {}

    def write(topic: str, message: Any, time: int) -> None:
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=ros2_types())
        writer.write(connections[topic], time, ros2_types().serialize_cdr(message, message.__msgtype__))

    plugin = StoragePlugin[storage.upper()]
    with atomic_path(path) as scratch, _plain_path(scratch) as plain:
        try:
            with Writer(plain, version=8, storage_plugin=plugin) as writer:
                yield write
        except sqlite3.Error as error:
            raise WriteError(f"cannot write {path}: {error}; make room or choose another disk") from error


@contextmanager
def _plain_path(path: Path) -> Iterator[Path]:
    """Another way to this path. rosbags puts it unquoted into an SQLite address, and its name into YAML."""
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "parent")
        link.symlink_to(path.parent)
        plain = link / re.sub(r"[^\w .+-]", "_", path.name)
        yield plain
        plain.rename(link / path.name)


def write_frames(write: Write, frames: Iterable[Images], labels: Mapping[int, Labels] | None = None) -> None:
    """Images go on the topics that the nodes subscribe to, and labels by their ids on /labels."""
    offset = None
    for number, stamp, visible, thermal in frames:
        offset = FIRST_STAMP * (stamp == 0) if offset is None else offset
        time = round(stamp * SECOND) + offset
        if thermal is not None and thermal.ndim == 3 and (thermal[..., 1:] == thermal[..., :-1]).all():
            thermal = thermal[..., 0]
        headers = []
        for camera, image in zip(CAMERAS, (visible, thermal), strict=True):
            if image is not None:
                headers.append(messages.header(time, f"{camera}_optical"))
                write(f"/{camera}/image_raw", messages.image(headers[-1], image), time)
        if labels and headers and (boxes := _boxes_at(labels, number, stamp)) is not None:
            results = {
                target: Result(box, State.TRACKING, 1.0, Weights(0, 0)) for target, box in boxes.items()
            }
            write("/labels", messages.detections(headers[0], results), time)


def _boxes_at(labels: Mapping[int, Labels], number: int, stamp: float) -> dict[int, Box] | None:
    """Of the targets that are present; None on a frame that nobody labelled."""
    rows = {target: own.row_at(number, stamp) for target, own in labels.items()}
    if all(row is None for row in rows.values()):
        return None
    boxes = {}
    for target, own in labels.items():
        if (row := rows[target]) is not None and own.present[row]:
            boxes[target] = Box(*own.boxes[row, 0])
        elif row is None and own.keys[0] < (stamp if own.stamped else number) < own.keys[-1]:
            raise ValueError(
                f"{own.source} skips frame {number}, on which another target is labelled, and in a bag that "
                "would mark it absent; label the same frames, or choose one target with --labels"
            )
    return boxes

"""The labels on a bag's Detection2DArray topic."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings.bag_reader import BagReader
from rgbt_tracker_ros.recordings.bag_types import DETECTIONS, TARGET
from rgbt_tracker_ros.recordings.labels import Labels

ABSENT = Box(*[np.nan] * 4)


def read_bag_labels(path: Path, topic: str | None = None) -> dict[str, Labels]:
    """Each target by its id, from its first box to its last. It is absent from a message that lacks it.

    A topic that never has two boxes in a message is one target, whatever its ids, under an empty id.
    """
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    version = [(status.st_ino, status.st_mtime_ns, status.st_size) for status in map(Path.stat, files)]
    return _read_labels(path, topic, *version)


@lru_cache(maxsize=1)  # every target of a recording asks for the same topic
def _read_labels(path: Path, topic: str | None, *version: object) -> dict[str, Labels]:
    reader = BagReader(path)
    topic = _label_topic(reader, topic)
    frames: dict[float, dict[str, Box]] = {}
    for _, _, message in reader.read([topic]):
        stamp = stamp_of(message.header.stamp) / SECOND
        # ROS 1 has no `id`.
        frames[stamp] = {getattr(found, "id", ""): _box(found.bbox) for found in message.detections}
        count = len(message.detections)
        if count > 1 and len(frames[stamp].keys() - {""}) < count:
            raise ValueError(
                f"{topic} in {path} has {count} boxes at {stamp:.3f} s that no id tells apart; "
                "labels must follow one target, or give each its own id"
            )
    stamps = sorted(frames)

    def labels(keys: list[float], boxes: list[Box]) -> Labels:
        return Labels(path, np.array(keys), np.array(boxes).reshape(-1, 1, 4), stamped=True)

    if all(len(boxes) < 2 for boxes in frames.values()):
        return {"": labels(stamps, [next(iter(frames[stamp].values()), ABSENT) for stamp in stamps])}
    spans: dict[str, slice] = {}
    for row, stamp in enumerate(stamps):
        if "" in frames[stamp]:
            raise ValueError(f"{topic} in {path} has several targets; give the box at {stamp:.3f} s an id")
        for target in frames[stamp]:
            spans[target] = slice(spans[target].start if target in spans else row, row + 1)
    return {
        target: labels(stamps[span], [frames[stamp].get(target, ABSENT) for stamp in stamps[span]])
        for target, span in spans.items()
    }


def label_topics(reader: BagReader, named: str | None = None) -> list[str]:
    """A tracker's own detections are no labels, unless they are named."""
    own_output = {name.removesuffix("target") + "detections" for name in reader.topics(TARGET)}
    return [name for name in reader.topics(DETECTIONS) if name == named or name not in own_output]


def _label_topic(reader: BagReader, topic: str | None) -> str:
    choices = label_topics(reader, topic)
    if topic is None and len(choices) == 1:
        return choices[0]
    if topic not in choices:
        raise ValueError(
            f"{reader.path} has no labels{f' on {topic}' if topic else ' that stand out'}; give --labels a "
            f"CSV of stamp,x,y,w,h or a Detection2DArray topic (it has {', '.join(choices) or 'none'})"
        )
    return topic


def _box(bbox: Any) -> Box:
    centre = getattr(bbox.center, "position", bbox.center)  # ROS 1 has no `position`
    return Box.around((centre.x, centre.y), (bbox.size_x, bbox.size_y))

"""Labels in CVAT's own format, the annotations.xml of its "for video" and "for images" exports."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings.labels import MAX_FRAME, Labels, track_labels
from rgbt_tracker_ros.recordings.tables import MAX_BYTES

Boxes = dict[int, Box]  # by frame, from 0

log = logging.getLogger(__name__)


def parse_cvat(content: bytes, path: Path) -> dict[int, Labels]:
    """Each track, numbered from 1; then each label that has only shapes, as one target's key frames."""
    if len(content) > MAX_BYTES:
        raise ValueError(f'{path} has more than {MAX_BYTES // 2**20} MB of XML; export it as "MOT 1.1"')
    try:
        root = ElementTree.fromstring(content)
        tracks, shapes = _tracks_and_shapes(root, path)
        named = [_frame(box.attrib["frame"]) for box in root.iterfind("track/box")]
    except KeyError as error:
        raise ValueError(
            f"{path} has a box or an image without the attribute {error}; export it again"
        ) from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is not a CVAT export that can serve as labels: {error}") from None
    if not (tracks or shapes):
        raise ValueError(f"{path} has no rectangles; draw the targets as rectangle tracks")
    # A task may take every n-th frame of its video, and says nothing of the others.
    step = math.gcd(*(frame - named[0] for frame in named))
    targets = track_labels(path, dict(enumerate(map(_in_order, tracks), 1)), step)
    for target, (frames, boxes) in enumerate(map(_in_order, shapes), len(tracks) + 1):
        targets[target] = Labels(path, frames, boxes[:, None])
    return targets


def _tracks_and_shapes(root: ElementTree.Element, path: Path) -> tuple[list[Boxes], list[Boxes]]:
    if len({element.get("task_id") for element in root.iterfind("*[@task_id]")}) > 1:
        raise ValueError("it has several tasks; export each task by itself")
    tracks, tracked, loose = [], set(), []
    for track in root.iterfind("track"):
        inside = (box for box in track.iterfind("box") if box.get("outside") != "1")
        boxes = {_frame(box.attrib["frame"]): _box(box) for box in inside}
        if len(boxes) > 1:
            tracks.append(boxes)
            tracked.add(track.get("label"))
        else:  # which is how a shape is exported for video
            loose += [(track.get("label"), *each) for each in boxes.items()]
    for image in root.iterfind("image"):
        loose += [(box.get("label"), _frame(image.attrib["id"]), _box(box)) for box in image.iterfind("box")]
    shapes: dict[str | None, Boxes] = defaultdict(dict)
    for label, frame, box in loose:
        if label in tracked:
            log.warning("%s: leaving out a %r box on frame %d that is in no track", path, label, frame)
            continue
        if frame in shapes[label]:
            raise ValueError(
                f"frame {frame} has several {label!r} boxes that are in no track; draw tracks, and export "
                "them as CVAT for video or as MOT"
            )
        shapes[label][frame] = box
    return tracks, list(shapes.values())


def _frame(text: str) -> int:
    if not 0 <= int(text) < MAX_FRAME:
        raise ValueError(f"the frame {text} is not from 0 to {MAX_FRAME}")
    return int(text)


def _box(element: ElementTree.Element) -> Box:
    """A turned rectangle gives the upright one around it."""
    left, top, right, bottom = (float(element.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    angle = math.radians(float(element.get("rotation", 0)))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    width, height = right - left, bottom - top
    if not (0 <= width < math.inf and 0 <= height < math.inf and math.isfinite(angle)):
        raise ValueError(f"({left:g}, {top:g}) and ({right:g}, {bottom:g}) are not the corners of a box")
    size = width * cos + height * sin, width * sin + height * cos
    return Box.around(((left + right) / 2, (top + bottom) / 2), size)


def _in_order(boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    frames = sorted(boxes)
    return np.array(frames), np.array([boxes[frame] for frame in frames])

"""The page's video, and the thumbnails that are taken from it once the run is over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import size_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.drawing import STATE_COLOURS, draw
from rgbt_tracker_ros.recordings.replay import Step
from rgbt_tracker_ros.recordings.video_writer import KEY_INTERVAL

PANELS = {1: (960, 540), 2: (640, 480)}  # the most for one camera's picture, by the number of cameras
THUMBNAIL = 128  # pixels of a side
CONTEXT = 1.8  # times the box's longer side


class Crop(NamedTuple):
    """A thumbnail: one target in a square region of a picture, or else the whole picture."""

    sample: int
    region: Box | None = None
    target: Box | None = None
    state: State = State.TRACKING


class Layout:
    """The cameras side by side, in the shape of the first reference image."""

    def __init__(self, cameras: Sequence[int]) -> None:
        self._cameras = cameras
        self.panel: Any = PANELS[len(cameras)]
        self._origins: list[tuple[float, np.ndarray]] = []  # of the reference image in each picture

    def picture(self, step: Step, others: Mapping[int, Result]) -> np.ndarray:
        """The next one, with the second tracker's boxes in white."""
        output = step.output
        image = output.images[output.reference]
        size = np.array(self.panel if image is None else size_of(image))
        if not self._origins:
            self.panel = tuple(max(round(side / 2), 8) * 2 for side in size * (self.panel / size).min())
        (width, height), scale = self.panel, (self.panel / size).min()
        left = width * (len(self._cameras) - 1) * output.reference
        self._origins.append((scale, (self.panel - scale * size) / 2 + (left, 0)))
        boxes = [result.box for result in others.values() if result.state != State.LOST]
        whole = draw(*output.images, step.results, references=boxes, panel=self.panel)
        return whole[:height, self._cameras[0] * width : (self._cameras[-1] + 1) * width]

    def crop(self, sample: int, box: Box, state: State) -> Crop:
        """A square of that picture around a reference box, inside the box's panel."""
        scale, origin = self._origins[sample]
        shown = Box.around(origin + scale * box.centre, scale * box.size)
        side = np.clip(CONTEXT * shown.size.max(), THUMBNAIL / 2, min(self.panel))
        corner = np.array([origin[0] // self.panel[0] * self.panel[0], 0])
        centre = shown.centre.clip(corner + side / 2, corner + self.panel - side / 2)
        return Crop(sample, Box.around(centre, (side, side)), shown, state)


def thumbnails(video: Path, rate: float, crops: Iterable[Crop]) -> dict[Crop, bytes]:
    """As JPEG files."""
    wanted = defaultdict(set)
    for crop in crops:
        wanted[crop.sample].add(crop)
    pictures = _pictures_at(video, rate, wanted)
    return {crop: _thumbnail(picture, crop) for sample, picture in pictures for crop in wanted[sample]}


def _pictures_at(video: Path, rate: float, samples: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
    with av.open(str(video)) as container:
        frames, last = container.decode(video=0), -1
        for sample in sorted(samples):
            if sample - last > KEY_INTERVAL:
                container.seek(int(sample / rate * av.time_base))
                frames = container.decode(video=0)
            frame, last = next(frame for frame in frames if round((frame.time or 0) * rate) >= sample), sample
            yield sample, frame.to_ndarray(format="bgr24")


def _thumbnail(picture: np.ndarray, crop: Crop) -> bytes:
    if crop.region:
        picture = cv2.getRectSubPix(picture, tuple(map(round, crop.region[2:])), crop.region.centre.tolist())
    scale = THUMBNAIL / len(picture)
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if crop.region and crop.target:  # the video's own lines are too thin to tell it from its neighbours
        box = scale * np.subtract(crop.target, (crop.region.x, crop.region.y, 0, 0))
        cv2.rectangle(picture, box.clip(-1e4, 1e4).round().astype(int).tolist(), STATE_COLOURS[crop.state], 2)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()

"""The page's video, and the thumbnails that are cut from it once the run is over."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import size_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.recordings.replay import Step
from rgbt_tracker_ros.recordings.video_writer import KEY_INTERVAL

PANELS = {1: (960, 540), 2: (640, 480)}  # the most for one camera's picture, by the number of cameras
THUMBNAIL = 128  # pixels of a side
CONTEXT = 1.8  # times the box's longer side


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

    def around(self, sample: int, box: Box) -> Box:
        """A square of that picture around a reference box, inside the box's panel."""
        scale, origin = self._origins[sample]
        side = np.clip(CONTEXT * scale * box.size.max(), THUMBNAIL / 2, min(self.panel))
        corner = np.array([origin[0] // self.panel[0] * self.panel[0], 0])
        centre = (origin + scale * box.centre - corner).clip(side / 2, np.array(self.panel) - side / 2)
        return Box.around(corner + centre, (side, side))


def pictures_at(video: Path, rate: float, samples: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
    with av.open(str(video)) as container:
        frames, last = container.decode(video=0), -1
        for sample in sorted(samples):
            if sample - last > KEY_INTERVAL:
                container.seek(int(sample / rate * av.time_base))
                frames = container.decode(video=0)
            frame, last = next(frame for frame in frames if round((frame.time or 0) * rate) >= sample), sample
            yield sample, frame.to_ndarray(format="bgr24")


def thumbnail(picture: np.ndarray, region: Box | None) -> bytes:
    """A JPEG of a square region, or of the whole picture."""
    if region:
        picture = cv2.getRectSubPix(picture, tuple(map(round, region[2:])), region.centre.tolist())
    size = round(THUMBNAIL * picture.shape[1] / picture.shape[0]), THUMBNAIL
    return cv2.imencode(
        ".jpg", cv2.resize(picture, size, interpolation=cv2.INTER_AREA), [cv2.IMWRITE_JPEG_QUALITY, 80]
    )[1].tobytes()

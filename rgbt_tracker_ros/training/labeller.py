"""Model-labelled video: the segmenter follows what a detector finds, while its masks leave no doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera_pair import CameraPair, CameraSettings
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.recordings import Images, Labels, Recording
from rgbt_tracker_ros.tracking.mask_track import MaskTrack, bounds, window_around
from rgbt_tracker_ros.tracking.proposals import Proposer
from rgbt_tracker_ros.tracking.refusals import drawn_on
from rgbt_tracker_ros.tracking.segmenter import Segmenter

PERIOD = 0.15  # the least seconds between two labels
FEWEST, MOST = 5, 12  # labels of a track; the detector looks once in MOST
DETECTOR_SIDES = 640, 960  # the range of the longer side, in pixels
SURE = 0.7  # the least quality of a mask
AGREED = 0.65  # the least IoU of the first mask with its detection
MOST_STEP, MOST_GROWTH = 1.6, 2.2  # the factor by which a side may change: between two labels, and in all
STILL = 0.8  # the IoU with its first place on the ground from which an object is a fixture
SMALLEST, LARGEST = 10, 0.4  # a box's size in pixels, and its share of the image's area
SAME = 0.3  # the IoU from which two boxes are of one object


class Label(NamedTuple):
    frame: int
    stamp: float
    box: Box


@dataclass
class Labeller:
    detect: Callable[[np.ndarray], list[tuple[int, Box]]]  # classes and boxes in an RGB picture
    segmenter: Segmenter
    at_once: int  # tracks

    def tracks(
        self, recording: Recording, calibration: Calibration | None = None, known: Sequence[Labels] = ()
    ) -> Iterator[list[Label]]:
        """Short tracks of anything but the `known` targets."""
        proposer, fixtures = Proposer(), list[Box]()
        tracks: list[_Track] = []
        for count, (images, frame) in enumerate(_frames(recording, calibration)):
            proposer.note(frame)
            fixtures = [box.mapped(frame.motion) for box in fixtures]
            for track in tracks:
                track.follow(images, frame)
            if count % MOST == 2:  # by then there are frames to tell movers by
                yield from (track.labels for track in tracks if len(track.labels) >= FEWEST)
                fixtures += [track.origin for track in tracks if track.is_fixture]
                seeds = self._seeds(frame, proposer.boxes(), [*fixtures, *_boxes(known, images)])
                tracks = [_Track(images, frame, box, self.segmenter) for box in seeds[: self.at_once]]
        yield from (track.labels for track in tracks if len(track.labels) >= FEWEST)

    def _seeds(self, frame: Frame, proposals: Sequence[Box], taken: list[Box]) -> list[Box]:
        """The detections that are not `taken`. Those that move or stand out warm come first."""
        view = next((view for view in frame.views if view), None)
        if view is None:
            return []
        zoom = np.clip(max(frame.size), *DETECTOR_SIDES).item() / max(frame.size)
        width, height = (round(side * zoom) for side in frame.size)
        picture = view.sample(Box(0, 0, *frame.size), (width, height))
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB if picture.ndim == 2 else cv2.COLOR_BGR2RGB)
        boxes = [Box(*(side / zoom for side in box)) for _, box in self.detect(picture)]
        seeds = []
        for box in boxes:
            if _whole(box, frame) and all(iou(box, other) < SAME for other in taken):
                seeds.append(box)
                taken.append(box)
        return sorted(seeds, key=lambda box: -max((iou(box, other) for other in proposals), default=0))


class _Track:
    """One object's labels, which end at the first doubt."""

    def __init__(self, images: Images, frame: Frame, detection: Box, segmenter: Segmenter) -> None:
        self._segmenter, self._masked = segmenter, MaskTrack(frame, detection, segmenter)
        assert self._masked.segment is not None
        mask = self._masked.segment.mask
        self.origin = bounds(mask.logits, window_around(detection)) or detection  # it moves with the ground
        self._ended = mask.quality < SURE or bool(iou(self.origin, detection) < AGREED)
        self.labels, self.is_fixture = [Label(images.number, images.stamp, self.origin)], False

    def follow(self, images: Images, frame: Frame) -> None:
        self.origin = self.origin.mapped(frame.motion)
        if self._ended or len(self.labels) == MOST:
            return
        box = self._next_box(frame)
        if box is None:
            self._ended = True
            self.labels.pop()  # a mask is often spoilt a little before that can be noticed
        elif len(self.labels) == FEWEST - 1 and iou(box, self.origin) > STILL:
            self._ended = self.is_fixture = True
        else:
            self.labels.append(Label(images.number, images.stamp, box))

    def _next_box(self, frame: Frame) -> Box | None:
        masked = self._masked
        patch = masked.look(frame, None, False)
        masks = [] if patch is None else self._segmenter.follow([patch], [masked.memories])()[0]
        segment = next(iter(masked.segments(masks)), None)
        if not segment or segment.mask.quality < SURE:
            return None
        masked.correct(segment)
        masked.remember(*self._segmenter.memorise([segment.mask]))
        box = bounds(segment.mask.logits, segment.silhouette.region) or segment.box
        step, growth = (abs(np.log(box.size / old.size)).max() for old in (self.labels[-1].box, self.origin))
        steady = step < np.log(MOST_STEP) and growth < np.log(MOST_GROWTH)
        return box if steady and _whole(box, frame) else None


def _frames(recording: Recording, calibration: Calibration | None) -> Iterator[tuple[Images, Frame]]:
    cameras, last = CameraPair(CameraSettings(), calibration), -np.inf
    for images in recording.frames():
        if (elapsed := abs(images.stamp - last)) >= PERIOD:
            cameras.take((images.visible, images.thermal), (None, None), min(elapsed, 1.0))
            if last == -np.inf:
                cameras.refer_to(drawn_on(cameras, None))
            last = images.stamp
            yield images, cameras.next_frame()


def _boxes(known: Sequence[Labels], images: Images) -> Iterator[Box]:
    """Each target's next box, since it may have only key frames."""
    for labels in known:
        row = labels.keys.searchsorted(images.stamp if labels.stamped else images.number)
        if row < len(labels.keys) and labels.present[row]:
            yield Box(*labels.boxes[row, 0].tolist())


def _whole(box: Box, frame: Frame) -> bool:
    """Whether it is of a useful size, and clear of the image's border."""
    area, margin = box.size.prod(), Box.around(box.centre, box.size + 4)
    return SMALLEST**2 < area < LARGEST * np.prod(frame.size) and margin.share_inside(frame.size) > 0.999

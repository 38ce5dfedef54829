"""What is trained on. A domain is one target, of which any number of views can be drawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera_pair import CameraPair, CameraSettings
from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, scaling
from rgbt_tracker_ros.cameras.levels import whole_range
from rgbt_tracker_ros.cameras.pixels import sample_of, statistics_of, usable
from rgbt_tracker_ros.cameras.registration import ASSUMED
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.files import writing
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings import Images, LabelledSequence, Labels, Recording, open_recording
from rgbt_tracker_ros.recordings.folders import ImageFolders, read_image
from rgbt_tracker_ros.recordings.labels import table_boxes
from rgbt_tracker_ros.recordings.sequences import OWN
from rgbt_tracker_ros.recordings.tables import read_table
from rgbt_tracker_ros.training.figures import Figure

NEARBY_LABELS = 50  # views of one episode lie within this many labelled frames of each other
NEW_BACKGROUND = 0.3  # the chance that a generated target has moved to another still
HELD_OUT = 0.05  # of the stills
MOST_FRAMES = 1000  # of one target, that are unpacked from a bag or a video

Files = tuple[Path | None, Path | None]  # one frame's visible and thermal image


class Example(NamedTuple):
    """Both cameras' pictures, the target's box in each, and the figure to draw there if it is generated."""

    views: tuple[View | None, View | None]
    boxes: Sequence[Box]
    figure: Figure | None = None
    is_object: bool = True  # or else a mere part of a picture


class Domain(Protocol):
    def shots(self, rng: np.random.Generator, count: int) -> list[Example]: ...


@dataclass(frozen=True)
class SequenceTarget:
    files: Sequence[Files]
    boxes: np.ndarray  # (frames, cameras, 4)

    def shots(self, rng: np.random.Generator, count: int) -> list[Example]:
        rows = np.arange(len(self.files))
        nearby = rows[abs(rows - rng.choice(rows)) <= NEARBY_LABELS]
        shots = []
        for row in rng.choice(nearby, count, replace=len(nearby) < count):
            boxes = [Box(*box) for box in self.boxes[row, [0, -1]]]
            visible, thermal = (read_image(file) if file else None for file in self.files[row])
            if visible is not None and not (boxes[THERMAL].size > 0).all():
                thermal = None
            shots.append(Example(views_of(Images(0, 0.0, visible, thermal)), boxes))
        return shots


@dataclass(frozen=True)
class StillTarget:
    """A labelled object, or with no box any part of the picture, as a user may choose."""

    stills: ImageFolders
    number: int
    box: Box | None
    seed: int = 0

    def shots(self, rng: np.random.Generator, count: int) -> list[Example]:
        views = views_of(self.stills[self.number])
        return [
            Example(
                views,
                [self.box or _anywhere(np.random.default_rng(self.seed), views)] * 2,
                None,
                self.box is not None,
            )
        ] * count


@dataclass(frozen=True)
class GeneratedTarget:
    backgrounds: Sequence[tuple[ImageFolders, int]]
    seed: int

    def shots(self, rng: np.random.Generator, count: int) -> list[Example]:
        figure, shots = Figure(self.seed), []
        for index in range(count):
            if index == 0 or rng.random() < NEW_BACKGROUND:
                stills, number = self.backgrounds[int(rng.integers(len(self.backgrounds)))]
                visible, thermal = views_of(stills[number])
                views = visible or thermal, thermal
                box = _anywhere(rng, views, (0.0, 0.01))
            shots.append(Example(views, [box.moved(rng.normal(0, 0.5, 2) * box.size)] * 2, figure))
        return shots


def sequence_domains(
    sequences: Sequence[LabelledSequence], scratch: Path, calibration: str = ""
) -> Iterator[SequenceTarget]:
    """Bags and videos cannot be read at random, so their labelled frames are unpacked into `scratch`."""
    for index, (_, group) in enumerate(groupby(sequences, lambda sequence: sequence.path)):
        recording, targets = load_targets(list(group), calibration)
        if isinstance(recording, ImageFolders) and not any(labels.stamped for labels in targets):
            cameras = recording.visible, recording.thermal
            for labels in targets:
                files = [tuple(own[key] if own else None for own in cameras) for key in labels.keys]
                yield SequenceTarget(files, labels.boxes)  # type: ignore[arg-type]
        else:
            yield from _unpacked(recording, targets, scratch / str(index))


def still_domains(folders: Sequence[Path], figures: int, seed: int) -> tuple[list[Domain], list[Domain]]:
    """Domains to train on and to validate on. No still is in both."""
    groups: dict[object, list[StillTarget]] = {}
    for folder in folders:
        for target in _still_targets(folder):
            groups.setdefault((folder.resolve(), target.number), []).append(target)
    stills = list(groups.values())
    order = np.random.default_rng(seed).permutation(len(stills))
    held = max(round(HELD_OUT * len(stills)), len(stills) > 1)
    splits: list[list[Domain]] = []
    for first, part in ((0, order[held:]), (figures, order[:held])):
        targets = [target for index in part for target in stills[index]]
        # Drawn by target, busy street scenes are the background more often than empty ones.
        backgrounds = [(target.stills, target.number) for target in targets]
        count = round(figures * len(part) / len(stills)) if targets else 0
        splits.append([*targets, *(GeneratedTarget(backgrounds, first + index) for index in range(count))])
    return splits[0], splits[1]


def load_targets(sequences: Sequence[LabelledSequence], calibration: str) -> tuple[Recording, list[Labels]]:
    """One recording, and the rows where each target is present, with boxes that fit `views_of`."""
    recording, _ = sequences[0].load()
    targets = [labels[labels.present] for _, labels in (sequence.load(recording) for sequence in sequences)]
    if sequences[0].kind != OWN or not all(recording.cameras):  # a benchmark's cameras are registered
        return recording, targets
    cameras = CameraPair(CameraSettings(), Calibration.load(Path(calibration)) if calibration else None)
    for _, _, visible, thermal in islice(recording.frames(), 0, 100, 20):
        cameras.take((visible, thermal), (None, None), 1.0)
        cameras.first_frame(VISIBLE)
        if cameras.registration and cameras.registration.source != ASSUMED:
            break
    return recording, [_with_thermal_boxes(labels, cameras) for labels in targets]


def _with_thermal_boxes(labels: Labels, cameras: CameraPair) -> Labels:
    """NaN where the thermal camera does not see the target, or cannot be matched with the visible one."""
    thermal = np.full_like(labels.boxes, np.nan)
    if cameras.registration and cameras.aligned:
        visible_size, thermal_size = cameras.registration.sizes
        mapping = scaling(thermal_size, visible_size) @ cameras.registration.mapping
        for row, box in enumerate(Box(*own).mapped(mapping) for own in labels.boxes[:, VISIBLE]):
            if box.share_inside(visible_size) > 0.5:
                thermal[row] = box
    return replace(labels, boxes=np.hstack([labels.boxes, thermal]))


def _unpacked(recording: Recording, targets: Sequence[Labels], folder: Path) -> Iterator[SequenceTarget]:
    folder.mkdir(parents=True)
    found: list[dict[int, Files]] = [{} for _ in targets]
    strides = [-(-len(labels.keys) // MOST_FRAMES) for labels in targets]
    for images in recording.frames():
        number, stamp, *pictures = images
        if all((stamp - 1 if labels.stamped else number) > labels.keys[-1] for labels in targets):
            break
        if pictures[recording.cameras.index(True)] is None:
            continue
        files = None
        for labels, stride, rows in zip(targets, strides, found, strict=True):
            if (row := labels.row_at(number, stamp)) is not None and not row % stride:
                rows[row] = files = files or (
                    _save(folder / f"{number}v", images.visible),
                    _save(folder / f"{number}t", images.thermal),
                )
    for labels, rows in zip(targets, found, strict=True):
        if not rows:
            raise ValueError(
                f"no box in {labels.source} falls on a frame of {recording.path}; check the stamps"
            )
        yield SequenceTarget(list(rows.values()), labels.boxes[list(rows)])


def _save(stem: Path, image: np.ndarray | None) -> Path | None:
    if image is None:
        return None
    path = stem.with_suffix(".jpg" if image.dtype == np.uint8 else ".tiff")
    with writing(path):
        path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def _still_targets(folder: Path) -> Iterator[StillTarget]:
    stills = open_recording(folder)
    if not isinstance(stills, ImageFolders):
        raise ValueError(f"{folder} is not a folder with visible/ or infrared/ images in it")
    yield from (StillTarget(stills, number, None, number) for number in range(len(stills)))
    for file in sorted(file for file in folder.iterdir() if file.suffix.lower() == ".csv"):
        table = read_table(file)
        if not table.has("frame"):
            raise ValueError(f"{file} needs the columns frame,x,y,w,h; frame counts the images from 0")
        for line, number, box in zip(
            table.lines, table["frame"][:, 0], table_boxes(file, table), strict=True
        ):
            if not (0 <= number < len(stills) and number.is_integer() and (box[2:] > 0).all()):
                raise ValueError(
                    f"{file}, line {line}: needs a frame from 0 to {len(stills) - 1} and a box with a size"
                )
            yield StillTarget(stills, int(number), Box(*box))


def views_of(images: Images) -> tuple[View | None, View | None]:
    """The thermal image is taken to show the same scene as the visible one, whatever its size."""
    visible, thermal = images.visible, images.thermal
    if thermal is not None and thermal.ndim == 3:
        thermal = cv2.cvtColor(thermal, cv2.COLOR_BGR2GRAY)
    if thermal is not None and visible is not None and thermal.shape != visible.shape[:2]:
        thermal = cv2.resize(thermal, visible.shape[1::-1])
    return _view(visible), _view(thermal)


def _view(image: np.ndarray | None) -> View | None:
    if image is None or image.dtype == np.uint8:
        return None if image is None else View(image)
    image = usable(image, one_channel=False)
    return View(image, levels=whole_range(statistics_of(sample_of(image, heat=True)), image.dtype))


def _anywhere(
    rng: np.random.Generator, views: Sequence[View | None], stretch: tuple[float, float] = (-0.4, 0.3)
) -> Box:
    size = np.array(next(view for view in views if view).image.shape[1::-1])
    sides = size.min() * rng.uniform(0.08, 0.22) * np.exp(rng.uniform(*stretch) * np.array([1, -1]))
    return Box.around(size * rng.uniform((0.1, 0.35), (0.9, 0.85)), sides)

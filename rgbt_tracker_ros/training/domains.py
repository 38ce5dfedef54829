"""What is trained on. A domain is one target, of which any number of views can be drawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.levels import whole_range
from rgbt_tracker_ros.cameras.pixels import sample_of, usable
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings import Images, Labels, Recording, find_sequences, open_recording
from rgbt_tracker_ros.recordings.folders import ImageFolders
from rgbt_tracker_ros.recordings.labels import table_boxes
from rgbt_tracker_ros.recordings.tables import read_table
from rgbt_tracker_ros.training.figures import Figure

NEARBY_LABELS = 50  # views of one episode lie within this many labelled frames of each other
NEW_BACKGROUND = 0.3  # the chance that a generated target has moved to another still
HELD_OUT = 0.05  # of the recordings and stills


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
    recording: Recording
    labels: Labels  # where the target is present

    def shots(self, rng: np.random.Generator, count: int) -> list[Example]:
        rows = np.arange(len(self.labels.keys))
        nearby = rows[abs(rows - rng.choice(rows)) <= NEARBY_LABELS]
        shots = []
        for row in rng.choice(nearby, count, replace=len(nearby) < count):
            visible, thermal = self.labels.boxes[row, [0, -1]]
            boxes = Box(*visible), Box(*(thermal if (thermal[2:] > 0).all() else visible))
            shots.append(Example(views_of(next(self.recording.frames(int(self.labels.keys[row])))), boxes))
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


def find_domains(
    recordings: Sequence[Path], stills: Sequence[Path], figures: int, seed: int
) -> tuple[list[Domain], list[Domain]]:
    """Domains to train on and to validate on. No recording or still is in both."""
    groups: dict[object, list[Domain]] = {}
    for sequence in find_sequences(*recordings):
        recording, labels = sequence.load()
        if labels.stamped:
            raise ValueError(f"{labels.source} labels times; training needs a frame column")
        if not labels.present.any():
            raise ValueError(f"{labels.source} has no box with a width and a height")
        groups.setdefault(sequence.path.resolve(), []).append(
            SequenceTarget(recording, labels[labels.present])
        )
    for folder in stills:
        for target in _still_targets(folder):
            groups.setdefault((folder.resolve(), target.number), []).append(target)
    if len(groups) < 2:
        raise ValueError("training needs two or more recordings or stills, so that one can be held out")

    sources = list(groups.values())
    order = np.random.default_rng(seed).permutation(len(sources))
    held = max(round(HELD_OUT * len(sources)), 1)
    splits = []
    for first, part in ((0, order[held:]), (figures, order[:held])):
        domains = [domain for index in part for domain in sources[index]]
        # Drawn by target, busy street scenes are the background more often than empty ones.
        backgrounds = [(d.stills, d.number) for d in domains if isinstance(d, StillTarget)]
        count = round(figures * len(part) / len(sources)) if backgrounds else 0
        splits.append([*domains, *(GeneratedTarget(backgrounds, first + index) for index in range(count))])
    return splits[0], splits[1]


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
    return View(image, levels=whole_range(sample_of(image, heat=True), image.dtype))


def _anywhere(
    rng: np.random.Generator, views: Sequence[View | None], stretch: tuple[float, float] = (-0.4, 0.3)
) -> Box:
    size = np.array(next(view for view in views if view).image.shape[1::-1])
    sides = size.min() * rng.uniform(0.08, 0.22) * np.exp(rng.uniform(*stretch) * np.array([1, -1]))
    return Box.around(size * rng.uniform((0.1, 0.35), (0.9, 0.85)), sides)

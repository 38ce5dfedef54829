"""What the box regressor learns from: real and generated targets, with each view on a small canvas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import in_colour, size_of
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.recordings import LabelledSequence, open_recording
from rgbt_tracker_ros.training.domains import load_targets, views_of
from rgbt_tracker_ros.training.figures import CANVAS, Figure, Vehicle, paste

SIDE, TARGET = 160, 40  # pixels of a canvas, and of the target's box in its middle
MIDDLE = Box.around((SIDE / 2, SIDE / 2), (TARGET, TARGET))
MOST_VIEWS, GENERATED_VIEWS = 300, 7  # of one target
BACKGROUNDS = 20  # pictures of each recording


@dataclass
class Canvases:
    """One target as one camera sees it, in order of time, and places that it is not at."""

    recording: str
    views: list[np.ndarray] = field(default_factory=list)
    others: list[np.ndarray] = field(default_factory=list)
    guesses: dict[int, np.ndarray] = field(default_factory=dict)  # the network's last edges for each view


def real_targets(
    sequences: Sequence[LabelledSequence], rng: np.random.Generator, calibration: str = ""
) -> Iterator[Canvases]:
    """Each recording is read once for all of its targets, which are each other's distractors."""
    for path, group in groupby(sequences, lambda sequence: sequence.path):
        recording, labels = load_targets(list(group), calibration)
        found = {(index, camera): Canvases(path.name) for index in range(len(labels)) for camera in (0, 1)}
        for images in recording.frames():
            rows = {i: each.row_at(images.number, images.stamp) for i, each in enumerate(labels)}
            boxes = {i: labels[i].boxes[row] for i, row in rows.items() if row is not None}
            for index, own in boxes.items():
                if rng.random() > MOST_VIEWS / len(labels[index].keys):
                    continue
                for camera, view in enumerate(views_of(images)):
                    box = Box(*own[min(camera, len(own) - 1)])
                    if view is None or not min(box.size) >= 3:
                        continue
                    found[index, camera].views.append(canvas_of(view, box))
                    places = [Box(*each[0]) for each in boxes.values()]
                    places += [box.moved(rng.normal(0, 2, 2) * box.size) for _ in range(2)]
                    other = places[rng.integers(len(places))]
                    if rng.random() < 0.4 and iou(other, Box.around(box.centre, 1.5 * box.size)) == 0:
                        found[index, camera].others.append(canvas_of(view, other))
        yield from (canvases for canvases in found.values() if len(canvases.views) > 3)


def generated_target(pictures: Sequence[np.ndarray], rng: np.random.Generator) -> Canvases:
    """A figure among others on real backgrounds, or a mere part of a picture, as a user may choose."""
    place, canvases = _Place(pictures, rng), Canvases("generated")
    if rng.random() < 0.08:
        canvases.views = [place.canvas(rng, 0.0, 12) for _ in range(GENERATED_VIEWS)]
        canvases.others = [place.canvas(rng, 3.0, 0)]
        return canvases
    target, neighbour = (_figure(pictures, place, rng) for _ in range(2))
    poses = [neighbour.pose(rng) for _ in range(2)] + [target.pose(rng)]  # the last is a twin
    crowded, softness, shadow = rng.random(), rng.uniform(0.3, 1.0), rng.normal(0, 0.25, 2) * TARGET
    for index in range(GENERATED_VIEWS + 1):
        if index == 1 and rng.random() < 0.5:
            place = _Place(pictures, rng, place.is_grey)
        picture, source = target.pose(rng)
        scene = cv2.cvtColor(place.canvas(rng, 0.8, 0, source.width / source.height), cv2.COLOR_BGR2BGRA)
        layers = [(picture, source, MIDDLE)]
        if crowded < 0.25:
            layers.insert(0, ((0 * picture[0], 0.45 * picture[1]), source, MIDDLE.moved(shadow)))
        if index == GENERATED_VIEWS:
            layers = [(*poses[0], MIDDLE)] if rng.random() < 0.6 else []
        for _ in range(2 if crowded > 0.5 else 0):
            angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 1.6) * TARGET
            centre = MIDDLE.centre + distance * np.array([np.cos(angle), 0.7 * np.sin(angle)])
            other = poses[
                2 if crowded > 0.9 and distance > TARGET and index < GENERATED_VIEWS else rng.integers(2)
            ]
            in_front = index > 0 and rng.random() < 0.4
            layers.insert(
                len(layers) * in_front, (*other, Box.around(centre, MIDDLE.size * rng.uniform(0.7, 1.2)))
            )
        for layer in layers:
            scene = paste(scene.astype(np.float32), *layer, softness)
        canvas: np.ndarray = scene[..., :3].astype(np.uint8)
        if place.is_grey:
            canvas = cv2.cvtColor(cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        (canvases.others if index == GENERATED_VIEWS else canvases.views).append(canvas)
    return canvases


def backgrounds(stills: Sequence[Path], recordings: Sequence[Path]) -> list[np.ndarray]:
    """Every still and a few frames of each recording, in 8 bits, from the first camera that has one."""
    pictures = []
    for path in (*stills, *recordings):
        recording = open_recording(path)
        every = 1 if path in stills else max(len(recording) // BACKGROUNDS, 1)
        for images in islice(recording.frames(), 0, None, every):
            for view in islice(filter(None, views_of(images)), 1):
                pictures.append(view.sample(Box(0, 0, *size_of(view.image)), size_of(view.image)))
    return pictures


def canvas_of(view: View, box: Box) -> np.ndarray:
    canvas = view.sample(Box.around(box.centre, box.size * SIDE / TARGET), (SIDE, SIDE))
    return in_colour(canvas)


class _Place:
    """Somewhere in one of the pictures."""

    def __init__(
        self, pictures: Sequence[np.ndarray], rng: np.random.Generator, grey: bool | None = None
    ) -> None:
        self._picture = pictures[int(rng.integers(len(pictures)))]
        self.is_grey = self._picture.ndim == 2 if grey is None else grey
        size = np.array(self._picture.shape[1::-1])
        self._centre, self._side = (
            size * rng.uniform(0.2, 0.8, 2),
            size.min() * np.exp(rng.uniform(-3.6, -1.7)),
        )

    def canvas(self, rng: np.random.Generator, wander: float, roll: float, aspect: float = 1.0) -> np.ndarray:
        centre = self._centre + rng.normal(0, wander, 2) * self._side
        turn = np.vstack([cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, roll / 2), 1), [0, 0, 1]])
        return canvas_of(
            View(self._picture, turn), Box.around(centre, self._side * aspect ** np.array([0.5, -0.5]))
        )


def _figure(pictures: Sequence[np.ndarray], place: _Place, rng: np.random.Generator) -> Figure:
    """Some wear a piece of a real picture, and some the colours of their own surroundings."""
    figure = (Vehicle if rng.random() < 0.3 else Figure)(int(rng.integers(2**32)))
    if rng.random() < 0.6:
        source = place if rng.random() < 0.3 else _Place(pictures, rng)
        figure.dress(cv2.resize(source.canvas(rng, 2.0, 90), (CANVAS, CANVAS)), rng.uniform(0.3, 0.9))
    return figure

"""What the click network learns from: clicks on labelled and generated objects, and on nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import grey, in_colour, size_of
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.recordings import LabelledSequence
from rgbt_tracker_ros.tracking.click_network import pyramid_of, rings_of
from rgbt_tracker_ros.training.domains import StillTarget, load_targets, still_domains, views_of
from rgbt_tracker_ros.training.faults import smooth_noise
from rgbt_tracker_ros.training.figures import CANVAS, Figure, Picture, Vehicle, paste

SCENE = 384  # pixels a side of a generated scene
OBJECTS = 8  # in each
MOST_FRAMES = 150  # of one recorded target
AIMS = (0.03, 0.1, 0.2)  # deviations of a click from a box's centre, in its sides


class Click(NamedTuple):
    rings: np.ndarray
    reach: np.ndarray  # to the left, top, right and bottom of the object's box; NaN for a click on nothing


def on_recordings(
    sequences: Sequence[LabelledSequence], rng: np.random.Generator
) -> Iterator[tuple[str, list[Click]]]:
    """Each recording's name and clicks."""
    for path, group in groupby(sequences, lambda sequence: sequence.path):
        recording, targets = load_targets(list(group), "")
        clicks: list[Click] = []
        for images in recording.frames():
            rows = [(labels, labels.row_at(images.number, images.stamp)) for labels in targets]
            labelled = [(labels.boxes[row], len(labels.keys)) for labels, row in rows if row is not None]
            if labelled and rng.random() < MOST_FRAMES / max(count for _, count in labelled):
                for camera, view in enumerate(views_of(images)):
                    boxes = [Box(*own[min(camera, len(own) - 1)]) for own, _ in labelled]
                    clicks += _clicks(view, [box for box in boxes if box.width > 0], 2, rng) if view else []
        yield path.name, clicks


def on_stills(folders: Sequence[Path], rng: np.random.Generator) -> Iterator[Click]:
    targets = [
        each for part in still_domains(folders, 0, 0) for each in part if isinstance(each, StillTarget)
    ]
    for (stills, number), group in groupby(targets, lambda target: (target.stills, target.number)):
        boxes = [target.box for target in group if target.box]
        for view in filter(None, views_of(stills[number])):
            yield from _clicks(view, boxes, 6, rng)


def on_generated(pictures: Sequence[np.ndarray], scenes: int, rng: np.random.Generator) -> Iterator[Click]:
    for _ in range(scenes):
        scene, boxes = _scene(pictures, rng)
        yield from _clicks(View(scene), boxes, 2, rng)


def _clicks(view: View, boxes: Sequence[Box], each: int, rng: np.random.Generator) -> Iterator[Click]:
    """This many clicks on each object, and a third as many beside them all."""
    size = size_of(view.image)
    pyramid = pyramid_of(view.sample(Box(0, 0, *size), size))
    for box in [*boxes] * each:
        corner, end = np.maximum(box[:2], 0), np.minimum(np.add(box[:2], box[2:]), size)
        point = corner + (end - corner) * rng.normal(0.5, rng.choice(AIMS), 2).clip(0.12, 0.88)
        if min(end - corner) >= 3:
            yield Click(rings_of(pyramid, point), np.concatenate([point - corner, end - point]))
    for point in rng.random((rng.poisson(each * len(boxes) / 3), 2)) * size:
        if not any((abs(point - box.centre) < 0.7 * box.size).all() for box in boxes):
            yield Click(rings_of(pyramid, point), np.full(4, np.nan))


def _scene(pictures: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, list[Box]]:
    """Figures of any size, some in company or with a shadow, and the boxes of those that stay in sight."""
    scene, boxes = _backdrop(pictures, rng, SCENE), list[Box]()
    is_grey = np.array_equal(scene[..., 0], scene[..., 1])  # or colour alone would give the figures away
    is_heat = is_grey and rng.random() < 0.5
    scene = cv2.cvtColor(scene, cv2.COLOR_BGR2BGRA).astype(np.float32)
    scene[..., 3] = scene[..., 1] * rng.uniform(0.2, 0.8) + rng.uniform(0, 50)
    usual, softness, shadow = np.exp(rng.uniform(2.7, 4.9)), rng.uniform(0.3, 1.2), rng.normal(0, 0.25, 2)
    for _ in range(OBJECTS if usual < 80 else OBJECTS // 2):
        picture, source = _object(pictures, rng)
        size = source.size / source.size.max() * usual * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.1, 2))
        centre = rng.uniform(0.08, 0.92, 2) * SCENE
        if boxes and rng.random() < 0.3:
            centre = (boxes[-1].centre + rng.normal(0, (1, 0.4)) * boxes[-1].size).clip(0, SCENE)
        box = Box.around(centre, size.clip(4))
        (left, top), (right, bottom) = (
            (centre - size - 4).clip(0).astype(int),
            (centre + size + 4).astype(int),
        )
        part, place = scene[top:bottom, left:right], box.moved((-left, -top))
        if rng.random() < 0.2:
            part[:] = paste(part, (0 * picture[0], 0.45 * picture[1]), source, place.moved(shadow * size), 1)
        part[:] = paste(part, picture, source, place, softness)
        boxes = [other for other in boxes if iou(box, Box.around(other.centre, other.size / 3)) == 0] + [box]
    picture8 = cv2.convertScaleAbs(scene)
    picture8 = picture8[..., 3] if is_heat else grey(picture8[..., :3]) if is_grey else picture8[..., :3]
    packed = cv2.imencode(".jpg", picture8, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), boxes


def _backdrop(pictures: Sequence[np.ndarray], rng: np.random.Generator, side: int) -> np.ndarray:
    """A piece of a real picture, or now and then smooth noise."""
    if rng.random() < 0.25:
        noise = smooth_noise(rng, side, int(np.exp(rng.uniform(1.5, 4.8))), rng.choice([1, 3, 3]))
        return cv2.convertScaleAbs(noise * np.float32(rng.uniform(0, 60)) + rng.uniform(70, 170, 3))
    picture = max((pictures[i] for i in rng.integers(len(pictures), size=3)), key=_has_colour)
    extent = int(min(picture.shape[:2]) * rng.uniform(0.6, 1) * (side / SCENE) ** 0.7)
    top, left = rng.integers(np.array(picture.shape[:2]) - extent + 1)
    piece = cv2.resize(picture[top : top + extent, left : left + extent], (side, side))
    return in_colour(piece)


def _has_colour(picture: np.ndarray) -> bool:
    return picture.ndim == 3 and bool(np.ptp(picture[::32, ::32], axis=2).any())


def _object(pictures: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[Picture, Box]:
    """A walker, a blob or a vehicle, or a textured rectangle or ellipse."""
    if rng.random() < 0.75:
        figure = (Vehicle if rng.random() < 0.3 else Figure)(int(rng.integers(2**32)))
        if rng.random() < 0.5:
            figure.dress(_backdrop(pictures, rng, CANVAS), rng.uniform(0.2, 0.8))
        return figure.pose(rng)
    x, y = abs(np.indices((CANVAS, CANVAS)) - CANVAS / 2) / rng.uniform(22, 60, (2, 1, 1))
    shape = (np.maximum(x, y) if rng.random() < 0.6 else np.hypot(x, y)) < 1
    texture = smooth_noise(rng, CANVAS, int(rng.integers(3, 30)), 4) * rng.uniform(0, 80) * (1, 1, 1, 0.4)
    colours = (texture + rng.uniform((30, 30, 30, 130), 230)).clip(0, 255) * shape[..., None]
    box = Box(*cv2.boundingRect(shape.view(np.uint8)))
    return (colours.astype(np.float32), shape.astype(np.float32)), box

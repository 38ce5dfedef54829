"""A training episode: a few views of one target as patches, with distractors and camera faults."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.training.domains import Domain, Example
from rgbt_tracker_ros.training.faults import FAULTS, degrade, made_up_thermal, smooth_noise
from rgbt_tracker_ros.training.figures import Figure, paste

FAULTY, FROZEN, ABSENT = 0.4, 0.02, 0.1  # shares of the episodes in which one camera is so
DISTANT = 0.2  # the share whose target is so small that its patch is an enlargement


@dataclass(frozen=True)
class Framing:
    views: int
    patch_side: int
    target_side: float  # the root of the target's area in the patch
    keeps_aspect: tuple[float, float]  # the range of the power on the target's aspect ratio; 0 is square
    size_error: tuple[float, float] = (0.06, 0.06)  # the range of an episode's deviation of the log size
    shrunk: float = 0.0  # the share of episodes with a view of a far smaller target
    looseness: float = 0.0  # the most by which an episode's box edges deviate from the outline, in box sides


@dataclass(frozen=True)
class Episode:
    patches: np.ndarray  # (views, 2, side, side, 3) RGB
    boxes: np.ndarray  # (views, 4)
    present: np.ndarray  # (2,)
    severity: np.ndarray  # (views, 2), of each camera's fault


def episode(rng: np.random.Generator, domain: Domain, framing: Framing) -> Episode:
    shots = domain.shots(rng, framing.views)
    present = np.array([shots[0].views[0] is not None, True])
    if present.all() and rng.random() < ABSENT:
        present[rng.integers(2)] = False
    others = [Figure(int(seed)) for seed in rng.integers(2**31, 2**32, rng.choice(3, p=(0.45, 0.4, 0.15)))]
    power, softness = rng.uniform(*framing.keeps_aspect), rng.uniform(0.35, 0.9)
    errors = rng.standard_normal((len(shots), 3)).clip(-2, 2) * rng.uniform(*framing.size_error)
    errors[0, 0] -= rng.uniform(0.3, 1.1) * (rng.random() < framing.shrunk)
    zooms = np.exp(errors[:, :1] * 0.85 + errors[:, 1:] * 0.6)
    drawn = (_scene(rng, *each, others, framing, power, softness) for each in zip(shots, zooms, strict=True))
    scenes, boxes = zip(*drawn, strict=True)
    if rng.random() < DISTANT:
        scenes = tuple(cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.4, 1.3)) for scene in scenes)

    tones = _tones(rng, np.stack(scenes))
    cameras = [tones[..., 2::-1], tones[..., 3:]]
    severity = np.zeros((framing.views, 2), np.float32)
    camera = int(rng.random() < 0.35 if present.all() else present.argmax())
    if rng.random() < FAULTY:
        fault = FAULTS[rng.integers(len(FAULTS))]
        severity[:, camera] = (rng.uniform(0.3, 1) + rng.normal(0, 0.2, framing.views)).clip(0, 1)
        cameras[camera] = np.stack(
            [degrade(rng, p, fault, s) for p, s in zip(cameras[camera], severity[:, camera], strict=True)]
        )
    elif present.all() and rng.random() < FROZEN:
        cameras[camera] = cameras[camera][:1]
    patches, places = np.stack(np.broadcast_arrays(*cameras), 1), np.array(boxes, np.float32)
    if framing.looseness:
        places = _redrawn(rng, places, rng.uniform(0, framing.looseness))
    if rng.random() < 0.5:
        patches, places[:, 0] = patches[:, :, :, ::-1], framing.patch_side - places[:, 0] - places[:, 2]
    return Episode(np.ascontiguousarray(patches), places, present, severity)


def _redrawn(rng: np.random.Generator, boxes: np.ndarray, deviation: float) -> np.ndarray:
    """The boxes as one user would draw them: loosely, without the limbs, or around a part of the object.

    All views share the habit, so the box head must read it from the template.
    """
    habit = rng.normal(0, deviation, (2, 2)) + rng.uniform(0, deviation) * np.array([1, 0.3])
    insets = habit.clip(-0.3, 0.3)
    corners, sizes = boxes[:, :2], boxes[:, 2:]
    return np.hstack([corners + insets[0] * sizes, sizes * (1 - insets.sum(0))]).astype(np.float32)


def _scene(
    rng: np.random.Generator,
    shot: Example,
    zoom: np.ndarray,
    others: list[Figure],
    framing: Framing,
    power: float,
    softness: float,
) -> tuple[np.ndarray, Box]:
    """A (side, side, 4) patch of B, G, R and warmth, and the target's box in it."""
    side = framing.patch_side
    picture, outline = shot.figure.pose(rng) if shot.figure else (None, shot.boxes[0])
    stretch = np.clip((outline.width / outline.height) ** (power / 2), 0.52, 1 / 0.52)
    size = framing.target_side * zoom * (stretch, 1 / stretch)
    place = Box.around(side / 2 + rng.uniform(-0.2, 0.2, 2) * framing.target_side, size)
    scene = _background(rng, shot, place, side)

    def with_neighbour(scene: np.ndarray, figure: Figure) -> np.ndarray:
        drawn, source = figure.pose(rng)
        aspect = (source.width / source.height) ** (power / 2)
        sides = framing.target_side * rng.uniform(0.7, 1.5) * np.array([aspect, 1 / aspect])
        offset = (place.size + sides) / 2 * (rng.choice((-1, 1)) * rng.uniform(0.4, 1.6), rng.normal(0, 0.2))
        return paste(scene, drawn, source, Box.around(place.centre + offset, sides), softness)

    in_front = rng.integers(len(others) + 1)
    for figure in others[in_front:]:
        scene = with_neighbour(scene, figure)
    if picture is not None:
        scene = paste(scene, picture, outline, place, softness)
    for figure in others[:in_front]:
        scene = with_neighbour(scene, figure)
    if rng.random() < 0.15:  # a post or a bush
        extent = rng.permutation([rng.uniform(0.1, 0.4), rng.uniform(0.5, 2)]) * place.size
        x, y = (place.centre + rng.uniform(-0.6, 0.6, 2) * place.size - extent / 2).clip(0).astype(int)
        hidden = np.s_[y : y + int(extent[1]), x : x + int(extent[0])]
        scene[hidden] = np.roll(scene, (side // 2, side // 2), (0, 1))[hidden]
    return _bent(rng, scene, place, rng.uniform(0, 0.06) * framing.target_side)


def _bent(rng: np.random.Generator, scene: np.ndarray, box: Box, amount: float) -> tuple[np.ndarray, Box]:
    """A smooth random warp, since no real target repeats itself pixel for pixel."""
    side = len(scene)
    field = smooth_noise(rng, side, 7, 2) * np.float32(amount)
    sources = field + np.indices((side, side), np.float32)[::-1].transpose(1, 2, 0)
    warped = cv2.remap(
        scene, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    (left, top), (x, y), (right, bottom) = (
        (box.centre + [[-0.5], [0], [0.5]] * box.size).clip(0, side - 1).astype(int)
    )
    start = box[:2] - field[[y, top], [left, x], [0, 1]]
    end = box[:2] + box.size - field[[y, bottom], [right, x], [0, 1]]
    return warped, Box(*start, *np.maximum(end - start, box.size / 2))


def _background(rng: np.random.Generator, shot: Example, place: Box, side: int) -> np.ndarray:
    """The cameras' own pixels, slightly turned, with each camera's box at `place`."""
    angle = rng.normal(0, 0.05 if shot.is_object else 0.12)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    patches: list[np.ndarray] = []
    for view, box in zip(shot.views, shot.boxes, strict=True):
        if view is None:
            patches.append(
                made_up_thermal(rng, patches[0]) if patches else np.zeros((side, side, 1), np.uint8)
            )
            continue
        affine = np.vstack([np.column_stack([turn, box.centre - turn @ box.centre]), (0, 0, 1)])
        scale = np.ones(2) * box.width / place.size.mean() if shot.figure else box.size / place.size
        region = Box.around(box.centre + (side / 2 - place.centre) * scale, side * scale)
        patches.append(
            view._replace(from_reference=affine).sample(region, (side, side)).reshape(side, side, -1)
        )
    return np.dstack([np.broadcast_to(patches[0], (side, side, 3)), patches[1]]).astype(np.float32)


def _tones(rng: np.random.Generator, scenes: np.ndarray) -> np.ndarray:
    """The scenes as other cameras would show them: saturation, tint, gamma, black-hot, and noise."""
    mixer = np.eye(4, dtype=np.float32)
    saturation = 0 if rng.random() < 0.1 else rng.uniform(0.7, 2.5)
    mixer[:3, :3] = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.normal(
        1, 0.06 * (saturation > 0), 3
    )
    gamma = np.exp(rng.normal((0.25, 0), 0.25) + rng.normal(0, 0.1, (len(scenes), 1, 1, 2)))[
        ..., [0, 0, 0, 1]
    ]
    tones = 255 * ((scenes @ mixer).clip(0, 255) / 255) ** gamma.astype(np.float32)
    if rng.random() < 0.12:
        tones[..., 3] = 255 - tones[..., 3]
    tones += np.float32(rng.uniform(0, 3)) * rng.standard_normal((*tones.shape[:3], 1), np.float32)
    return tones.clip(0, 255).astype(np.uint8)

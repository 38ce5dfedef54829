"""Generated targets. Unlike objects in a still, they change shape and move against their background."""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.training.faults import smooth_noise

CANVAS = 128  # px; a figure is about 100 tall
PARTS = 8  # of different colour and warmth; part 0 is the background
SKIN, HAIR, TOP, SLEEVES, TROUSERS, SHOES, BAG = range(1, PARTS)

Picture = tuple[np.ndarray, np.ndarray]  # B, G, R and warmth, premultiplied; and opacity


class Figure:
    """A walker or a jointed blob. The seed fixes its build and its looks."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._walks = rng.random() < 0.5
        self._build = rng.random(12)
        self._lumps = rng.uniform(-1, 1, (rng.integers(2, 7), 5))
        colours = rng.uniform(0, 1, (PARTS, 1)) ** 1.7 * 220 + rng.normal(15, rng.uniform(3, 45), (PARTS, 3))
        warmth = rng.uniform(90, 230) + rng.normal(0, rng.uniform(5, 35), (PARTS, 1))
        palette = np.hstack([colours, warmth])
        if self._walks:
            palette[SKIN] = *(np.array([130, 160, 210]) * rng.uniform(0.3, 1.1)), warmth.max() + 20
            palette[HAIR, :3] *= 0.3
            palette[SLEEVES] += (palette[TOP] - palette[SLEEVES]) * min(rng.uniform(0.3, 3), 1)
        self._palette = palette.astype(np.float32)
        folds = sum(smooth_noise(rng, CANVAS, grain, 2) * rng.uniform(2, 22, 2) for grain in (7, 24))
        pattern = np.sign(smooth_noise(rng, CANVAS, int(rng.integers(4, 24))) - rng.normal(0, 0.6))
        contrast = (rng.normal(0, 1) + rng.normal(0, 0.5, 4)) * (50, 50, 50, 15) * rng.random() ** 2
        self._folds = (np.asarray(folds)[..., [0, 0, 0, 1]] + pattern * contrast).astype(np.float32)

    def pose(self, rng: np.random.Generator) -> tuple[Picture, Box]:
        """The figure on the canvas, and its box there."""
        parts = np.zeros((CANVAS, CANVAS), np.uint8)
        angle = self._draw(rng, parts)
        turn = cv2.getRotationMatrix2D((CANVAS / 2, CANVAS / 2), -np.degrees(angle), 1)
        slip = np.column_stack([np.zeros((2, 2)), rng.uniform(-3, 3, 2)])
        folds = cv2.warpAffine(self._folds, turn + slip, parts.shape, borderMode=cv2.BORDER_REFLECT)
        opacity = (parts > 0).astype(np.float32)
        colours = (self._palette.take(parts, 0) + folds).clip(0, 255) * opacity[..., None]
        return (colours, opacity), Box(*cv2.boundingRect(parts))

    def dress(self, picture: np.ndarray, share: float) -> None:
        """Blend its colours with an 8-bit BGR picture of the canvas's size."""
        self._palette[:, :3] *= 1 - share
        self._folds[..., :3] += share * (picture - self._folds[..., :3])

    def _draw(self, rng: np.random.Generator, parts: np.ndarray) -> float:
        """Number each pixel by its part, and return the angle that the figure has turned by."""
        angle = 0 if self._walks else 6 * self._build[0] + rng.normal(0, 1.2 * self._build[1] ** 2)
        for part, points, thickness in self._walker(rng) if self._walks else self._blob(rng, angle):
            line = (np.array(points) + CANVAS / 2).round().astype(np.int32)
            cv2.polylines(parts, [line], False, (part,), max(round(thickness), 1))
        return angle

    def _walker(self, rng: np.random.Generator) -> list[tuple[int, list, float]]:
        girth, stride, coat, bag, side, head, *_ = self._build
        swing = np.sin(rng.uniform(0, 2 * np.pi)) * (0.1 + 0.4 * stride)
        facing, lean = np.sign(side - 0.5), rng.normal(0, 2)
        half = (1 - stride) * rng.uniform(3, 7) + 1  # of the shoulders, which are wide seen from the front
        neck, hip = np.array([lean, -32]), np.array([0, 2])
        limbs: list[tuple[int, list, float]] = []
        for sign in (-1, 1):
            thigh = sign * swing + rng.normal(0, 0.04)
            leg = _limb(
                hip + np.array([sign * half * 0.7, 0]),
                22,
                thigh,
                thigh - facing * rng.exponential(0.25) * stride,
            )
            upper = -sign * swing * 0.7 + sign * 0.15 * (1 - stride) + rng.normal(0, 0.1)
            arm = _limb(
                neck + np.array([sign * (half + 3), 3]), 15, upper, upper + facing * rng.exponential(0.35)
            )
            limbs += [(TROUSERS, leg, 7 + 4 * girth), (SHOES, [leg[2], leg[2] + (5 * facing * stride, 1)], 5)]
            limbs += [(SKIN, [arm[2], arm[2] + (0, 3)], 4), (SLEEVES, arm, 5 + 3 * girth)]
        width = 10 + 7 * girth + half
        body = [(TOP, [neck + np.array([0, width / 2 - 3]), hip + np.array([0, 18 * coat**3 - 5])], width)]
        if bag < 0.3:
            body.append((BAG, [neck + np.array([-9 * facing, y]) for y in (9, 20)], 13))
        crown = neck + np.array([lean / 2 + facing, -11])
        body += [
            (HAIR, [crown, crown + np.array([0, 2])], 10 + 3 * head),
            (SKIN, [crown + np.array([facing, 3]), neck - (0, 4)], 7),
        ]
        return [*limbs[:6], *body, *limbs[6:]]

    def _blob(self, rng: np.random.Generator, angle: float) -> list[tuple[int, list, float]]:
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        lumps = self._lumps + rng.normal(0, 0.15 * self._build[2], self._lumps.shape)
        slim = 0.3 + self._build[3]
        return [
            (
                1 + index,
                [lump[:2] * 14 @ turn, lump[2:4] * 28 @ turn],
                (36 + 18 * lump[4]) / (1 + index * slim),
            )
            for index, lump in enumerate(lumps)
        ]


class Vehicle(Figure):
    """A body with a cabin, seen from above or from the side, that turns."""

    def _draw(self, rng: np.random.Generator, parts: np.ndarray) -> float:
        heading, agility, elevation, length, height, cabin, *_ = self._build
        yaw, pitch = 6.3 * heading + rng.normal(0, 0.1 + agility), 0.1 + 1.3 * elevation + rng.normal(0, 0.1)
        turn = cv2.Rodrigues(np.array([pitch, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, yaw, 0]))[0]
        corners = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        body = np.array([36, 14 + 16 * height, 60 + 40 * length])
        top = body * (0.85, 0.7, 0.3 + 0.5 * cabin)
        blocks = (
            (SHOES, body * (0.95, 0.4, 0.8), 0.5),
            (TOP, body, 0),
            (BAG, top, -0.8),
            (TOP, top * (0.9, 0.1, 0.8), -1.15),
        )
        for part, size, level in blocks:
            points = ((corners * size + (0, level * body[1], 0)) @ turn.T)[:, :2] + CANVAS / 2
            cv2.fillConvexPoly(parts, cv2.convexHull(points.round().astype(np.int32)), (part,))
        return yaw


def _limb(root: np.ndarray, length: float, *angles: float) -> list[np.ndarray]:
    return list(np.cumsum([root, *(length * np.array([np.sin(a), np.cos(a)]) for a in angles)], 0))


def paste(scene: np.ndarray, picture: Picture, source: Box, place: Box, softness: float) -> np.ndarray:
    """The (side, side, 4) scene with a posed figure on it, whose box `source` lands on `place`."""
    scale = place.size / source.size
    affine = np.column_stack([np.diag(scale), place.centre - 0.5 - scale * (source.centre - 0.5)])
    colours, opacity = (
        cv2.warpAffine(
            cv2.GaussianBlur(layer, (0, 0), softness / scale[0], sigmaY=softness / scale[1]),
            affine,
            scene.shape[1::-1],
        )
        for layer in picture
    )
    return scene * (1 - opacity[..., None]) + colours

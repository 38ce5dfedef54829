"""A generated street at dusk, seen by a colour camera and a 16-bit thermal one that pan and roll.

A walker passes a sun-warmed wall, a passer-by, a van, and a third person in smoke, while night falls.
Everything is painted once, on four channels: blue, green, red and heat.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rgbt_tracker_ros.cameras.images import warped
from rgbt_tracker_ros.core.geometry import Box, rotation
from rgbt_tracker_ros.recordings.labels import Labels
from rgbt_tracker_ros.recordings.recording import Images

RATE = 30.0
DURATION = 14.0  # s
SIZE = WIDTH, HEIGHT = 640, 480
WORLD = 1760, 540
PAINTED = 740, WORLD[1]  # the part of the world that a rolled view needs
KERB = 335  # world row where the houses stand
VAN = Box(720, 322, 116, 128)
FIRE = 1060, 440
CENTIKELVIN = 26815, 20  # at heat 0, and for each step of heat
SUBPIXEL = 4  # bits, for OpenCV's drawing
# When each part of the story begins, in seconds.
CHAPTERS = {
    0.0: "no box is given: the tracker finds what moves",
    1.2: "a sun-warmed wall hides the walker's heat",
    2.6: "two people cross while the camera rolls",
    4.9: "behind a van",
    7.4: "smoke blinds the colour camera",
    9.6: "another crossing, in the smoke",
    11.3: "night",
}
# The coat's and the pack's colour, the way that they face, and the heat that the coat holds in.
OUTFITS = (
    ((48, 52, 205), (150, 90, 40), 1, 0),
    ((50, 170, 205), (60, 95, 70), -1, 0),
    ((170, 130, 40), (50, 150, 200), -1, 20),
)

Paint = Sequence[float] | np.ndarray  # blue, green, red, heat


class DemoScene:
    """A Recording that is rendered as it is read."""

    path = Path("demo")
    rate = RATE
    cameras = True, True

    def __init__(self, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self._street, self._lamps = _paint_street(rng)
        self._clouds = _clouds(rng, (2 * WIDTH // 4, 2 * HEIGHT // 4), 20)
        self._grain = rng.normal(0, 2.5, (2 * HEIGHT, WIDTH, 3)).astype(np.int8)
        self._smoke_colour = np.full((*PAINTED[::-1], 3), (160, 166, 176), np.uint8)

    def __len__(self) -> int:
        return round(DURATION * RATE)

    def frames(self, start: int = 0) -> Iterator[Images]:
        return (self[number] for number in range(start, len(self)))

    def labels(self) -> Labels:
        """The walker's box on every frame; absent while the van hides more than half of it."""
        boxes = np.full((len(self), 1, 4), np.nan)
        for number in range(len(self)):
            if not VAN.x < _people(number / RATE)[0].centre[0] < VAN.x + VAN.width:
                boxes[number] = self.people(number)[0]
        return Labels(self.path, np.arange(len(self)), boxes)

    def people(self, number: int) -> list[Box]:
        """Everyone's box in this frame, whether in view or not. The walker is first."""
        return [box.mapped(_camera(number / RATE)) for box in _people(number / RATE)]

    def caption(self, stamp: float) -> str:
        return f"{stamp:4.1f} s  {CHAPTERS[max(start for start in CHAPTERS if start <= stamp)]}"

    def __getitem__(self, number: int) -> Images:
        time = number / RATE
        into_world = np.linalg.inv(_camera(time))
        middle = Box(0, 0, *SIZE).mapped(into_world).centre[0]
        corner = np.array([np.clip(middle - PAINTED[0] / 2, 0, WORLD[0] - PAINTED[0]), 0], int)
        view = np.s_[:, corner[0] : corner[0] + PAINTED[0]]
        into_world[:2, 2] -= corner
        canvas = self._street[view].copy()
        for index, (box, outfit) in enumerate(zip(_people(time), OUTFITS, strict=True)):
            _paint_person(canvas, box.moved(-corner), time + 0.2 * index, *outfit)
        _paint_van(canvas, VAN.moved(-corner))
        _paint_fire(canvas, FIRE - corner, time)

        visible = cv2.cvtColor(canvas, cv2.COLOR_BGRA2BGR)
        night = np.interp(time, (2, 9, 12.5), (0, 0.5, 1))
        daylight = np.array([0.92, 0.97, 1.0]) * (1 - night) + np.array([0.17, 0.11, 0.09]) * night
        visible = cv2.addWeighted(cv2.transform(visible, np.diag(daylight)), 1, self._lamps[view], night, 0)
        smoke = self._smoke(corner, time)
        lit_smoke = cv2.convertScaleAbs(self._smoke_colour, alpha=0.08 + 0.9 * daylight[1])
        visible = warped(cv2.blendLinear(lit_smoke, visible, smoke, 1 - smoke), into_world, SIZE)
        grain = self._grain[number * 97 % HEIGHT :][:HEIGHT]
        visible = cv2.add(visible, grain, dtype=cv2.CV_8U)

        heat = cv2.GaussianBlur(warped(cv2.extractChannel(canvas, 3), into_world, SIZE), (5, 5), 1.0)
        noise = cv2.extractChannel(grain[::-1].copy(), 0)
        thermal = cv2.addWeighted(heat, CENTIKELVIN[1], noise, 4, CENTIKELVIN[0], dtype=cv2.CV_16U)
        return Images(number, time, visible, thermal)

    def _smoke(self, corner: np.ndarray, time: float) -> np.ndarray:
        """Opacity: a bank downwind of the fire, roughened by drifting clouds. It lets heat through."""
        columns, rows = (side // 4 for side in PAINTED)
        y, x = np.ogrid[:rows, :columns]
        x, y = 4 * x + corner[0] - FIRE[0], 4 * y + corner[1] - FIRE[1]
        bank = np.exp(-(((x - 45 + 0.35 * y) / (150 - 0.2 * y)) ** 2) - ((y + 70) / 210) ** 2)
        drift = np.array([[1, 0, corner[0] / 4 - 7 * time], [0, 1, 9 * time]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        clouds = cv2.warpAffine(self._clouds, drift, (columns, rows), None, flags, cv2.BORDER_REFLECT)
        return cv2.resize((bank * (1.5 + 0.55 * clouds)).clip(0, 0.985).astype(np.float32), PAINTED)


def _people(time: float) -> list[Box]:
    """In the world. The walker comes a little nearer along the way."""
    height = 84 + 1.7 * time
    return [
        Box.around((270 + 86 * time, 368 + 1.3 * time + 1.2 * np.sin(12 * time)), (0.4 * height, height)),
        Box.around((790 - 76 * time, 404), (42, 104)),
        Box.around((1470 - 32 * time, 428), (48, 120)),
    ]


def _camera(time: float) -> np.ndarray:
    """The map from the world into the images: a hand-steered pan that lags, catches up, shakes and rolls."""
    x = 20 + 77 * time + 42 * np.sin(0.8 * time) + 2 * np.sin(11 * time)
    y = 32 + 16 * np.sin(0.9 * time) + 2.5 * np.sin(8 * time + 1)
    roll = np.radians(12) * np.sin(0.95 * time) * min(time / 2, 1)
    pan = np.array([[1, 0, -min(x, WORLD[0] - WIDTH)], [0, 1, -y], [0, 0, 1]])
    return rotation(roll, complex(*SIZE) / 2) @ pan


def _clouds(rng: np.random.Generator, size: tuple[int, int], grain: int) -> np.ndarray:
    """Three octaves of smooth noise, of about unit deviation."""
    total = np.zeros(size[::-1], np.float32)
    for octave in (1, 2, 4):
        coarse = rng.standard_normal(
            (size[1] * octave // grain + 2, size[0] * octave // grain + 2), np.float32
        )
        total += cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC) / octave
    return total


def _fixed(points: ArrayLike) -> np.ndarray:
    return np.round(np.multiply(points, 1 << SUBPIXEL)).astype(np.int32)


def _polygon(canvas: np.ndarray, points: ArrayLike, paint: Paint) -> None:
    cv2.fillPoly(canvas, [_fixed(points)], [float(v) for v in paint], cv2.LINE_AA, SUBPIXEL)


def _block(canvas: np.ndarray, x: float, y: float, width: float, height: float, paint: Paint) -> None:
    _polygon(canvas, [(x, y), (x + width, y), (x + width, y + height), (x, y + height)], paint)


def _stroke(canvas: np.ndarray, points: ArrayLike, width: float, paint: Paint) -> None:
    """A line with round ends; a disc, given one point twice."""
    colour = [float(v) for v in paint]
    cv2.polylines(canvas, [_fixed(points)], False, colour, max(round(width), 1), cv2.LINE_AA, SUBPIXEL)


def _paint_street(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The background, and the light that windows and lamps add to it at night."""
    width, height = WORLD
    sky = np.array([(170, 105, 70, 5), (190, 160, 185, 25), (130, 190, 250, 50)], np.uint8)
    street = np.empty((height, width, 4), np.uint8)
    street[:KERB] = cv2.resize(sky[:, None], (width, KERB))
    lamps = np.zeros((height, width, 3), np.uint8)
    columns = np.arange(0, width + 20, 20)
    for top, paint in ((205, (140, 115, 125, 58)), (245, (100, 92, 88, 66))):
        ridge = top + 22 * _clouds(rng, (len(columns), 1), 14)[0]
        _polygon(street, np.vstack([(0, KERB), np.column_stack([columns, ridge]), (width, KERB)]), paint)

    left = -20
    while left < width:
        bays, floors = int(rng.integers(3, 6)), int(rng.integers(3, 6))
        right, top = left + 34 * bays + 14, KERB - 40 * floors - 12
        wall = (*(rng.uniform(105, 175) + rng.uniform(-18, 18, 3) + (-18, 0, 18)), rng.uniform(85, 110))
        _block(street, left, top, right - left, KERB - top, wall)
        roof = [(left - 6, top), (left + 22, top - 26), (right - 22, top - 26), (right + 6, top)]
        _polygon(street, roof, (58, 62, 105, 70))
        for bay, floor in np.ndindex(bays, floors):
            window = left + 14 + 34 * bay, top + 12 + 40 * floor, 19, 24
            lit = rng.random() < 0.4 and floor < floors - 1  # light is added last, so none behind people
            _block(street, *window, (88, 68, 58, 116 if lit else 72))
            _block(lamps, *window, (70, 165, 215) if lit else (0, 0, 0))
        gap = int(rng.integers(50, 120))
        _stroke(street, [(right + gap / 2, KERB), (right + gap / 2, KERB - 70)], 8, (40, 52, 70, 92))
        for offset in rng.normal(0, (15, 19), (45, 2)).clip(-34, 34):
            leaf = np.add((right + gap / 2, KERB - 88), offset)
            _stroke(street, [leaf, leaf], 19, np.multiply((48, 98, 56, 76), rng.uniform(0.75, 1.2)))
            _stroke(lamps, [leaf, leaf], 19, (0, 0, 0))
        left = right + gap

    _block(street, 0, KERB, width, 102, (138, 144, 152, 98))
    _block(street, 0, KERB + 102, width, height, (78, 76, 78, 112))
    _block(street, 0, KERB + 100, width, 5, (175, 180, 185, 88))
    for x in range(0, width, 55):
        _stroke(street, [(x, KERB), (x - 30, KERB + 99)], 1, (112, 118, 126, 90))
        _block(street, 2 * x, KERB + 158, 56, 5, (205, 210, 210, 98))
    _block(street, 365, 306, 130, 104, (128, 146, 168, 166))
    for column, row in np.ndindex(4, 8):
        brick = np.add((135, 165, 196, 172), rng.uniform(-1, 1) * np.array([12, 12, 12, 5]))
        _block(street, 366 + 28.5 * column + 14 * (row % 2), 307 + 13 * row, 25, 9.5, brick)
    glow = np.zeros_like(lamps)
    for x in range(560, width, 370):
        _stroke(street, [(x, KERB + 14), (x, 215), (x + 22, 207)], 4, (52, 50, 50, 78))
        _stroke(street, [(x + 18, 209), (x + 30, 209)], 7, (215, 230, 235, 110))
        _stroke(lamps, [(x + 18, 209), (x + 30, 209)], 7, (200, 240, 255))
        _stroke(glow, [(x + 24, 212), (x + 24, 212)], 46, (80, 150, 190))
    lit_up = cv2.add(lamps, cv2.blur(cv2.blur(cv2.addWeighted(lamps, 0.4, glow, 1, 0), (35, 35)), (35, 35)))
    weathering = 1 + 0.022 * _clouds(rng, WORLD, 14)[..., None] * (np.arange(height) > 150)[:, None, None]
    return (street * weathering).clip(0, 255).astype(np.uint8), lit_up


def _paint_person(
    canvas: np.ndarray, box: Box, time: float, coat: Paint, pack: Paint, facing: int, insulation: int
) -> None:
    def limb(points: ArrayLike, width: float, paint: Paint) -> None:
        """Points and width are in body heights, from the top of the head."""
        places = np.multiply(points, (facing * box.height, box.height)) + np.array([box.centre[0], box.y])
        _stroke(canvas, places, width * box.height, paint)

    stride = np.sin(6 * time)
    for side, shade in ((-stride, 0.75), (stride, 1.0)):
        foot = (0.15 * side, 0.96)
        limb([(0, 0.54), (0.02 + 0.09 * side, 0.75), foot], 0.085, (95 * shade, 62 * shade, 48 * shade, 168))
        limb([foot, (foot[0] + 0.04, 0.97)], 0.05, (225, 225, 225, 140))
    limb([(-0.11, 0.27), (-0.12, 0.42)], 0.14, (*pack, 140))
    limb([(0.01, 0.26), (0, 0.48)], 0.19, (*coat, 172 - insulation))
    hand = (0.04 - 0.13 * stride, 0.5)
    limb([(0.01, 0.25), (-0.07 * stride, 0.39), hand], 0.06, (*np.multiply(coat, 0.7), 182 - insulation))
    limb([hand, hand], 0.05, (140, 170, 220, 200))
    limb([(0.01, 0.07), (0.01, 0.08)], 0.14, (30, 36, 48, 180))
    limb([(0.035, 0.09), (0.035, 0.11)], 0.1, (140, 170, 220, 208))


def _paint_van(canvas: np.ndarray, box: Box) -> None:
    """Seen from behind."""
    x, y, width, height = box
    for side in (8, width - 28):
        _block(canvas, x + side, y + height - 14, 20, 26, (24, 24, 26, 135))
    _stroke(canvas, [(x + 8, y), (x + width - 8, y)], 16, (214, 216, 212, 80))
    _block(canvas, x, y, width, height - 4, (214, 216, 212, 84))
    _block(canvas, x, y + 62, width, 14, (150, 105, 30, 88))
    _block(canvas, x - 2, y + height - 14, width + 4, 11, (55, 55, 58, 96))
    _stroke(canvas, [(x + width / 2, y), (x + width / 2, y + height - 16)], 1, (110, 110, 110, 100))
    for side in (0, 1):
        _block(canvas, x + 10 + side * (width / 2 - 5), y + 10, width / 2 - 15, 36, (84, 66, 54, 62))
        _block(canvas, x + 2 + side * (width - 12), y + 82, 8, 22, (40, 40, 180, 104))


def _paint_fire(canvas: np.ndarray, base: np.ndarray, time: float) -> None:
    x, y = base
    for tongue in range(5):
        root, tip = x - 10 + 5 * tongue, 16 + 7 * np.sin(13 * time + 2.4 * tongue)
        flame = [(root - 5, y), (root + 4 * np.sin(9 * time + tongue), y - tip), (root + 5, y)]
        _polygon(canvas, flame, (40, 130 + 22 * tongue, 255, 255))
    _block(canvas, x - 15, y, 30, 38, (42, 56, 92, 225))
    for hoop in (11, 25):
        _block(canvas, x - 16, y + hoop, 32, 2, (28, 36, 58, 205))

"""`bit-paper`: the authors' released tracker, centre for centre, on each camera that has a picture."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.bit.colour import colour_names, colour_table
from rgbt_tracker_ros.bit.gradients import CELL
from rgbt_tracker_ros.bit.paper_model import PaperModel
from rgbt_tracker_ros.bit.settings import BitPaperSettings
from rgbt_tracker_ros.bit.texture import texture
from rgbt_tracker_ros.cameras.view import Frame, View
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.filters.fusion import fuse

_WINDOW = 2.5  # target sizes
_MIN_CELLS = 3  # the Hann window of a smaller grid is all zero
_MAX_WINDOW_PIXELS = 2500 * 2500  # the window is never resized, so its cost follows the target's area


class BitPaper:
    """Fixed box size, steps of 4 pixels, learning on every frame, and no notion of a lost target."""

    def __init__(self, settings: BitPaperSettings) -> None:
        self._table = colour_table(settings.colour_table)
        self._kind = settings.model

    def start(self, frame: Frame, box: Box) -> Result:
        window = (_WINDOW * box.size).astype(int)
        if window.min() < _MIN_CELLS * CELL or window.prod() > _MAX_WINDOW_PIXELS:
            raise ValueError(
                f"bit-paper takes boxes from 5 pixels a side to a million pixels in area, not "
                f"{box.width:g} x {box.height:g}; the tracker 'bit' takes this one"
            )
        self._size, self._window = box.size, window
        self._centre = np.floor([box.x, box.y]) + box.size // 2
        self._shrink = [_bicubic_matrix(length, length // CELL) for length in window[::-1]]
        self._models: dict[int, PaperModel] = {}
        self._label_width, self._frames = 0.09, 1
        self._learn(self._describe(frame))
        present = np.array([view is not None for view in frame.views])
        return Result(box, State.TRACKING, 1.0, Weights(*(present / present.sum()).tolist()))

    def step(self, frame: Frame) -> Result:
        features = self._describe(frame)
        columns, rows = self._window // CELL
        home = np.array([columns // 2 - 1, rows // 2 - 1])
        sigma = self._label_width * np.sqrt(self._size.prod()) / CELL
        distance2 = (np.arange(columns) - home[0]) ** 2 + (np.arange(rows)[:, None] - home[1]) ** 2
        label = np.exp(-distance2 / (2 * sigma**2))
        responses = {c: self._models[c].respond(x, label) for c, x in features.items() if c in self._models}
        if not responses:
            return Result(self._box(), State.LOST, 0.0, Weights(0.0, 0.0), "no camera has a usable picture")
        response, shares = fuse(responses)

        self._frames += 1
        if self._frames == 5:
            self._label_width = 0.10 if response.sum() < label.sum() else 0.08
        step = np.array(divmod(int(response.T.argmax()), rows)) - home  # ties go as in MATLAB
        if step.any():
            self._centre = self._centre + CELL * step
            features = self._describe(frame)
        self._learn(features)
        return Result(
            self._box(), State.TRACKING, float(response.max().clip(0, 1)), Weights(shares[0], shares[1])
        )

    def _box(self) -> Box:
        return Box.around(self._centre, self._size)

    def _learn(self, features: dict[int, np.ndarray]) -> None:
        for camera, channels in features.items():
            if camera not in self._models:
                self._models[camera] = PaperModel(self._kind)
            self._models[camera].learn(channels)

    def _describe(self, frame: Frame) -> dict[int, np.ndarray]:
        return {camera: self._features(view) for camera, view in enumerate(frame.views) if view}

    def _features(self, view: View) -> np.ndarray:
        """24 texture maps, then 11 colour maps unless the image has one channel."""
        width, height = self._window.tolist()
        left, top = self._centre + 1 - self._window // 2
        patch = view.sample(Box(left, top, width, height), (width, height))
        if patch.ndim == 2:
            return np.concatenate(texture(patch))
        colours = colour_names(_shrink(patch, *self._shrink), self._table)
        return np.concatenate([*texture(matlab_grey(patch)), colours])


def matlab_grey(bgr: np.ndarray) -> np.ndarray:
    return (bgr @ [0.114021, 0.587043, 0.298936] + 0.5).astype(np.uint8)


def _bicubic_matrix(length: int, shrunk: int) -> np.ndarray:
    """MATLAB's antialiased bicubic resize along one axis."""
    ratio = length / shrunk
    pixels = np.arange(-int(2 * ratio) - 1, length + int(2 * ratio) + 1)
    a = abs(pixels - ((np.arange(shrunk)[:, None] + 0.5) * ratio - 0.5)) / ratio
    weights = np.select([a <= 1, a <= 2], [1.5 * a**3 - 2.5 * a**2 + 1, -0.5 * a**3 + 2.5 * a**2 - 4 * a + 2])
    matrix = np.zeros((length, shrunk))
    np.add.at(matrix, pixels.clip(0, length - 1), weights.T / weights.sum(1))
    return matrix.T


def _shrink(patch: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Apply both resize matrices as MATLAB does: the larger reduction first, rounding after each."""
    passes = sorted(enumerate((rows, columns)), key=lambda item: item[1].shape[0] / item[1].shape[1])
    for axis, matrix in passes:
        resized = np.moveaxis(np.tensordot(matrix, patch, (1, axis)), 0, axis)
        patch = np.floor(resized + 0.5).clip(0, 255)
    return np.ascontiguousarray(patch, np.uint8)

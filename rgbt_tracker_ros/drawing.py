"""Both cameras side by side, with each target's box and outline, the state and the fusion weights."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import in_colour
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.core.silhouette import Silhouette

Colour = tuple[int, int, int]  # BGR

STATE_COLOURS = {State.TRACKING: (90, 220, 70), State.COASTING: (40, 190, 255), State.LOST: (80, 80, 255)}
TEXT, BACKGROUND, TROUGH = (240, 240, 240), (28, 24, 22), (70, 64, 60)
WEIGHT_COLOURS = (240, 180, 90), (60, 140, 250)
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.52
FOOTER = 56  # pixels
HEAT_PALETTE = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_INFERNO)


def draw(
    visible: np.ndarray | None,
    thermal: np.ndarray | None,
    results: Mapping[int, Result],
    primary: int | None = None,
    *,
    caption: str = "",
    references: Iterable[Box] = (),
    panel: tuple[int, int] = (640, 480),
) -> np.ndarray:
    """A BGR picture, two panels wide, whose size never depends on the images. No results mean idle.

    The footer describes the primary target, by default the first. Among several, its id is filled in.
    `references`, such as labels, are drawn in white.
    """
    primary = primary if primary in results else next(iter(results), None)
    result = None if primary is None else results[primary]
    width, height = panel
    canvas = np.zeros((height + FOOTER, 2 * width, 3), np.uint8)
    cv2.rectangle(canvas, (0, height), (2 * width, height + FOOTER), BACKGROUND, cv2.FILLED)
    for camera, (name, image) in enumerate((("visible", visible), ("thermal", thermal))):
        left = camera * width
        if image is None or not image.size:
            _write(canvas, "no picture", left + width // 2 - 40, height // 2)
        else:
            scale = min(width / image.shape[1], height / image.shape[0])
            picture = displayable(image, scale, heat=name == "thermal")
            for reference in references if name == "visible" or visible is None else ():
                _rectangle(picture, reference, scale, TEXT, 1)
            for target in sorted(results, key=lambda target: target == primary):  # the primary lies on top
                shown = results[target]
                box = shown.thermal_box or shown.box if name == "thermal" else shown.box
                colour = STATE_COLOURS[shown.state]
                corner = _rectangle(picture, box, scale, colour, 2 if target == primary else 1)
                if shown.silhouette and (name == "visible" or shown.thermal_box):
                    _trace(picture, shown.silhouette, shown.box, box, scale, colour)
                if len(results) > 1:
                    _tag(picture, str(target), corner, colour, filled=target == primary)
            y, x = (height - picture.shape[0]) // 2, left + (width - picture.shape[1]) // 2
            canvas[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
        weight = 0.0 if result is None else getattr(result.weights, name)
        _write(canvas, f"{name} {weight:4.0%}", left + 10, height + 20)
        for share, colour in ((1.0, TROUGH), (weight, WEIGHT_COLOURS[camera])):
            cv2.rectangle(
                canvas, (left + 130, height + 10, round(share * (width - 145)), 10), colour, cv2.FILLED
            )
    if result is None:
        _write(canvas, "IDLE", 10, height + 45)
    else:
        status = f"{result.state.name}  {result.confidence:.2f}  {result.reason}"
        if len(results) > 1:
            status = f"id {primary} of {len(results)} targets  {status}"
        _write(canvas[:, : width if caption else None], status, 10, height + 45, STATE_COLOURS[result.state])
    _write(canvas, caption, width + 10, height + 45)
    return canvas


def displayable(image: np.ndarray, scale: float, heat: bool) -> np.ndarray:
    """8-bit BGR at this scale. Deeper pictures are stretched over the range that they occupy."""
    size = max(int(image.shape[1] * scale), 1), max(int(image.shape[0] * scale), 1)
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float32)
    picture = cv2.resize(image, size)
    if picture.dtype != np.uint8:
        sample = picture[::5, ::5]
        sample = sample[np.isfinite(sample)]
        low, high = np.percentile(sample, (0.2, 99.9)) if sample.size else (0, 1)
        gain = 255 / (high - low or 1)
        picture = cv2.addWeighted(picture, gain, picture, 0, -low * gain, dtype=cv2.CV_8U)
    if picture.ndim == 3:
        return np.ascontiguousarray(picture[..., :3])
    return cv2.applyColorMap(picture, HEAT_PALETTE) if heat else in_colour(picture)


def _rectangle(
    picture: np.ndarray, box: Box, scale: float, colour: Colour, thickness: int
) -> tuple[int, int]:
    """Returns the top-left corner as drawn."""
    corners = np.array([box.x, box.y, box.x + box.width, box.y + box.height]) * scale
    left, top, right, bottom = corners.clip(-1e4, 1e4).round().astype(int).tolist()
    cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
    return left, top


def _trace(
    picture: np.ndarray, silhouette: Silhouette, source: Box, box: Box, scale: float, colour: Colour
) -> None:
    """The mask's outline, carried from the reference image's box to this camera's."""
    for contour in silhouette.contours():
        points = ((contour - source.centre) * box.size / source.size + box.centre) * scale
        cv2.polylines(picture, [points.clip(-1e4, 1e4).astype(np.int32)], True, colour, 2)


def _tag(picture: np.ndarray, text: str, corner: tuple[int, int], colour: Colour, filled: bool) -> None:
    """A label on a box's corner, kept inside the picture."""
    (width, height), _ = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
    width, height = width + 5, height + 6
    x = max(min(corner[0], picture.shape[1] - width), 0)
    y = max(min(corner[1], picture.shape[0]), height)
    cv2.rectangle(picture, (x, y - height), (x + width, y), colour if filled else BACKGROUND, cv2.FILLED)
    _write(picture, text, x + 3, y - 3, BACKGROUND if filled else colour)


def _write(canvas: np.ndarray, text: str, x: int, y: int, colour: Colour = TEXT) -> None:
    cv2.putText(canvas, text, (x, y), FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)

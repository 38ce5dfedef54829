"""rgbt-tracker calibrate: the mapping between the cameras, from ordinary video."""

from __future__ import annotations

import argparse
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.alignment import CONVINCING, Match, Pairs, Thumbnail, align, finish
from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.camera_pair import CameraPair, CameraSettings
from rgbt_tracker_ros.cameras.images import grey, scaling, size_of, warped
from rgbt_tracker_ros.cameras.registration import first_guesses
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings import Recording, open_recording
from rgbt_tracker_ros.recordings.folders import IMAGE_SUFFIXES

# How the thermal camera may be mounted: quarter turns, and whether its picture is mirrored.
ORIENTATIONS = [(turns, mirrored) for mirrored in (False, True) for turns in (0, 2, 1, 3)]
ROLLS = (0, 5, -5, 10, -10)  # degrees beyond those
CERTAIN = 2.5 * CONVINCING  # evidence that ends the search
OVERLAY_WIDTH = 960
OVERLAY_SUFFIXES = IMAGE_SUFFIXES - {".pgm"}  # it is in colour


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    add = parser.add_argument
    add(
        "--output",
        type=Path,
        default=Path("calibration.json"),
        help="the file to write; default: %(default)s",
    )
    add("--overlay", type=Path, help="an image for checking the result; default: OUTPUT as .png")
    add("--frames", type=options.positive, default=12, metavar="N", help="image pairs to use; default: 12")
    options.add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    overlay = arguments.overlay or arguments.output.with_suffix(".png")
    if overlay.resolve() == arguments.output.resolve() or overlay.suffix.lower() not in OVERLAY_SUFFIXES:
        raise ValueError(f"the overlay {overlay} needs a name of its own that ends in .png or .jpg")
    options.protect((arguments.recording, arguments.thermal), (arguments.output, overlay))
    recording = open_recording(arguments.recording, arguments.thermal, topics=options.topics(arguments))
    pairs, views = _collect(recording, arguments.frames)
    match = _find_mapping(pairs)
    if match.evidence < CONVINCING:
        raise ValueError(
            f"the two cameras' pictures do not match (evidence {match.evidence:.1f}, and {CONVINCING:g} is "
            "needed); record a few seconds by day, standing still, with buildings, trees or people in view"
        )
    visible, thermal = (thumbnail.size for thumbnail in pairs[0])
    with atomic_path(overlay) as scratch:
        scratch.write_bytes(cv2.imencode(overlay.suffix, _overlay(*views, match.mapping))[1].tobytes())
        Calibration(visible, thermal, match.mapping).save(arguments.output)
    x, y, width, height = Box(0, 0, *thermal).mapped(np.linalg.inv(match.mapping))
    print(
        f"The {thermal[0]}x{thermal[1]} thermal image covers {width:.0f}x{height:.0f} pixels at ({x:.0f}, "
        f"{y:.0f}) of the {visible[0]}x{visible[1]} visible one (evidence {match.evidence:.0f}, from "
        f"{len(pairs)} pairs).\nCheck that the green thermal edges in {overlay} lie on the visible ones, "
        f"then set calibration to {arguments.output.resolve()}"
    )


def _collect(recording: Recording, count: int) -> tuple[Pairs, tuple[View, View]]:
    """Thumbnails of usable pairs spread over the recording, and the last such pair in full."""
    pairs: list[tuple[Thumbnail, Thumbnail]] = []
    last, due, cameras = None, 0.0, CameraPair(CameraSettings())
    for images in recording.frames():
        cameras.take((images.visible, images.thermal), (None, None), 1.0)
        if images.number >= due and (views := cameras.whole_views()):
            if last and [size_of(view.image) for view in views] != [thumbnail.size for thumbnail in pairs[0]]:
                raise ValueError(f"an image's size changes at frame {images.number}; record at one size")
            pairs.append((Thumbnail.of(views[0]), Thumbnail.of(views[1])))
            last, due = views, images.number + len(recording) / count
            if len(pairs) == count:
                break
    if last is None:
        raise ValueError(f"{recording.path} has no frame with a picture from both cameras")
    return pairs, last


def _find_mapping(pairs: Pairs) -> Match:
    best = Match(np.eye(3), 0.0)
    for roll, (turns, mirrored) in product(ROLLS, ORIENTATIONS):
        best = max(best, _match_mounting(pairs, turns, mirrored, roll), key=lambda match: match.evidence)
        if best.evidence > CERTAIN:
            break
    return best


def _match_mounting(pairs: Pairs, turns: int, mirrored: bool, roll: float) -> Match:
    visible, thermal = pairs[0]
    grid = size_of(thermal.image)
    size, upright_grid = (sides[::-1] if turns % 2 else sides for sides in (thermal.size, grid))
    turn = np.eye(3)  # from the upright thumbnail into the thermal one, about their centres
    turn[:2, :2] = cv2.getRotationMatrix2D((0, 0), 90 * turns + roll, 1)[:, :2] * (-1 if mirrored else 1, 1)
    turn[:2, 2] = (grid - turn[:2, :2] @ upright_grid) / 2
    upright = [(first, Thumbnail(warped(second.image, turn, upright_grid), size)) for first, second in pairs]
    mapping, evidence = finish(align(upright, first_guesses(visible.size, size)))
    return Match(scaling(grid, thermal.size) @ turn @ scaling(size, upright_grid) @ mapping, evidence)


def _overlay(visible: View, thermal: View, mapping: np.ndarray) -> np.ndarray:
    """The thermal image's edges and outline in green, over the visible image."""
    width, height = size_of(visible.image)
    whole, size = Box(0, 0, width, height), (OVERLAY_WIDTH, max(1, OVERLAY_WIDTH * height // width))
    picture = cv2.cvtColor(grey(visible.sample(whole, size)), cv2.COLOR_GRAY2BGR)
    heat = cv2.GaussianBlur(View(thermal.image, mapping, thermal.levels).sample(whole, size), (0, 0), 2)
    white = np.full(thermal.image.shape, 255, np.uint8)
    seen = warped(white, mapping @ scaling(size, (width, height)), size, cv2.BORDER_CONSTANT) > 127
    slopes = np.abs(cv2.Sobel(heat, cv2.CV_32F, 1, 0)) + np.abs(cv2.Sobel(heat, cv2.CV_32F, 0, 1))
    strong = float(np.percentile(slopes[seen], 90))
    edges = seen & (cv2.Canny(heat, strong, 1.5 * strong) > 0)
    picture[edges | (cv2.Canny(seen.astype(np.uint8) * 255, 100, 100) > 0)] = (0, 255, 0)
    return picture

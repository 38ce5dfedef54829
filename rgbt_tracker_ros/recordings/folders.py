"""A folder of image files for each camera."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.decoding import stored_size
from rgbt_tracker_ros.cameras.images import check_size
from rgbt_tracker_ros.cameras.stacked import unstacked
from rgbt_tracker_ros.recordings.recording import DEFAULT_RATE, Images

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"}


@dataclass(frozen=True)
class ImageFolders:
    """Frames paired by position, because benchmarks number the two cameras differently. Indexable."""

    path: Path
    visible: list[Path]  # empty for an absent camera
    thermal: list[Path]

    def __post_init__(self) -> None:
        if not self.visible and not self.thermal:
            raise ValueError(f"{self.path} has no images in its camera folders")
        if self.visible and self.thermal and len(self.visible) != len(self.thermal):
            raise ValueError(
                f"{self.visible[0].parent} has {len(self.visible)} images but {self.thermal[0].parent} has "
                f"{len(self.thermal)}{self.describe_gap()}; each frame needs one of each"
            )

    @property
    def cameras(self) -> tuple[bool, bool]:
        return bool(self.visible), bool(self.thermal)

    @cached_property
    def rate(self) -> float:
        """MOTChallenge states it in a file beside the images."""
        info = self.path / "seqinfo.ini"
        stated = re.search(
            rb"(?im)^frameRate *= *([1-9]\d*\.?\d*)", info.read_bytes() if info.is_file() else b""
        )
        return float(stated[1]) if stated else DEFAULT_RATE

    def __len__(self) -> int:
        return len(self.visible or self.thermal)

    def __getitem__(self, number: int) -> Images:
        visible, thermal = (read_image(f[number]) if f else None for f in (self.visible, self.thermal))
        return Images(number, number / self.rate, visible, thermal)

    def frames(self, start: int = 0) -> Iterator[Images]:
        return (self[number] for number in range(start, len(self)))

    def describe_gap(self) -> str:
        """A clause that points at the first hole in the files' numbering, if there is one."""
        for files in sorted((self.visible, self.thermal), key=len):
            numbered = [(digits[-1], file) for file in files if (digits := _numbers(file))]
            steps = [(b - a, file) for (a, file), (b, _) in pairwise(numbered)]
            usual = np.median([step for step, _ in steps] or 1)
            for step, file in steps:
                if step > 1.5 * usual:
                    return f" (a frame is missing after {file})"
        return ""


def list_images(folder: Path | None) -> list[Path]:
    """In the order that a person would give them: 2.png comes before 10.png."""
    files = folder.iterdir() if folder else ()
    images = (f for f in files if f.suffix.lower() in IMAGE_SUFFIXES and not f.name.startswith("."))
    return sorted(images, key=lambda file: (_numbers(file), file.name))


def read_image(path: Path) -> np.ndarray:
    data = np.fromfile(path, np.uint8)
    if size := stored_size(data.data):  # before decoding, since a few bytes can ask for gigabytes
        check_size(*size, str(path))
    try:
        image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:  # empty, or past OpenCV's size limit
        image = None
    if image is None:
        raise ValueError(f"{path} is damaged or is not an image; restore it")
    return unstacked(image)


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", file.stem)]

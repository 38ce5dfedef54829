"""Recognise recordings on disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from rgbt_tracker_ros.recordings.bag_files import (
    METADATA,
    container_of,
    is_ros2_folder,
    is_storage_file,
    storage_files,
)
from rgbt_tracker_ros.recordings.folders import ImageFolders, list_images
from rgbt_tracker_ros.recordings.recording import Recording
from rgbt_tracker_ros.recordings.videos import VIDEO_SUFFIXES, VideoPair

if TYPE_CHECKING:
    from rgbt_tracker_ros.recordings.bag_reader import BagReader

BAG_SUFFIXES = {".bag", ".active", ".db3", ".mcap", ".zst", ".zstd"}
VISIBLE_NAMES = ("visible", "v", "rgb", "img", "img1", "color", "colour")
THERMAL_NAMES = ("infrared", "thermal", "i", "ir")
EXPECTED = "a bag, or a folder with visible/ and infrared/ images or with visible.mp4 and infrared.mp4"


def open_recording(
    path: str | os.PathLike[str],
    thermal: str | os.PathLike[str] | None = None,
    topics: tuple[str | None, str | None] = (None, None),
) -> Recording:
    """A bag, a sequence folder, or one camera's video or folder of images; `thermal` is then the other's."""
    path = Path(path)
    other = None if thermal is None else Path(thermal)
    for given in (path, other):
        if given and not given.exists():
            raise ValueError(f"{given} does not exist")
    if other is None and (is_bag(path) or storage_files(path) or container_of(path) or path.name == METADATA):
        from rgbt_tracker_ros.recordings.bags import Bag

        return Bag(open_bag(path), *topics)
    cameras = (path, other) if other else camera_sources(path)
    if not any(cameras) and (path.is_file() or list_images(path)):
        cameras = (None, path) if path.stem.lower() in THERMAL_NAMES else (path, None)
    sources = [source for source in cameras if source]
    if not sources:
        raise ValueError(f"{path} is not a recording: expected {EXPECTED}")
    if all(source.is_file() for source in sources):
        return VideoPair(path, *cameras)
    images = [list_images(source) if source and source.is_dir() else [] for source in cameras]
    for source, files in zip(cameras, images, strict=True):
        if source and not files:
            raise ValueError(f"{source} is not a folder with images in it")
    return ImageFolders(path, images[0], images[1])


def is_bag(path: Path) -> bool:
    return is_storage_file(path) or is_ros2_folder(path)


def is_one_camera(path: Path) -> bool:
    """A video, or a folder with nothing but images."""
    if path.is_dir():
        return bool(list_images(path)) and not (any(camera_sources(path)) or is_bag(path))
    return path.suffix.lower() in VIDEO_SUFFIXES


def open_bag(path: Path) -> BagReader:
    """A bag, or a folder with the numbered parts of one. Only bags pay for importing rosbags."""
    from rgbt_tracker_ros.recordings.bag_reader import BagReader

    return BagReader(path)


def entries_of(folder: Path) -> dict[str, Path]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return {entry.name.lower(): entry for entry in entries if not entry.name.startswith(".")}


def camera_sources(folder: Path) -> tuple[Path | None, Path | None]:
    """The visible and the thermal camera's folder or video."""
    entries = entries_of(folder).values()
    sources = {entry.stem.lower(): entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES}
    sources |= {entry.name.lower(): entry for entry in entries if entry.is_dir()}
    visible, thermal = (
        next((sources[name] for name in names if name in sources), None)
        for names in (VISIBLE_NAMES, THERMAL_NAMES)
    )
    return visible, thermal

"""Recognise recordings and their labels on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rgbt_tracker_ros.recordings.folders import ImageFolders, list_images
from rgbt_tracker_ros.recordings.labels import Labels, read_labels
from rgbt_tracker_ros.recordings.recording import Recording
from rgbt_tracker_ros.recordings.videos import VIDEO_SUFFIXES, VideoPair

VISIBLE_NAMES = ("visible", "v", "rgb", "img", "color", "colour")
THERMAL_NAMES = ("infrared", "thermal", "i", "ir")
# OTB labels only part of these sequences: the first labelled frame.
OTB_FIRST_FRAMES = {"David": 299, "Football1": 0, "Freeman3": 0, "Freeman4": 0, "Diving": 0}
EXPECTED = "a bag, a video, or a folder with visible/ and infrared/ images or visible.mp4 and infrared.mp4"


@dataclass(frozen=True)
class LabelFiles:
    layout: str
    names: tuple[str, ...]  # one for each camera, in lower case
    corners: bool = False
    step: int = 1  # frames for each row


LABEL_FILES = (
    LabelFiles("gtot", ("groundtruth_v.txt", "groundtruth_i.txt"), corners=True),
    LabelFiles("rgbt234", ("visible.txt", "infrared.txt")),
    LabelFiles("vtuav", ("rgb.txt", "ir.txt"), step=10),
    LabelFiles("rgbt210", ("init.txt",)),
)
OTB, OWN = LabelFiles("otb", ()), LabelFiles("own", ())


@dataclass(frozen=True)
class LabelledSequence:
    """One target in one recording. Nothing is read before `load`, so one fault fails one sequence."""

    name: str
    path: Path
    label_files: tuple[Path, ...]
    kind: LabelFiles = OWN

    def load(self) -> tuple[Recording, Labels]:
        """The frames and the labels, checked against each other."""
        recording = open_recording(self.path)
        if not self.label_files:
            raise ValueError(f"{self.path} has no labels; add a CSV with the columns frame,x,y,w,h")
        labels = read_labels(self.label_files, self.kind.corners, self.kind.step)
        if labels.stamped:
            return recording, labels
        frames, rows = len(recording), len(labels.keys)
        if self.kind is OTB and self.path.name in OTB_FIRST_FRAMES and rows < frames:
            labels = Labels(labels.source, labels.keys + OTB_FIRST_FRAMES[self.path.name], labels.boxes)
        elif self.kind is not OWN and labels.keys[-1] + self.kind.step < frames:
            raise ValueError(f"{labels.source} has {rows} rows, too few for the {frames} frames beside it")
        if labels.keys[-1] >= frames:
            gap = recording.describe_gap() if isinstance(recording, ImageFolders) else ""
            raise ValueError(
                f"{labels.source} labels {labels.keys[-1] + 1} frames, but {self.path} has {frames}{gap}"
            )
        return recording, labels


def open_recording(path: str | os.PathLike[str], thermal: str | os.PathLike[str] | None = None) -> Recording:
    """A sequence folder or a video. With `thermal`, each is one camera's video or folder of images."""
    path = Path(path)
    other = None if thermal is None else Path(thermal)
    for given in (path, other):
        if given and not given.exists():
            raise ValueError(f"{given} does not exist")
    cameras = (path, other) if other or path.is_file() else _camera_sources(path)
    sources = [source for source in cameras if source]
    if not sources:
        raise ValueError(f"{path} is not a recording: expected {EXPECTED}")
    if all(source.is_file() for source in sources):
        return VideoPair(path, *cameras)
    images = [list_images(source) if source and source.is_dir() else [] for source in cameras]
    for source, files in zip(cameras, images, strict=True):
        if source and not files:
            raise ValueError(f"{source} is not a folder with images in it")
    return ImageFolders(path, *images)


def find_sequences(*paths: str | os.PathLike[str]) -> list[LabelledSequence]:
    """Every target of every recording at or below these paths."""
    sequences = []
    for path in map(Path, paths):
        if not path.exists():
            raise ValueError(f"{path} does not exist")
        found = [sequence for recording in _recordings(path, 4) for sequence in _targets(recording)]
        if not found:
            raise ValueError(f"{path} holds no recording: expected {EXPECTED}")
        sequences += found
    return sequences


def _entries(folder: Path) -> dict[str, Path]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return {entry.name.lower(): entry for entry in entries if not entry.name.startswith(".")}


def _camera_sources(folder: Path) -> tuple[Path | None, Path | None]:
    """The visible and the thermal camera's folder or video."""
    entries = _entries(folder).values()
    sources = {entry.stem.lower(): entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES}
    sources |= {entry.name.lower(): entry for entry in entries if entry.is_dir()}
    visible, thermal = (
        next((sources[name] for name in names if name in sources), None)
        for names in (VISIBLE_NAMES, THERMAL_NAMES)
    )
    return visible, thermal


def _recordings(path: Path, depth: int) -> Iterator[Path]:
    # Labels without pictures count too, so that the loss is reported.
    labelled = any(name in _entries(path) for kind in LABEL_FILES for name in kind.names)
    if labelled or any(_camera_sources(path)):
        yield path
    elif depth:
        for entry in _entries(path).values():
            yield from _recordings(entry, depth - 1)


def _targets(path: Path) -> list[LabelledSequence]:
    name, entries = path.resolve().name, _entries(path)
    for kind in LABEL_FILES:
        if files := tuple(entries[file] for file in kind.names if file in entries):
            return [LabelledSequence(name, path, files, kind)]
    otb = [
        file for key, file in entries.items() if key.startswith("groundtruth_rect") and file.stat().st_size
    ]
    if otb:
        suffixes = [file.stem[len("groundtruth_rect") :] if len(otb) > 1 else "" for file in otb]
        return [LabelledSequence(name + s, path, (file,), OTB) for s, file in zip(suffixes, otb, strict=True)]
    tables = [file for key, file in entries.items() if key.endswith((".csv", ".tsv"))]
    targets = [LabelledSequence(f"{name}.{file.stem}", path, (file,)) for file in tables]
    return targets or [LabelledSequence(name, path, ())]

"""Labelled sequences: the benchmarks' layouts, and users' own recordings with a CSV or a topic."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.cameras.images import size_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.recordings.folders import ImageFolders, list_images
from rgbt_tracker_ros.recordings.labels import Labels, read_labels
from rgbt_tracker_ros.recordings.layouts import (
    EXPECTED,
    camera_sources,
    entries_of,
    is_bag,
    open_bag,
    open_recording,
)
from rgbt_tracker_ros.recordings.mot import export_in, is_mot, read_any_table, read_tracks
from rgbt_tracker_ros.recordings.recording import MessageRecording, Recording
from rgbt_tracker_ros.recordings.tables import PIXELS

# OTB labels only part of these sequences: the first labelled frame.
OTB_FIRST_FRAMES = {"David": 299, "Football1": 0, "Freeman3": 0, "Freeman4": 0, "Diving": 0}
SEARCH_DEPTH = 4
TRACKER_OUTPUT = b"frame,stamp,x,y,w,h,state,confidence"  # such a CSV beside a recording is not its labels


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
    """One target in one recording. Nothing is read before it is needed, so one fault fails one sequence."""

    name: str
    path: Path
    label_files: tuple[Path, ...]
    kind: LabelFiles = OWN
    label_topic: str | None = None
    topics: tuple[str | None, str | None] = (None, None)  # of a bag's cameras, where they must be named
    mot_id: int | None = None  # of the target, in a MOTChallenge file or a CVAT export
    detection_id: str = ""  # of the target, on a label topic that has several
    span: tuple[float, float] | None = None  # the first and the last frame or stamp whose labels count

    @property
    def recording_name(self) -> str:
        return _name_of(self.path)

    def read_labels(self) -> Labels:
        """In pixels; though without pictures, their `unit` may leave a doubt."""
        if self.mot_id is not None:
            return read_tracks(self.label_files[0])[self.mot_id]
        if self.label_files:
            prefer = "frame" if any(camera_sources(self.path)) else "stamp"
            return self._in_pixels(read_labels(self.label_files, self.kind.corners, self.kind.step, prefer))
        if not is_bag(self.path):
            raise ValueError(f"{self.path} has no labels; add a CSV with the columns frame,x,y,w,h")
        from rgbt_tracker_ros.recordings.bag_labels import read_bag_labels

        return read_bag_labels(self.path, self.label_topic)[self.detection_id]

    def load(self, recording: Recording | None = None) -> tuple[Recording, Labels]:
        """The frames, unless they are open already, and the labels, checked against each other."""
        if recording is None:
            recording = open_recording(self.path, topics=self.topics)
        labels = self.read_labels()
        if not labels.stamped:
            labels = self._fitted(labels, recording)
        if self.span:
            labels = labels[(labels.keys >= self.span[0]) & (labels.keys <= self.span[1])]
        return recording, labels

    def _fitted(self, labels: Labels, recording: Recording) -> Labels:
        frames, rows = len(recording), len(labels.keys)
        if labels.keys[-1] >= frames and isinstance(recording, MessageRecording):
            frames = sum(1 for _ in recording.frames())  # with those that only the thermal camera has
        if self.kind == OTB and self.path.name in OTB_FIRST_FRAMES and rows < frames:
            labels = Labels(labels.source, labels.keys + OTB_FIRST_FRAMES[self.path.name], labels.boxes)
        elif labels.by_position and labels.keys[-1] + self.kind.step < frames:
            raise ValueError(
                f"{labels.source} has {rows} rows, too few for the {frames} frames of {self.path}"
            )
        if labels.keys[-1] >= frames:
            gap = recording.describe_gap() if isinstance(recording, ImageFolders) else ""
            raise ValueError(
                f"{labels.source} labels {labels.keys[-1] + 1} frames, but {self.path} has {frames}{gap}"
            )
        return labels

    def _in_pixels(self, labels: Labels) -> Labels:
        if labels.unit == PIXELS or (not labels.unit and self.kind != OWN):
            return replace(labels, unit=PIXELS)
        try:
            recording = open_recording(self.path, topics=self.topics)
            images = (frame[2 + recording.cameras.index(True)] for frame in recording.frames())
            size = next(size_of(image) for image in images if isinstance(image, np.ndarray))
        except (ValueError, StopIteration):
            if not labels.unit:
                return labels
            raise ValueError(
                f"{labels.source} is in percent or fractions of the image, not in pixels, and {self.path} "
                "has no picture to give the size; put it with its recording, and give that as --labels"
            ) from None
        return labels.in_pixels(size)

    def first_box(self, labels: Labels, camera: str | None = None) -> Box:
        """Published runs start from init.txt, which in RGBT234 is right where visible.txt is not."""
        _, box = labels.first
        if camera == "thermal":
            return Box(*labels.boxes[labels.present.argmax(), -1].tolist())
        official = entries_of(self.path).get("init.txt") if self.kind.layout == "rgbt234" else None
        return read_labels([official]).first[1] if official and labels.first[0] == 0 else box


def find_sequences(*paths: str | os.PathLike[str]) -> list[LabelledSequence]:
    """Every target of every recording at or below these paths."""
    sequences = []
    for path in map(Path, paths):
        if not path.exists():
            raise ValueError(f"{path} does not exist")
        found = []
        for recording in _recordings(path, SEARCH_DEPTH):
            targets = _targets(recording)
            on_topic = is_bag(recording) and not targets[0].label_files
            found += of_label_topic(recording) if on_topic else targets
        if not found:
            raise ValueError(f"{path} holds no recording: expected {EXPECTED}")
        sequences += found
    return sequences


def has_labels(recording: Path) -> bool:
    """Whether there is a file or a topic that may hold some, be it readable or not."""
    if _targets(recording)[0].label_files:
        return True
    if not is_bag(recording):
        return False
    from rgbt_tracker_ros.recordings.bag_labels import label_topics

    return bool(label_topics(open_bag(recording)))


def of_label_file(file: Path, recording: Path | None = None) -> list[LabelledSequence]:
    """The targets in a file. Without a recording, a benchmark's file name says how to read its rows."""
    if not file.is_file():
        raise ValueError(f"the label file {file} does not exist")
    with suppress(ValueError):  # it is raised again when the labels are read
        if file.suffix.lower() in {".zip", ".xml"} or is_mot(read_any_table(file)):
            return _mot_targets(recording or file, file)
    if recording:
        return [LabelledSequence(recording.stem or "recording", recording, (file,))]
    kind = next((kind for kind in LABEL_FILES if file.name.lower() in kind.names), OWN)
    return [LabelledSequence(file.stem, file, (file,), kind)]


def of_label_topic(bag: Path, topic: str | None = None) -> list[LabelledSequence]:
    """The targets on this topic, or on the only one that could hold labels."""
    from rgbt_tracker_ros.recordings.bag_labels import read_bag_labels

    whole = LabelledSequence(_name_of(bag), bag, (), label_topic=topic)
    try:
        ids = list(read_bag_labels(bag, topic))
    except (ValueError, OSError):  # it is raised again when the labels are read
        return [whole]
    if len(ids) == 1:
        return [whole]
    # An id is any text, and a sequence's name becomes a file's.
    plain = all(re.fullmatch(r"[\w-]{1,64}", target) for target in ids)
    return [
        replace(whole, name=f"{whole.name}.{target if plain else number}", detection_id=target)
        for number, target in enumerate(ids, 1)
    ]


def by_recording(sequences: Iterable[LabelledSequence]) -> list[list[LabelledSequence]]:
    """The targets that are followed together. A benchmark's rules follow each by itself."""
    groups: dict[object, list[LabelledSequence]] = {}
    for sequence in sequences:
        groups.setdefault(sequence.path if sequence.kind == OWN else sequence, []).append(sequence)
    return list(groups.values())


def files_of(path: Path) -> Iterator[Path]:
    """The pictures, videos, bag parts and labels that make up a recording."""
    sources = [source for source in camera_sources(path) if source]
    for source in sources or [path]:
        yield from list_images(source) if source.is_dir() else [source]
    yield from (file for name, file in entries_of(path).items() if is_bag(file) or name == "metadata.yaml")
    yield from (file for target in _targets(path) for file in target.label_files)


def _recordings(path: Path, depth: int) -> Iterator[Path]:
    # Labels without pictures count too: they can score result files, and a loss of pictures is reported.
    entries = entries_of(path)
    labelled = any(name in entries for kind in LABEL_FILES for name in kind.names) or _otb_files(path)
    if labelled or export_in(path) or is_bag(path) or any(camera_sources(path)):
        yield path
    elif depth:
        for entry in entries.values():
            yield from _recordings(entry, depth - 1)


def _targets(path: Path) -> list[LabelledSequence]:
    name, entries = _name_of(path), entries_of(path)
    for kind in LABEL_FILES:
        if files := tuple(entries[file] for file in kind.names if file in entries):
            return [LabelledSequence(name, path, files, kind)]
    if otb := _otb_files(path):
        suffixes = [file.stem[len("groundtruth_rect") :] if len(otb) > 1 else "" for file in otb]
        return [LabelledSequence(name + s, path, (file,), OTB) for s, file in zip(suffixes, otb, strict=True)]
    inside = {f"{name}.{file.stem}": file for file in entries.values()}
    beside = (
        {f.stem: f for f in entries_of(path.parent).values() if f.name.startswith(f"{name}.")}
        if is_bag(path)
        else {}
    )
    targets = [
        LabelledSequence(n, path, (f,)) for n, f in (*inside.items(), *beside.items()) if _is_label_table(f)
    ]
    if not targets and (mot := export_in(path)):
        return _mot_targets(path, mot)
    return targets or [LabelledSequence(name, path, ())]


def _name_of(path: Path) -> str:
    return path.stem if path.is_file() else path.absolute().name


def _mot_targets(path: Path, file: Path) -> list[LabelledSequence]:
    try:
        ids = list(read_tracks(file))
    except (ValueError, OSError):  # it is raised again when the labels are read
        return [LabelledSequence(_name_of(path), path, (file,), mot_id=0)]
    return [LabelledSequence(f"{_name_of(path)}.{n}", path, (file,), mot_id=n) for n in ids]


def _otb_files(path: Path) -> list[Path]:
    return [
        f for key, f in entries_of(path).items() if key.startswith("groundtruth_rect") and f.stat().st_size
    ]


def _is_label_table(path: Path) -> bool:
    if path.suffix.lower() not in {".csv", ".tsv"} or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(TRACKER_OUTPUT)) != TRACKER_OUTPUT


def by_id(targets: Iterable[LabelledSequence]) -> dict[int, LabelledSequence]:
    """One recording's targets, under their own ids if a message can hold those, or else counted from 1."""
    given = list(targets)
    ids = [str(target.mot_id or target.detection_id) for target in given]
    if all(re.fullmatch("[1-9][0-9]{0,8}", own) for own in ids):  # in messages, 0 means no target
        return dict(zip(map(int, ids), given, strict=True))
    return dict(enumerate(given, 1))

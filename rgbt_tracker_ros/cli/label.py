"""`rgbt-tracker label`: let the segmenter label what moves in recordings, to train on."""

from __future__ import annotations

import argparse
from itertools import islice
from pathlib import Path

from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.cli.setting_flags import add_flags, read_flags
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.core.settings import describe
from rgbt_tracker_ros.dfnet import segmenter
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.recordings import find_sequences, open_recording
from rgbt_tracker_ros.recordings.layouts import camera_sources, is_bag
from rgbt_tracker_ros.recordings.sequences import has_labels
from rgbt_tracker_ros.training.labeller import Label, Labeller

HEADER = "frame,stamp,x (px),y (px),w (px),h (px)"  # without a unit, small values could be percent
FLAGS = {name: describe(DfnetSettings)[name] for name in ("device", "threads", "segmenter_weights")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="+", type=Path, help="bags, sequence folders, or folders of them")
    add(
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="where to write each recording's labels; running again resumes",
    )
    add("--tracks", type=options.positive, metavar="N", help="the most tracks to label in one recording")
    add("--at-once", type=options.positive, default=3, metavar="N", help="tracks at a time; default: 3")
    add("--calibration", type=Path, metavar="FILE", help="a file from `rgbt-tracker calibrate`")
    options.add_topic_arguments(parser)
    add_flags(parser, FLAGS)


def run(arguments: argparse.Namespace) -> None:
    sequences = find_sequences(*arguments.recordings)
    names = {each.path: each.recording_name for each in sequences}
    if len(set(names.values())) < len(names):
        raise ValueError("two of the recordings have the same name; label them into different folders")
    calibration = Calibration.load(arguments.calibration) if arguments.calibration else None
    model = segmenter.load(DfnetSettings(segmenter="always", **read_flags(arguments, FLAGS)))
    assert model is not None
    from rgbt_tracker_ros.training.detr import Detr  # once `load` has named any missing library

    labeller = Labeller(Detr(), model, arguments.at_once)
    for path, name in names.items():
        if (folder := arguments.output / name).exists():
            print(f"{name}: skipped, since {folder} exists")
            continue
        recording = open_recording(path, topics=options.topics(arguments))
        known = [each.read_labels() for each in sequences if each.path == path and has_labels(path)]
        with atomic_path(folder) as scratch:  # so that a bad place is refused before the work
            tracks = list(islice(labeller.tracks(recording, calibration, known), arguments.tracks))
            _write(scratch, path, tracks)
        print(f"{name}: {len(tracks)} tracks, {sum(map(len, tracks))} model-labelled boxes", flush=True)


def _write(folder: Path, recording: Path, tracks: list[list[Label]]) -> None:
    """A recording without a track leaves an empty folder, which marks it as done."""
    folder.mkdir()
    sources = [recording] if is_bag(recording) else filter(None, camera_sources(recording))
    for source in sources if tracks else ():
        (folder / source.name).symlink_to(source.resolve())
    prefix = f"{folder.name}." if is_bag(recording) else ""
    for number, track in enumerate(tracks, 1):
        rows = [f"{frame},{stamp:.6f}," + ",".join(f"{x:.1f}" for x in box) for frame, stamp, box in track]
        (folder / f"{prefix}model_{number:03}.csv").write_text("\n".join([HEADER, *rows, ""]))

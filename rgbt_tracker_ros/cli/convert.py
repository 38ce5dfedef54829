"""`rgbt-tracker convert`: a recording as a ROS 2 bag, or as a video for a labelling tool."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.cameras.images import size_of
from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.drawing import displayable
from rgbt_tracker_ros.recordings import Images, Labels, Recording, open_recording
from rgbt_tracker_ros.recordings.read_ahead import read_ahead
from rgbt_tracker_ros.recordings.sequences import by_id, by_recording, has_labels
from rgbt_tracker_ros.recordings.video_writer import MUXERS, write_video


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    parser.add_argument("output", type=Path, help="the new bag's folder, or an .mp4 of the first camera")
    parser.add_argument(
        "--storage", choices=("sqlite3", "mcap"), default="sqlite3", help="the bag's format; default: sqlite3"
    )
    options.add_label_argument(parser)
    options.add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames

    output = arguments.output
    if output.exists():  # it may be the thermal video, with the output forgotten
        raise ValueError(f"{output} exists, and is never overwritten; end the command with a new name")
    recording = open_recording(arguments.recording, arguments.thermal, options.topics(arguments))
    frames = tqdm(read_ahead(recording.frames()), total=len(recording), unit="frame", disable=None)
    if output.suffix.lower() in MUXERS:
        _write_first_camera(output, recording, frames)
        print(f"wrote {output}, with one picture for each frame")
        return
    labels = _labels(arguments, recording)
    with write_bag(output, arguments.storage) as write:
        write_frames(write, frames, labels)
    print(f"wrote {output}, " + ("with the labels on /labels" if labels else "without labels"))


def _labels(arguments: argparse.Namespace, recording: Recording) -> dict[int, Labels]:
    if arguments.labels == "none" or not (arguments.labels or has_labels(arguments.recording)):
        return {}
    sequences, *others = by_recording(options.sequences([arguments.recording], arguments))
    if others:
        names = ", ".join(str((s.label_files or [s.path])[0]) for s, *_ in (sequences, *others[:9]))
        raise ValueError(
            f"{arguments.recording} has {len(others) + 1} sequences; choose one, and --labels: {names}"
        )
    return {target: sequence.load(recording)[1] for target, sequence in by_id(sequences).items()}


def _write_first_camera(path: Path, recording: Recording, frames: Iterable[Images]) -> None:
    """Picture n is frame n at its full size, so boxes fit both. A frame that the camera lacks is black."""
    camera, size, written = recording.cameras.index(True), None, 0
    with write_video(path, recording.rate) as video:
        for number, _, *images in frames:
            if (image := images[camera]) is None:
                continue
            if (size := size or size_of(image)) != size_of(image):
                raise ValueError(f"the image size changes on frame {number}, which one video cannot hold")
            picture = displayable(image, 1, heat=False)
            for _ in range(written, number):
                video.append(np.zeros_like(picture))
            video.append(picture)
            written = number + 1

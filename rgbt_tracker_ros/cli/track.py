"""`rgbt-tracker track`: follow one target through a recording."""

from __future__ import annotations

import argparse
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.cli.parameter_file import read_parameters
from rgbt_tracker_ros.cli.signals import uninterrupted
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.evaluation.trace import write_csv
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.replay import Start, Step, replay, start_on_label
from rgbt_tracker_ros.recordings.video_writer import write_video


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Without this, argparse takes the box -3,20,40,60 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument
    add("recording", type=Path, help="a bag, a sequence folder, or the visible video or folder of images")
    add("thermal", type=Path, nargs="?", help="the thermal video or folder of images")
    add(
        "--box",
        metavar="X,Y,W,H",
        help="the target on the first frame; default: initial_box, or the first label",
    )
    add("--box-camera", choices=CAMERAS, help="whose image the box is in; default: visible")
    first = parser.add_mutually_exclusive_group()
    first.add_argument("--start", type=int, metavar="FRAME", help="the first frame's number, from 0")
    first.add_argument("--start-stamp", type=float, metavar="SECONDS", help="the first frame's header stamp")
    add("--frames", type=options.positive, metavar="N", help="stop after this many frames")
    add("--tracker", metavar="NAME", help=f"{options.TRACKER_HELP}; default: bit")
    add(
        "--output",
        type=Path,
        metavar="CSV",
        help="a row for each frame; default, with no other output: boxes.csv",
    )
    add("--video", type=Path, metavar="MP4", help="both cameras, with the box and the fusion weights")
    add("--bag", type=Path, metavar="FOLDER", help="a ROS 2 bag of the node's output topics")
    options.add_topic_arguments(parser)
    options.add_label_argument(parser)
    options.add_setting_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    parameters = read_parameters(arguments.params_file)
    (contender,) = options.contenders(
        [arguments.tracker or parameters.get("tracker") or "bit"], arguments, parameters
    )
    recording = open_recording(arguments.recording, arguments.thermal, options.topics(arguments))
    for camera, topic in zip(CAMERAS, getattr(recording, "topics", ()), strict=False):
        print(f"{camera} camera: {topic or 'none'}")
    start = _start(arguments, parameters, contender.only)
    if not (arguments.output or arguments.video or arguments.bag):
        arguments.output = Path("boxes.csv")
    steps = islice(
        replay(recording, contender.create(), contender.pipeline, start, contender.only), arguments.frames
    )
    expected = arguments.frames or (None if start.stamped else len(recording) - start.at)

    rate = recording.rate
    states: Counter[State] = Counter()
    fault: BaseException | None = None
    with ExitStack() as stack:
        writers = _open_outputs(stack, arguments, rate)
        try:
            for step in stack.enter_context(tqdm(steps, total=expected, unit="frame", disable=None)):
                if not states:
                    began = time.perf_counter()
                with uninterrupted():
                    for write in writers:
                        write(step)
                    states[step.result.state] += 1
        except (ValueError, KeyboardInterrupt) as error:
            if not states:
                raise
            fault = error  # the frames before a damaged one, or before Ctrl-C, are worth keeping
        with uninterrupted():
            stack.close()
    frames = states.total()
    speed = frames / rate / (time.perf_counter() - began)
    tally = ", ".join(f"{count} {state.name.lower()}" for state, count in sorted(states.items()))
    print(f"{frames} frames ({tally}) at {speed:.1f} times real time")
    for path in filter(None, (arguments.output, arguments.video, arguments.bag)):
        print(f"wrote {path}" + f", up to frame {step.number} only" * bool(fault))
    if fault:
        raise fault


def _start(arguments: argparse.Namespace, parameters: dict[str, Any], only: str | None) -> Start:
    camera = arguments.box_camera
    stamped = arguments.start_stamp is not None
    at = arguments.start_stamp if stamped else arguments.start or 0
    if not at >= 0:
        raise ValueError(f"the start must be 0 or more, not {at}")
    if arguments.box is not None:
        return Start(_box(re.findall(r"[^,;\s\[\]()]+", arguments.box), "--box"), at, stamped, camera)
    if parameters.get("initial_box") and not arguments.labels:
        box = _box(parameters["initial_box"], "initial_box")
        # Like a node, a replay takes the default, visible, to mean whichever camera there is.
        in_thermal = parameters.get("initial_camera") == "thermal"
        return Start(box, at, stamped, camera or ("thermal" if in_thermal else None))
    try:
        sequence = options.one_sequence(arguments.recording, arguments)
        recording, labels = sequence.load()
    except ValueError as error:
        raise ValueError(f"give the target with --box X,Y,W,H, as no label does: {error}") from None
    if at:
        raise ValueError("give --box too, for the frame that you start on")
    return start_on_label(sequence, recording, labels, camera or only)


def _box(values: Any, name: str) -> Box:
    try:
        return Box(*map(float, values))
    except (TypeError, ValueError):
        raise ValueError(f"{name} needs four numbers, X,Y,W,H in pixels, not {values}") from None


def _open_outputs(
    stack: ExitStack, arguments: argparse.Namespace, rate: float
) -> list[Callable[[Step], None]]:
    inputs = [arguments.recording, arguments.thermal, arguments.labels, arguments.params_file]
    options.protect(inputs, (arguments.output, arguments.video, arguments.bag))
    writers: list[Callable[[Step], None]] = []
    if arguments.output:
        if arguments.output.suffix.lower() != ".csv":
            raise ValueError(f"--output writes a .csv file, not {arguments.output}; see --video and --bag")
        add_row = stack.enter_context(write_csv(arguments.output))
        writers.append(lambda step: add_row(step.number, step.stamp, step.result))
    if arguments.video:
        video = stack.enter_context(write_video(arguments.video, rate))
        writers.append(
            lambda step: video.append(
                draw(*step.output.images, {1: step.result}, caption=f"frame {step.number}"),
                step.output.pair.time,
            )
        )
    if arguments.bag:
        from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_outputs

        add_message = stack.enter_context(write_bag(arguments.bag))
        writers.append(lambda step: write_outputs(add_message, step))
    return writers

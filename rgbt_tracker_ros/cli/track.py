"""`rgbt-tracker track`: follow targets through a recording."""

from __future__ import annotations

import argparse
import logging
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.cli.parameter_file import read_parameters
from rgbt_tracker_ros.cli.signals import uninterrupted
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.evaluation.review.report import Review
from rgbt_tracker_ros.evaluation.review.second_tracker import SecondTracker
from rgbt_tracker_ros.evaluation.trace import write_csv
from rgbt_tracker_ros.recordings import Recording, open_recording
from rgbt_tracker_ros.recordings.mot import write_mot
from rgbt_tracker_ros.recordings.replay import Replay, Start, Step, start_on_label
from rgbt_tracker_ros.recordings.sequences import by_id
from rgbt_tracker_ros.recordings.video_writer import write_video

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Without this, argparse takes the box -3,20,40,60 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument
    options.add_recording_arguments(parser)
    add(
        "--box",
        dest="places",
        action="append",
        type=lambda text: ("--box", text),
        metavar="X,Y,W,H",
        help="a target on the first frame; repeat it for several; default: initial_box, or the first labels",
    )
    add(
        "--point",
        dest="places",
        action="append",
        type=lambda text: ("--point", text),
        metavar="X,Y",
        help="like --box, for the object at this point",
    )
    add("--box-camera", choices=CAMERAS, help="the image that boxes and points are in; default: visible")
    first = parser.add_mutually_exclusive_group()
    first.add_argument("--start", type=int, metavar="FRAME", help="the first frame's number, from 0")
    first.add_argument("--start-stamp", type=float, metavar="SECONDS", help="the first frame's header stamp")
    add("--frames", type=options.positive, metavar="N", help="stop after this many frames")
    add("--tracker", metavar="NAME", help=f"{options.TRACKER_HELP}; default: bit")
    add(
        "--output",
        type=Path,
        metavar="CSV",
        help="write a row for each frame and target; boxes.csv if no output is named",
    )
    add("--video", type=Path, metavar="MP4", help="write a video of both cameras with the boxes")
    add("--mot", type=Path, metavar="FILE", help="write MOTChallenge rows to a .txt, or to a .zip for CVAT")
    add("--bag", type=Path, metavar="FOLDER", help="write a ROS 2 bag of the node's output topics")
    add(
        "--report",
        type=Path,
        metavar="HTML",
        help="write a page with the video, a timeline and the likeliest failures",
    )
    add("--compare", metavar="TRACKER", help="show in the report where this second tracker disagrees")
    options.add_topic_arguments(parser)
    options.add_label_argument(parser)
    options.add_setting_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    parameters = read_parameters(arguments.params_file)
    if arguments.compare and not arguments.report:
        raise ValueError("--compare shows its result in the report; add --report FILE.html")
    names = [arguments.tracker or parameters.get("tracker") or "bit", arguments.compare]
    contender, *second = options.contenders(list(filter(None, names)), arguments, parameters)
    recording = open_recording(arguments.recording, arguments.thermal, options.topics(arguments))
    for camera, topic in zip(CAMERAS, getattr(recording, "topics", ()), strict=False):
        print(f"{camera} camera: {topic or 'none'}")
    acquires = contender.settings.get("acquire") == "proposals"
    starts = _starts(arguments, parameters, recording, contender.only, acquires)
    if not any(_outputs(arguments)):
        arguments.output = Path("boxes.csv")
    replay = Replay(recording, contender.create(), contender.pipeline, starts, contender.only)
    first = min(start.at for start in starts.values())
    stamped = any(start.stamped for start in starts.values())
    left = len(recording) - (0 if stamped else int(first))  # at most, after a stamp
    expected = min(arguments.frames or left, left)
    review = Review(replay, contender.label, SecondTracker(second[0]) if second else None)

    frames, rate = 0, recording.rate
    states: Counter[State] = Counter()
    followed: set[int] = set()
    fault: BaseException | None = None
    with ExitStack() as stack:
        writers = _open_outputs(stack, arguments, rate)
        if arguments.report:
            writers.append(stack.enter_context(review.written(arguments.report, expected)))
        steps = tqdm(
            islice(replay, arguments.frames), total=None if stamped else expected, unit="frame", disable=None
        )
        try:
            for step in stack.enter_context(steps):
                with uninterrupted():
                    if not frames:
                        began = time.perf_counter()
                    for write in writers:
                        write(step)
                    frames, last = frames + 1, step.number
                    followed.update(step.results)
                    states.update(result.state for result in step.results.values())
        except (ValueError, KeyboardInterrupt) as error:
            if not frames:
                raise
            fault = error  # the frames before a damaged one, or before Ctrl-C, are worth keeping
            review.notice = f"The run stopped after frame {last}: {str(error) or 'it was interrupted'}"
        with uninterrupted():
            stack.close()
    speed = frames / rate / (time.perf_counter() - began)
    tally = ", ".join(f"{count} {state.name.lower()}" for state, count in sorted(states.items()))
    several = f"{len(followed)} targets: " * (len(followed) > 1)
    print(f"{frames} frames ({several}{tally}) at {speed:.1f} times real time")
    for path in filter(None, _outputs(arguments)):
        print(f"wrote {path}" + f", up to frame {last} only" * bool(fault))
    for target, refusal in replay.refusals.items():
        log.error("target %d was left out: %s", target, refusal)
    if fault:
        raise fault
    return int(bool(replay.refusals))


def _starts(
    arguments: argparse.Namespace,
    parameters: dict[str, Any],
    recording: Recording,
    only: str | None,
    acquires: bool,
) -> dict[int, Start]:
    """By each target's id."""
    camera = arguments.box_camera
    stamped = arguments.start_stamp is not None
    at = arguments.start_stamp if stamped else arguments.start or 0
    if not at >= 0:
        raise ValueError(f"the start must be 0 or more, not {at}")
    if arguments.places:
        places = (_place(re.findall(r"[^,;\s\[\]()]+", text), flag) for flag, text in arguments.places)
        return {target: Start(place, at, stamped, camera) for target, place in enumerate(places, 1)}
    if parameters.get("initial_box") and not arguments.labels:
        box = _place(parameters["initial_box"], "initial_box")
        # Like a node, a replay takes the default, visible, to mean whichever camera there is.
        in_thermal = parameters.get("initial_camera") == "thermal"
        return {1: Start(box, at, stamped, camera or ("thermal" if in_thermal else None))}
    if acquires and not arguments.labels:
        return {0: Start(None, at, stamped, camera)}
    try:
        targets = by_id(options.sequences([arguments.recording], arguments))
        labels = {target: sequence.load(recording)[1] for target, sequence in targets.items()}
    except ValueError as error:
        raise ValueError(
            f"give the target with --box X,Y,W,H or --point X,Y, as no label does: {error}. "
            "Or let the tracker find its own, with --acquire proposals"
        ) from None
    if at:
        raise ValueError("give --box too, for the frame that you start on")
    return {n: start_on_label(targets[n], recording, labels[n], camera or only) for n in targets}


def _outputs(arguments: argparse.Namespace) -> tuple[Path | None, ...]:
    return arguments.output, arguments.video, arguments.mot, arguments.bag, arguments.report


def _place(values: Any, name: str) -> Box | tuple[float, float]:
    try:
        if name == "--point":
            x, y = map(float, values)
            return x, y
        return Box(*map(float, values))
    except (TypeError, ValueError):
        form = "two numbers, X,Y" if name == "--point" else "four numbers, X,Y,W,H"
        raise ValueError(f"{name} needs {form} in pixels, not {values}") from None


def _open_outputs(
    stack: ExitStack, arguments: argparse.Namespace, rate: float
) -> list[Callable[[Step], None]]:
    inputs = [arguments.recording, arguments.thermal, arguments.labels, arguments.params_file]
    options.protect(inputs, _outputs(arguments))
    writers: list[Callable[[Step], None]] = []
    if arguments.output:
        if arguments.output.suffix.lower() != ".csv":
            raise ValueError(f"--output writes a .csv file, not {arguments.output}; see --video and --bag")
        add_row = stack.enter_context(write_csv(arguments.output))
        writers.append(lambda step: add_row(step.number, step.stamp, step.results))
    if arguments.video:
        video = stack.enter_context(write_video(arguments.video, rate))
        writers.append(lambda step: video.append_drawn(partial(_picture, step), step.output.pair.time))
    if arguments.mot:
        add_boxes = stack.enter_context(write_mot(arguments.mot))
        writers.append(lambda step: add_boxes(step.number, step.results))
    if arguments.bag:
        from rgbt_tracker_ros.recordings.bag_writer import write_bag
        from rgbt_tracker_ros.recordings.result_bag import write_outputs

        add_message = stack.enter_context(write_bag(arguments.bag))
        writers.append(lambda step: write_outputs(add_message, step))
    return writers


def _picture(step: Step) -> np.ndarray:
    return draw(*step.output.images, step.results, step.primary, caption=f"frame {step.number}")

"""`rgbt-tracker demo`: find and track the people in a generated scene, over ROS if it is there."""

from __future__ import annotations

import argparse
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, compare, score
from rgbt_tracker_ros.evaluation.outcome import Outcome
from rgbt_tracker_ros.evaluation.trace import trace_of
from rgbt_tracker_ros.pipeline import PipelineSettings
from rgbt_tracker_ros.recordings.replay import Replay, Start
from rgbt_tracker_ros.recordings.video_writer import write_video
from rgbt_tracker_ros.registry import TRACKERS, create_tracker

# Each frame's results, unless it was dropped, and its latency.
Played = list[tuple[dict[int, Result] | None, float]]
PICTURE_STEP, PICTURE_SHRINK = 5, 0.6  # the moving picture has every fifth frame, smaller


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker", choices=TRACKERS, default="bit", help="the tracker; default: bit")
    parser.add_argument(
        "--video",
        "--output",
        type=Path,
        default=Path("demo.mp4"),
        help="the video to write; default: demo.mp4",
    )
    parser.add_argument("--picture", type=Path, metavar="WEBP", help="also write a small animated image")
    parser.add_argument("--frames", type=options.positive, metavar="N", help="stop after this many frames")
    parser.add_argument(
        "--no-ros", action="store_true", help="track without a node, even if ROS is installed"
    )


def run(arguments: argparse.Namespace) -> None:
    scene = DemoScene()
    count = min(arguments.frames or len(scene), len(scene))
    if arguments.picture and arguments.picture.suffix.lower() != ".webp":
        raise ValueError(f"--picture writes a .webp file, not {arguments.picture}")
    with write_video(arguments.video, scene.rate) as video:
        played = _play(scene, count, arguments.tracker, not arguments.no_ros)
        _print_figures(played, scene)
        shown, small = dict[int, Result](), []
        for frame, (results, _) in zip(scene.frames(), played, strict=False):
            shown = shown if results is None else results
            picture = draw(frame.visible, frame.thermal, shown, caption=scene.caption(frame.stamp))
            video.append(picture)
            if arguments.picture and frame.number % PICTURE_STEP == 0:
                small.append(cv2.resize(picture, None, None, PICTURE_SHRINK, PICTURE_SHRINK, cv2.INTER_AREA))
    print(f"wrote {arguments.video}")
    if arguments.picture:
        _write_picture(arguments.picture, small)
        print(f"wrote {arguments.picture}")


def _write_picture(path: Path, frames: list[np.ndarray]) -> None:
    from PIL import Image

    first, *rest = (Image.fromarray(frame[..., ::-1]) for frame in frames)
    with atomic_path(path) as scratch:
        first.save(scratch, save_all=True, append_images=rest, duration=125, quality=40, kmax=1)


def _play(scene: DemoScene, count: int, tracker: str, wants_ros: bool) -> Played:
    settings: dict[str, Any] = {"acquire": "proposals"}
    if not tracker.endswith("-paper"):  # which search for nothing
        settings["give_up_time"] = 2.4  # the passer-by leaves for good, and in smoke anyone could be them
    if wants_ros:
        try:
            from rgbt_tracker_ros.demo.playback import play
        except ImportError as error:
            print(f"No ROS 2 here ({error}).")
        else:
            print(f"Publishing {count} frames to a {tracker} node over DDS.", flush=True)
            return play(list(islice(scene.frames(), count)), tracker, settings, scene.rate)
    print(f"Tracking {count} frames with {tracker} in this process.", flush=True)
    steps = Replay(scene, create_tracker(tracker, **settings), PipelineSettings(), {0: Start(None)})
    return [(step.results, step.latency) for step in islice(steps, count)]


def _print_figures(played: Played, scene: DemoScene) -> None:
    answers = {number: results for number, (results, _) in enumerate(played) if results is not None}
    if not answers:
        raise ValueError("the node gave no result; see its log above")
    owners: dict[int, int | None] = {}  # the person that each track began on
    frames: Counter[bool] = Counter()  # on which a person's track says TRACKING, by whether it is on them
    for number, results in answers.items():
        for target, result in results.items():
            overlaps = iou(result.box, scene.people(number))
            owner = owners.setdefault(target, int(overlaps.argmax()) if overlaps.max() > 0.3 else None)
            if owner is not None and result.state == State.TRACKING:
                frames[overlaps[owner] > 0.3] += 1
    people = [owner for owner in owners.values() if owner is not None]
    print(
        f"found     {len(set(people))} of the 3 people with {len(people)} ids, "
        f"and gave {len(owners) - len(people)} to other things, such as the fire"
    )
    print(f"identity  {frames[True]} of their {frames.total()} TRACKING boxes are on the right person")
    if walker := next((target for target, owner in owners.items() if owner == 0), None):
        _print_accuracy({n: results[walker] for n, results in answers.items() if walker in results}, scene)
    latencies = [played[number][1] for number in answers]
    median, slow = np.percentile(latencies[len(answers) > 1 :], (50, 99)) * 1e3  # without the start
    print(
        f"latency   median {median:.1f} ms, 99th percentile {slow:.1f} ms; "
        f"{len(played) - len(answers)} frames dropped"
    )


def _print_accuracy(results: dict[int, Result], scene: DemoScene) -> None:
    """Of the walker's track, from its first frame on."""
    trace = trace_of((number, number / scene.rate, result, 0.0) for number, result in results.items())
    outcome, rules = Outcome("demo", "own"), BENCHMARKS["own"]
    outcome.match(trace, scene.labels()[min(results) : max(results) + 1], "the demo")
    assert outcome.matched is not None and outcome.labels
    scores = score(outcome.matched, outcome.labels, rules)
    overlap = compare(outcome.matched["box"], outcome.labels, rules)[0][outcome.labels.present]
    print(
        f"accuracy  the walker's mean IoU {overlap.mean():.2f}, success {scores.success:.2f}, "
        f"precision {scores.precision:.2f}"
    )
    if hidden := scores.absent_frames:
        print(
            f"honesty   says TRACKING on {scores.false_tracking_frames} of the {hidden} frames behind the van"
        )

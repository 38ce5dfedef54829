"""`rgbt-tracker demo`: track a walker through a generated scene, over ROS if it is there."""

from __future__ import annotations

import argparse
from itertools import islice
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.cli import options
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, compare, score
from rgbt_tracker_ros.evaluation.outcome import Outcome
from rgbt_tracker_ros.evaluation.trace import trace_of
from rgbt_tracker_ros.pipeline import PipelineSettings
from rgbt_tracker_ros.recordings import Labels
from rgbt_tracker_ros.recordings.replay import Replay, Start
from rgbt_tracker_ros.recordings.video_writer import write_video
from rgbt_tracker_ros.registry import TRACKERS, create_tracker

Played = list[tuple[Result | None, float]]  # each frame's result, unless it was dropped, and latency


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker", choices=TRACKERS, default="bit", help="default: bit")
    parser.add_argument("--video", "--output", type=Path, default=Path("demo.mp4"), help="default: demo.mp4")
    parser.add_argument("--frames", type=options.positive, metavar="N", help="stop after this many frames")
    parser.add_argument("--no-ros", action="store_true", help="run in this process even if ROS is there")


def run(arguments: argparse.Namespace) -> None:
    scene = DemoScene()
    count = min(arguments.frames or len(scene), len(scene))
    labels = scene.labels()[:count]
    with write_video(arguments.video, scene.rate) as video:
        played = _play(scene, count, labels.first[1], arguments.tracker, not arguments.no_ros)
        _print_figures(played, labels, scene.rate)
        shown: dict[int, Result] = {}
        for frame, (result, _) in zip(scene.frames(), played, strict=False):
            shown = {1: result} if result else shown
            video.append(draw(frame.visible, frame.thermal, shown, caption=scene.caption(frame.stamp)))
    print(f"wrote {arguments.video}")


def _play(scene: DemoScene, count: int, box: Box, tracker: str, wants_ros: bool) -> Played:
    if wants_ros:
        try:
            from rgbt_tracker_ros.demo.playback import play
        except ImportError as error:
            print(f"No ROS 2 here ({error}).")
        else:
            print(f"Publishing {count} frames to a {tracker} node over DDS.")
            print("Its first start compiles the tracker, which takes a while.", flush=True)
            return play(list(islice(scene.frames(), count)), box, tracker, scene.rate)
    print(f"Tracking {count} frames with {tracker} in this process.", flush=True)
    steps = Replay(scene, create_tracker(tracker), PipelineSettings(), {1: Start(box)})
    return [(step.results[1], step.latency) for step in islice(steps, count)]


def _print_figures(played: Played, labels: Labels, rate: float) -> None:
    trace = trace_of((n, n / rate, result, latency) for n, (result, latency) in enumerate(played) if result)
    if not len(trace):
        raise ValueError("the node gave no result; see its log above")
    outcome, rules = Outcome("demo", "own"), BENCHMARKS["own"]
    outcome.match(trace, labels, "the demo")
    assert outcome.matched is not None and outcome.labels
    scores = score(outcome.matched, outcome.labels, rules)
    overlap = compare(outcome.matched["box"], outcome.labels, rules)[0][outcome.labels.present]
    median, slow = np.percentile(trace["latency"][len(trace) > 1 :], (50, 99)) * 1e3  # without the start
    print(
        f"accuracy  mean IoU {overlap.mean():.2f}, success {scores.success:.2f}, "
        f"precision {scores.precision:.2f}"
    )
    if hidden := scores.absent_frames:
        print(
            f"honesty   says TRACKING on {scores.false_tracking_frames} of the {hidden} frames behind the van"
        )
    print(
        f"latency   median {median:.1f} ms, 99th percentile {slow:.1f} ms; "
        f"{len(played) - len(trace)} frames dropped"
    )

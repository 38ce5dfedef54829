"""The time of the command's own paths against image size: start-up, replay, video, calibration and --help.

    python benchmarks/commands.py bit dfnet

Each size gets a raw bag of the generated scene of speed.py. "replay" is the time of a frame, from the bag to
its CSV row; "+ video" also draws and encodes it; "drawing" alone is what the node's debug image costs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from replay import replay
from speed import CASES, pairs

from rgbt_tracker_ros.cli.main import COMMANDS
from rgbt_tracker_ros.drawing import draw
from rgbt_tracker_ros.recordings import Images
from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames

FRAMES, RATE = 40, 30


def seconds(*words):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "rgbt_tracker_ros", *words], check=True, capture_output=True)
    return time.perf_counter() - began


def measure(case, trackers, folder):
    bag, (*images, box) = f"{folder}/bag", next(pairs(*case, 1, 1))
    with write_bag(Path(bag)) as write:
        scene = enumerate(pairs(*case, FRAMES, FRAMES))
        write_frames(write, (Images(number, number / RATE, *pair[:2]) for number, pair in scene))
    began = time.perf_counter()
    for _ in range(FRAMES):
        draw(*images, {})
    drawing = 1e3 * (time.perf_counter() - began) / FRAMES
    calibration = seconds("calibrate", bag, "--output", f"{folder}/calibration.json")
    print("{}x{}, {} px:".format(*case), f"drawing {drawing:.1f} ms, calibrate {calibration:.1f} s")
    for tracker in trackers:
        speed, whole, *_ = replay(bag, box, tracker)
        filmed = replay(bag, box, tracker, "--video", f"{folder}/video.mp4")[0]
        print(
            f"  {tracker:12} start-up {whole - FRAMES / RATE / speed:.1f} s, "
            f"replay {1e3 / RATE / speed:.1f} ms, + video {1e3 / RATE / filmed:.1f} ms",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trackers", nargs="+")
    arguments = parser.parse_args()
    print("--help:", ", ".join(f"{name} {seconds(name, '--help'):.2f} s" for name in COMMANDS))
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            measure(case, arguments.trackers, folder)


if __name__ == "__main__":
    main()

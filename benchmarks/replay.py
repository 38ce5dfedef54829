"""How fast `rgbt-tracker track` replays a 640x480 bag, and whether a longer bag takes more memory.

    python benchmarks/replay.py [--tracker bit] [--storage sqlite3 mcap]

The bags hold the demo scene (bgr8 and mono16 at 30 Hz), played to and fro. The long one takes 4.6 GB of
temporary space at the default length. Targets: 10 times real time, and the same memory for both.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames


def record(bag, storage, count):
    scene = DemoScene()
    last = len(scene) - 1
    frames = (
        scene[last - abs(number % (2 * last) - last)]._replace(number=number, stamp=number / scene.rate)
        for number in range(count)
    )
    with write_bag(Path(bag), storage) as write:
        write_frames(write, frames)


def replay(bag, box, tracker, *options):
    """The speed that the command reports, its whole time in seconds, its CPU time, and its peak MB."""
    box = ",".join(map(str, box))
    command = [sys.executable, "-m", "rgbt_tracker_ros", "track", bag, "--box", box, "--tracker", tracker]
    began = time.perf_counter()
    with subprocess.Popen([*command, "--output", f"{bag}.csv", *options], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the replay failed")
    speed = float(re.search(r"([\d.]+) times real time", printed)[1])
    return speed, time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--storage", nargs="+", default=["sqlite3", "mcap"])
    parser.add_argument("--frames", type=int, default=300, help="of the short bag")
    arguments = parser.parse_args()
    box = DemoScene().labels().first[1]
    print("storage  frames  x real time  with start-up  CPU ms a frame, with start-up  peak MB")
    for storage in arguments.storage:
        for count in (arguments.frames, 10 * arguments.frames):
            with tempfile.TemporaryDirectory() as folder:
                bag = f"{folder}/bag"
                record(bag, storage, count)
                replay(bag, box, arguments.tracker, "--frames", "2")  # so that nothing is compiled below
                speed, seconds, cpu, peak = replay(bag, box, arguments.tracker)
            whole = count / DemoScene.rate / seconds
            print(
                f"{storage:8}{count:7}{speed:13.1f}{whole:15.1f}{1e3 * cpu / count:31.2f}{peak:9.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()

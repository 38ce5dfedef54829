"""Time `rgbt-tracker track` on generated recordings of two cameras at 30 Hz.

    scripts/run python benchmarks/command.py replay [--only REGEX] [--tracker bit]

start   The seconds from the command to its end, for one frame, and for --help.
replay  Times real time as the command reports it, for each kind of input and output. The last row is ten
        times as long as the first, to show that memory does not grow; it takes 4.6 GB of temporary space.
busy    The same on an idle computer, and beside one busy process on each core.
"""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import NamedTuple

import cv2
import numpy as np
import workload
from workload import HD, QQVGA, RATE, UHD, Cameras

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag
from rgbt_tracker_ros.recordings.video_writer import write_video


class Case(NamedTuple):
    cameras: Cameras = Cameras()
    form: str = "sqlite3"  # or mcap, mp4, or jpg for folders of images
    options: str = ""
    frames: int = 300

    def __str__(self):
        return f"{self.cameras}, {self.form}" + f", `{self.options}`" * bool(self.options)


REPLAYS = [
    Case(),
    Case(form="mcap"),
    *(Case(Cameras(targets=count)) for count in (8, 16)),
    *(Case(Cameras(codec=codec)) for codec in ("jpeg", "h264")),
    Case(Cameras(codec="h264"), "mp4"),
    Case(Cameras(codec="jpeg"), "jpg"),
    *(Case(options=each) for each in ("--acquire proposals", "--video o.mp4", "--report o.html", "--bag o")),
    Case(Cameras(QQVGA)),
    *(Case(Cameras(HD, codec=codec), frames=120) for codec in ("raw", "jpeg", "h264")),
    *(Case(Cameras(UHD, codec=codec), frames=60) for codec in ("raw", "jpeg", "h264")),
    Case(Cameras(UHD, codec="h264"), "mp4", frames=60),
]


@contextmanager
def recorded(case):
    """A temporary folder, with the recording in it as `input`."""
    write = {"mp4": _write_videos, "jpg": _write_images}.get(case.form, _write_bag)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as child:  # or the command would inherit this process's peak memory
            child.submit(write, Path(folder, "input"), case).result()
        yield folder


def _write_bag(path, case):
    topic = "image_raw" if case.cameras.codec == "raw" else "image_raw/compressed"
    with write_bag(path, case.form) as write:
        for frame, pair in enumerate(islice(case.cameras.messages(messages), case.frames)):
            stamp = SECOND + frame * SECOND // RATE
            for camera, message in zip(CAMERAS, pair, strict=True):
                message.header = messages.header(stamp)
                write(f"/{camera}/{topic}", message, stamp)


def _write_videos(path, case):
    with ExitStack() as stack:
        videos = [stack.enter_context(write_video(path / f"{camera}.mp4", RATE)) for camera in CAMERAS]
        for visible, thermal in islice(cycle(case.cameras.images()), case.frames):
            videos[0].append(visible)
            videos[1].append(cv2.cvtColor(thermal, cv2.COLOR_GRAY2BGR))


def _write_images(path, case):
    for frame, images in enumerate(islice(cycle(case.cameras.images()), case.frames)):
        for camera, image in zip(CAMERAS, images, strict=True):
            (path / camera).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path / camera / f"{frame}.jpg"), image)


def command(folder, *words):
    """What it prints, its seconds, and its use of resources."""
    began = time.perf_counter()
    words = [sys.executable, "-m", "rgbt_tracker_ros", *words]
    with Popen(words, cwd=folder, stdout=PIPE, stderr=STDOUT, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed:\n{printed}")
    return printed, time.perf_counter() - began, usage


def track(folder, case, tracker, *options):
    boxes = ("--box={},{},{},{}".format(*case.cameras.box(n)) for n in range(case.cameras.targets))
    return command(folder, "track", "input", "--tracker", tracker, *boxes, *options)


def speed_in(printed):
    return float(re.search(r"([\d.]+) times real time", printed)[1])


def start(arguments):
    case = Case(frames=2)
    with recorded(case) as folder:
        runs = {
            "`track --help`": lambda: command(folder, "track", "--help"),
            "`track`, one frame of a bag": lambda: track(folder, case, arguments.tracker, "--frames", "1"),
        }

        def measure(run):
            seconds = [run()[1] for _ in range(5)]
            return {"First, s": f"{seconds[0]:.2f}", "Later, s": f"{np.median(seconds[1:]):.2f}"}

        workload.print_rows(runs, measure, arguments.only)


def replay(arguments):
    def measure(case):
        with recorded(case) as folder:
            one = track(folder, case, arguments.tracker, "--frames", "1")[2]
            printed, _, usage = track(folder, case, arguments.tracker, *case.options.split())
        cpu = usage.ru_utime + usage.ru_stime - one.ru_utime - one.ru_stime
        return {
            "Times real time": speed_in(printed),
            "CPU a frame, ms": f"{1e3 * cpu / case.frames:.1f}",
            "Peak MB": round(usage.ru_maxrss / 1024),
        }

    cases = {str(case): case for case in REPLAYS} | {"The first, 3000 frames": Case(frames=3000)}
    workload.print_rows(cases, measure, arguments.only)


def busy(arguments):
    def measure(case):
        speeds = [[], []]
        with recorded(case) as folder:
            for processes in (0, 1) * 3:
                with workload.busy(processes):
                    speeds[processes].append(speed_in(track(folder, case, arguments.tracker)[0]))
        idle, loaded = np.median(speeds, axis=1)
        return {"Times real time, idle": idle, "Busy": loaded, "Slower by": f"{idle / loaded:.1f}"}

    workload.print_rows({arguments.tracker: Case()}, measure, "")


if __name__ == "__main__":
    arguments = workload.argument_parser(__doc__, start, replay, busy).parse_args()
    globals()[arguments.measurement](arguments)

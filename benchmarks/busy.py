"""Updates a second on an idle computer, and beside one busy process on each core.

    python benchmarks/busy.py bit dfnet

Idle and busy rounds alternate, and each figure is the median round's.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, nullcontext

import numpy as np
from speed import pairs

from rgbt_tracker_ros import create_tracker

FRAMES = 100


@contextmanager
def busy_cores():
    with ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, [core])
        yield


def seconds(tracker, frames):
    tracker.init(*frames[0])
    times = [time.perf_counter()]
    for visible, thermal, _ in frames[1:]:
        tracker.update(visible, thermal)
        times.append(time.perf_counter())
    return np.diff(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trackers", nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    frames = list(pairs(640, 480, 40, FRAMES, FRAMES))
    print(f"{'':12}{'idle /s':>10}{'busy /s':>10}{'slower by':>11}{'busy 99%, ms':>14}")
    for name in arguments.trackers:
        tracker, rounds = create_tracker(name), {nullcontext: [], busy_cores: []}
        for load in list(rounds) * arguments.rounds:
            with load():
                rounds[load].append(seconds(tracker, frames))
        idle, busy = (1 / np.median(np.mean(times, 1)) for times in rounds.values())
        slowest = 1e3 * np.percentile(rounds[busy_cores], 99)
        print(f"{name:12}{idle:10.1f}{busy:10.1f}{idle / busy:11.2f}{slowest:14.0f}", flush=True)


if __name__ == "__main__":
    main()

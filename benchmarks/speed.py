"""The CPU time of an update on one core, beside NanoTrack.

    python benchmarks/speed.py DATA [--tracker bit dfnet] [--tables video sizes targets]

video    The first frames of each target in real video, without decoding. The trackers take turns on each.
sizes    Generated scenes from 160x120 to 4K. The target is tracked, and then removed and searched for.
targets  Generated 640x480 video with 1, 8 and 16 targets, in a process for each.
"""

import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
from common import data_parser, held_out, print_table, title_of
from threadpoolctl import threadpool_limits
from workload import HD, LAP, QQVGA, RATE, UHD, VGA, Cameras

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.evaluation.peers import one_picture
from rgbt_tracker_ros.recordings import find_sequences

# The sets, and the most frames of each target.
VIDEO = {
    "Both cameras, `rgbt`": (("rgbt",), 600),
    "One camera, `drone` and `ground`": (("drone", "ground"), 100),
}
TARGET_COUNTS = 1, 8, 16


class TinyTarget(Cameras):
    def box(self, target, frame=0):
        return Box.around(super().box(target, frame).centre, (10, 10))


SIZES = Cameras(QQVGA), Cameras(VGA), Cameras(HD), TinyTarget(HD), Cameras(UHD)


def create(label, arguments):
    tracker = held_out(label, "", arguments).create()
    threadpool_limits(1)
    cv2.setNumThreads(1)
    return tracker


def milliseconds(call, *inputs):
    began = time.process_time()
    call(*inputs)
    return 1e3 * (time.process_time() - began)


def time_updates(labels, frames, box, arguments):
    """For each frame after the first, the time of each tracker. NanoTrack's blend is not timed."""
    trackers, times = [create(label, arguments) for label in labels], []
    for number, (visible, thermal, stamp) in enumerate(frames):
        blend = one_picture(visible, thermal)[0]
        inputs = [(blend, None) if label == "nano" else (visible, thermal) for label in labels]
        turns = list(zip(trackers, inputs, strict=True))
        if number:
            times.append([milliseconds(tracker.update, *images, stamp) for tracker, images in turns])
        else:
            for tracker, images in turns:
                tracker.init(*images, box, stamp)
    return np.array(times)


def video_table(arguments):
    rows = []
    for title, (sets, most) in VIDEO.items():
        times = []
        for sequence in find_sequences(*(arguments.data / kind for kind in sets)):
            recording, labels = sequence.load()
            first, box = labels.first
            count = min(arguments.frames or most, labels.keys[-1] - first + 1)
            frames = [  # decoded first, or the decoder's threads would be timed too
                (visible, None if thermal is None else grey(thermal), stamp)
                for _, stamp, visible, thermal in islice(recording.frames(first), count)
            ]
            times.append(time_updates([*arguments.tracker, "nano"], frames, box, arguments))
        times = np.vstack(times)
        means, slowest = times.mean(0), np.percentile(times, 99, 0)
        for label, mean, slow in zip([*arguments.tracker, "nano"], means, slowest, strict=True):
            figures = f"{1e3 / mean:.0f}", f"{means[-1] / mean:.2f}", f"{slow / mean:.1f}"
            rows.append([title, title_of(label), *figures])
    header = "Video", "Tracker", "Updates a second", "Speed against NanoTrack", "Slowest 1% against the mean"
    print_table(header, rows)


def sizes_table(arguments):
    labels, rows = [*arguments.tracker, "nano"], []
    for cameras in SIZES:
        (width, height), box = cameras.size, cameras.box(0)
        thermal_size = min(width, 640), min(width, 640) * height // width
        images = enumerate(chain(cameras.images(), cameras._replace(targets=0).images()))
        frames = ((visible, cv2.resize(thermal, thermal_size), n / RATE) for n, (visible, thermal) in images)
        tracking, searching = np.split(time_updates(labels, frames, box, arguments), [LAP - 1])
        cells = map("{:.1f}; {:.1f}".format, tracking.mean(0), searching.mean(0))
        sizes = (
            f"{across:.0f}\N{MULTIPLICATION SIGN}{down:.0f}" for across, down in (cameras.size, box.size)
        )
        rows.append([*sizes, *cells])
    print_table(["Image", "Target", *(f"{title_of(label)}, ms" for label in labels)], rows)


def time_targets(label, count, arguments):
    """The time of a frame, and the process's resident memory."""
    cameras, tracker = Cameras(VGA, count), create(label, arguments)
    frames = cameras.images()
    tracker.watch(*next(frames))
    for target in range(count):
        tracker.add(cameras.box(target))
    times = [milliseconds(tracker.watch, *images) for images in frames]
    megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
    return f"{np.mean(times):.1f} ms, {megabytes:.0f} MB"


def targets_table(arguments):
    def in_new_process(*inputs):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(time_targets, *inputs, arguments).result()

    rows = ([count, *(in_new_process(name, count) for name in arguments.tracker)] for count in TARGET_COUNTS)
    print_table(["Targets", *map(title_of, arguments.tracker)], rows)


TABLES = {"video": video_table, "sizes": sizes_table, "targets": targets_table}


def main():
    parser = data_parser(__doc__)
    parser.add_argument(
        "--tracker", nargs="+", default=["bit", "dfnet"], help="as for `rgbt-tracker evaluate`"
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--frames", type=int, help="the most of each target in real video")
    parser.set_defaults(models=None)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for name in arguments.tables:
        TABLES[name](arguments)


if __name__ == "__main__":
    main()

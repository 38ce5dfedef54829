"""The CPU time of an update on one core, beside NanoTrack.

    python benchmarks/speed.py DATA [--tracker bit dfnet] [--tables targets sizes video]

video    The first frames of each target in real video, without decoding. The trackers take turns on each.
sizes    Generated scenes from 160x120 to 4K. The target is tracked, and then removed and searched for.
targets  Generated 640x480 video with 1, 8 and 16 targets, in a process for each.
"""

import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import cv2
import numpy as np
from common import data_parser, held_out, print_table, title_of
from threadpoolctl import threadpool_limits

from rgbt_tracker_ros.cameras.images import grey
from rgbt_tracker_ros.evaluation.peers import one_picture
from rgbt_tracker_ros.recordings import find_sequences

# The sets, and the most frames of each target.
VIDEO = {
    "Both cameras, `rgbt`": (("rgbt",), 600),
    "One camera, `drone` and `ground`": (("drone", "ground"), 100),
}
# The image's width and height, and the target's side.
CASES = (160, 120, 6), (640, 480, 40), (1920, 1080, 6), (1920, 1080, 400), (3840, 2160, 800)
SHOWN, HIDDEN = 100, 40  # frames
TARGET_COUNTS = 1, 8, 16


def pattern(rng, width, height, grain, low, high):
    noise = rng.integers(low, high, (height // grain + 2, width // grain + 2, 3), np.uint8)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)


def pairs(width, height, side, count, shown, seed=0):
    """Each frame's images and true box: a bright target that circles over a noisy background."""
    rng = np.random.default_rng(seed)
    ground = pattern(rng, width, height, width // 50, 40, 160)
    grounds = [cv2.add(ground, rng.integers(0, 4, ground.shape, np.uint8)) for _ in range(3)]
    target = pattern(rng, side, side, max(side // 6, 2), 120, 256)
    for number in range(count):
        turn, radius = number / 25, min(2 * side, (height - side) / 3)
        x, y = (
            round((length - side) / 2 + radius * f(turn)) for length, f in ((width, np.cos), (height, np.sin))
        )
        visible = grounds[number % 3].copy()
        if number < shown:
            visible[y : y + side, x : x + side] = target
        yield visible, cv2.cvtColor(visible, cv2.COLOR_BGR2GRAY), (x, y, side, side)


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
    for case in CASES:
        scene = enumerate(pairs(*case, 1 + SHOWN + HIDDEN, 1 + SHOWN))
        frames = ((visible, thermal, number / 30) for number, (visible, thermal, _) in scene)
        times = time_updates(labels, frames, next(pairs(*case, 1, 1))[2], arguments)
        cells = map("{:.1f}; {:.1f}".format, times[:SHOWN].mean(0), times[SHOWN:].mean(0))
        rows.append(["{}\N{MULTIPLICATION SIGN}{}".format(*case), f"{case[2]} px", *cells])
    print_table(["Image", "Target", *(f"{title_of(label)}, ms" for label in labels)], rows)


def time_targets(label, count, arguments):
    """The time of a frame, and the process's peak memory."""
    rng, tracker, times = np.random.default_rng(0), create(label, arguments), []
    ground = pattern(rng, 640, 480, 12, 40, 160)
    looks = [pattern(rng, 40, 60, 6, 0, 256) for _ in range(max(TARGET_COUNTS))]
    for number in range(1 + SHOWN):
        visible = cv2.add(ground, rng.integers(0, 4, ground.shape, np.uint8))
        sway = round(30 * np.sin(number / 20))
        boxes = [(60 + 150 * (i % 4) + sway, 30 + 110 * (i // 4), 40, 60) for i in range(len(looks))]
        for (x, y, width, height), look in zip(boxes, looks, strict=True):
            visible[y : y + height, x : x + width] = look
        times.append(milliseconds(tracker.watch, visible, grey(visible)))
        for box in boxes[len(tracker.results) : count]:
            tracker.add(box)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return f"{np.mean(times[1:]):.1f} ms, {megabytes:.0f} MB"


def targets_table(arguments):
    def in_new_process(*inputs):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(time_targets, *inputs, arguments).result()

    rows = ([count, *(in_new_process(name, count) for name in arguments.tracker)] for count in TARGET_COUNTS)
    print_table(["Targets", *map(title_of, arguments.tracker)], rows)


# The memory is measured first, because a new process inherits its parent's peak.
TABLES = {"targets": targets_table, "sizes": sizes_table, "video": video_table}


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
    for name, table in TABLES.items():
        if name in arguments.tables:
            table(arguments)


if __name__ == "__main__":
    main()

"""How many images reach a node, and how late, from cameras that have Fast DDS's default settings.

    scripts/run python benchmarks/node_delivery.py [--seconds 5] [--source ANOTHER_CHECKOUT]

The cameras are this process. They send colour and 16-bit thermal images at 30 Hz, with no XML profile, while
the node follows a target. "Busy" adds two spinning processes for each core. The latency runs from a frame's
stamp, as it is sent, to the publishing of its target.
"""

import argparse
import itertools
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
from node_latency import clip
from rclpy.logging import LoggingSeverity
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rgbt_tracker_ros.msg import Target

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.demo.harness import Harness, figures
from rgbt_tracker_ros.nodes.outputs import messages
from rgbt_tracker_ros.nodes.reader import Reader

RATE = 30
SIZES = {"vga": ((640, 480), (640, 480)), "hd": ((1920, 1080), (640, 512))}
QOS = {"best_effort": qos_profile_sensor_data, "reliable": 10}
LOADS = {"idle": 0, "busy": 2 * len(os.sched_getaffinity(0))}  # spinning processes
STALE_TIME = 0.5  # the node's default


@contextmanager
def spinning(count):
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"])).kill
            )
        yield


def stream(rig, frames, seconds):
    """Returns when each stamp was sent."""
    sent, begin = {}, time.monotonic()
    for count, images in enumerate(itertools.islice(frames, round(seconds * RATE))):
        rig.spin(begin + count / RATE - time.monotonic())
        header = messages.header(time.time_ns())
        sent[stamp_of(header.stamp)] = time.monotonic()
        for publisher, message in zip(rig.cameras.values(), images, strict=True):
            message.header = header
            publisher.publish(message)
    return sent


def received(rig):
    """The node's own count of visible images, once those on their way have come."""
    rig.spin(0.3)
    return int(figures(rig.diagnosis(part="visible camera"))["received"])


@contextmanager
def answers_of(rig):
    """For each stamp, its first target's age in seconds when it was published, and its state."""
    answers = {}

    def note(target, published):
        stamp = stamp_of(target.header.stamp)
        answers.setdefault(stamp, ((published - stamp) / SECOND, target.state))

    with closing(Reader(rig.node, Target, "rgbt_tracker/target", note, QoSProfile(depth=200))):
        yield answers


def measure(size, qos, arguments):
    frames, box = clip(SIZES[size])
    with Harness(large_images=False) as rig, answers_of(rig) as answers:
        node = [sys.executable, "-m", "rgbt_tracker_ros.nodes.main"]
        rig.node.get_logger().set_level(LoggingSeverity.ERROR)  # the node mends the QoS mismatch
        rig.launch(["env", "-C", arguments.source, *node], initial_box=box.tolist())
        rig.connect(QOS[qos])
        stream(rig, itertools.repeat(next(frames)), 0.3)
        total = received(rig)
        for load in arguments.load:
            with spinning(LOADS[load]):
                sent = stream(rig, frames, arguments.seconds)
            before, total = total, received(rig)
            heard = [answers[stamp] for stamp in sent if stamp in answers]
            stale = sum(age > STALE_TIME and state == Target.TRACKING for age, state in heard)
            median, slowest = 1000 * np.percentile([age for age, _ in heard] or [np.nan], (50, 99))
            width, height = SIZES[size][0]
            print(
                f"| {width}x{height} | {qos} | {load} | {(total - before) / len(sent):.0%} "
                f"| {median:.0f}, {slowest:.0f} | {stale} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    parser.add_argument("--source", default=".", help="the checkout whose node is measured")
    for name, choices in {"size": SIZES, "qos": QOS, "load": LOADS}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    arguments = parser.parse_args()
    print("| Visible | QoS | Computer | Reach the node | Latency: median, 99% (ms) | Stale but TRACKING |")
    print("|---|---|---|---|---|---|")
    for size, qos in itertools.product(arguments.size, arguments.qos):
        measure(size, qos, arguments)


if __name__ == "__main__":
    main()

"""A node that follows eight targets in two 640x480 cameras at 30 Hz, over DDS with its default settings.

    scripts/run python benchmarks/node_targets.py [--seconds 20] [--targets 8] [--tracker bit]

The cameras are this process. The latency runs from the sending of a frame to the receipt of its ~/targets.
"""

import argparse
import itertools
import time

import cv2
import numpy as np
from node_delivery import RATE, stream
from rgbt_tracker_ros.msg import Target

from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.demo.harness import Harness, figures
from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.messages import read_box
from rgbt_tracker_ros.nodes.outputs import messages

WIDTH, HEIGHT = 40, 60  # of each target
LAP = 60  # frames


def place(target, frame):
    """Each target circles in its own cell of a 4x4 grid."""
    angle = 2 * np.pi * frame / LAP + target
    x, y = 60 + 160 * (target % 4) + 30 * np.cos(angle), 30 + 120 * (target // 4) + 20 * np.sin(angle)
    return Box(round(x), round(y), WIDTH, HEIGHT)


def lap(count):
    rng, scene = np.random.default_rng(0), DemoScene()[0]
    backgrounds = [cv2.resize(image, (640, 480)) for image in (scene.visible, scene.thermal)]
    looks = [cv2.resize(rng.random((10, 7, 3)), (WIDTH, HEIGHT)) for _ in range(count)]
    warmest, span = int(scene.thermal.max()), int(np.ptp(scene.thermal))
    for frame in range(LAP):
        visible, thermal = (
            cv2.add(image, rng.integers(0, 3, image.shape, image.dtype)) for image in backgrounds
        )
        for target, look in enumerate(looks):
            x, y, _, _ = place(target, frame)
            visible[y : y + HEIGHT, x : x + WIDTH] = 255 * look
            thermal[y : y + HEIGHT, x : x + WIDTH] = warmest - 0.4 * span * look[..., 0]
        yield [messages.image(messages.header(0), image) for image in (visible, thermal)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--targets", type=int, default=8, choices=range(1, 17))
    parser.add_argument("--tracker", default="bit")
    arguments = parser.parse_args()
    frames = itertools.cycle(list(lap(arguments.targets)))
    with Harness(large_images=False) as rig:
        rig.launch(tracker=arguments.tracker)
        rig.connect()
        arrays = rig.listen("targets")
        rig.target_at(*stream(rig, frames, 1 / RATE))
        for target in range(arguments.targets):
            answer = rig.add_target(place(target, 0))
            assert answer.success, answer.message
        cpu, begin = rig.usage()[0], time.monotonic()
        sent = stream(rig, frames, arguments.seconds)
        load = (rig.usage()[0] - cpu) / (time.monotonic() - begin)
        node, memory = figures(rig.diagnosis()), rig.usage()[1]

    firsts = {stamp_of(heard.message.header.stamp): heard for heard in reversed(arrays)}
    heard = [(frame, firsts[stamp], sent[stamp]) for frame, stamp in enumerate(sent, 1) if stamp in firsts]
    held = [
        target.state == Target.TRACKING and iou(read_box(target.box), place(index, frame)) > 0.5
        for frame, array, _ in heard
        for index, target in enumerate(array.message.targets)
    ]
    median, slowest = 1000 * np.percentile([array.time - moment for _, array, moment in heard], (50, 99))
    print(f"{arguments.tracker}, {arguments.targets} targets, 640x480 at {RATE} Hz")
    print(f"  dropped       {len(sent) - len(heard)} of {len(sent)} frames")
    print(f"  on target     {sum(held) / (len(heard) * arguments.targets):.1%}")
    print(f"  end to end    median {median:.1f} ms, 99% {slowest:.1f} ms")
    print(f"  update        median {node['update median (ms)']} ms")
    print(f"  load          {load:.2f} of a core, {memory / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

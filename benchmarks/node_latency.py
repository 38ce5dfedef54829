"""A node's latency, drops and load over real DDS.

    scripts/run python benchmarks/node_latency.py [--seconds 20] [--only small vga hd 4k overload]

The cameras are this process, on the same computer. "In the node" runs from a pair's arrival to the published
target, over the last 600 outputs, as in /diagnostics; "end to end" adds DDS both ways.
"""

import argparse
import itertools
import time

import cv2
import numpy as np
from rclpy.qos import qos_profile_sensor_data
from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.srv import InitTarget

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.demo.harness import Harness, figures
from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.nodes.outputs import messages

# name: visible size, thermal size, rate in Hz
CASES = {
    "small": ((160, 120), (160, 120), 30),
    "vga": ((640, 480), (640, 480), 60),
    "hd": ((1920, 1080), (640, 512), 30),
    "4k": ((3840, 2160), (640, 512), 10),
    "overload": ((640, 480), (640, 480), 120),
}
WARM_UP = 60  # frames


def clip(sizes):
    """A second of the demo scene, to play back and forth, and the target's first box."""
    scene, header = DemoScene(), messages.header(0)
    frames = [
        [
            messages.image(header, cv2.resize(image, size))
            for image, size in zip(frame[2:], sizes, strict=True)
        ]
        for frame in itertools.islice(scene.frames(), 30)
    ]
    scale = np.divide(sizes[0], scene[0].visible.shape[1::-1])
    return itertools.cycle(frames + frames[-2:0:-1]), scene.labels().boxes[0, 0] * np.tile(scale, 2)


def ages_in_updates(heard, sent):
    """How many updates, whole or in part, ran between the sending of each frame and its output."""
    moments = [moment for _, moment in heard]
    departures = [sent[stamp_of(target.header.stamp)] for target, _ in heard]
    return (np.arange(len(heard)) - np.interp(departures, moments, np.arange(len(heard))))[1:]


def measure(case, arguments):
    tracker = arguments.slow_tracker if case == "overload" else arguments.tracker
    *sizes, rate = CASES[case]
    frames, box = clip(sizes)
    first = next(frames)
    sent, answers = {}, []
    with Harness(large_images=not arguments.plain_dds) as rig:

        def send(number, images):
            header = messages.header(100 * SECOND + number * SECOND // rate)
            sent[stamp_of(header.stamp)] = time.monotonic()
            for publisher, message in zip(rig.cameras.values(), images, strict=True):
                message.header = header
                publisher.publish(message)

        began = time.monotonic()
        rig.launch(tracker=tracker, threads=arguments.threads)
        rig.connect(qos_profile_sensor_data if arguments.best_effort else 10)
        start_up = time.monotonic() - began
        if arguments.debug_image:
            rig.listen("debug_image/compressed")
        service = rig.client("init_target", InitTarget)
        for number in range(WARM_UP):  # on the first picture, since DDS may lose the first few
            send(number, first)
            rig.spin(1 / rate)
            if number == WARM_UP // 2:
                answer = rig.init_target(box)
                assert answer.success, answer.message
        rig.wait(lambda: rig.targets and rig.targets[-1].message.id, "the track to start")
        sent.clear()

        cpu, begin = rig.usage()[0], time.monotonic()
        for count in range(round(arguments.seconds * rate)):
            rig.spin(begin + count / rate - time.monotonic())
            send(WARM_UP + count, next(frames))
            if count % rate == 0:  # an empty box is checked against the newest frame, and refused
                service.call_async(InitTarget.Request()).add_done_callback(
                    lambda _, asked=time.monotonic(): answers.append(time.monotonic() - asked)  # noqa: B008
                )
        load = (rig.usage()[0] - cpu) / (time.monotonic() - begin)
        rig.spin(0.4)
        firsts = {stamp_of(each.message.header.stamp): each for each in reversed(rig.targets)}
        heard = [firsts[stamp] for stamp in sent if stamp in firsts]
        node = figures(rig.diagnosis())

    ages = 1000 * np.array([moment - sent[stamp_of(target.header.stamp)] for target, moment in heard])
    update = float(node["update median (ms)"])
    tracked = np.mean([target.state == Target.TRACKING for target, _ in heard])
    print(f"{tracker}, {sizes[0][0]}x{sizes[0][1]} and 16-bit {sizes[1][0]}x{sizes[1][1]} at {rate} Hz")
    print(f"  start-up      {start_up:.1f} s")
    print(f"  dropped       {len(sent) - len(heard)} of {len(sent)} pairs; {tracked:.0%} TRACKING")
    print(f"  in the node   median {node['latency median (ms)']} ms, 99% {node['latency 99% (ms)']} ms")
    print(f"  end to end    median {np.median(ages):.1f} ms, 99% {np.percentile(ages, 99):.1f} ms")
    print(f"  update        median {update:.1f} ms")
    if case == "overload":
        print(f"  output's age  at most {ages_in_updates(heard, sent).max():.2f} updates, end to end")
    print(f"  service       slowest answer {1000 * max(answers):.1f} ms")
    print(f"  load          {load:.2f} of a core, {1000 * load / rate:.1f} ms of CPU a pair")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--slow-tracker", default="dfnet", help="for overload: one slower than 120 Hz here")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--debug-image", action="store_true", help="subscribe to it")
    parser.add_argument("--best-effort", action="store_true", help="cameras with the sensor-data QoS")
    parser.add_argument("--plain-dds", action="store_true", help="without fastdds_large_images.xml")
    arguments = parser.parse_args()
    for case in arguments.only:
        measure(case, arguments)


if __name__ == "__main__":
    main()

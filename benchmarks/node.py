"""Measure a node over real DDS. The cameras are this process, on the same computer.

    scripts/run python benchmarks/node.py latency [--only REGEX] [--seconds 5] [--tracker bit]

latency    For each kind of input and output, with config/fastdds_large_images.xml on both sides. "In the
           node" runs from a pair's arrival to its published target, as in /diagnostics; "end to end" adds DDS
           both ways. The row for proposals needs vision_msgs.
delivery   With Fast DDS's default settings. "Busy" adds two spinning processes for each core.
endurance  --minutes of chaos.py, with default DDS settings, beside --busy spinning processes for each core.
"""

import itertools
import time
from typing import NamedTuple

import numpy as np
import workload
from chaos import Chaos
from geometry_msgs.msg import Point, PointStamped
from rclpy.qos import qos_profile_sensor_data
from rgbt_tracker_ros.msg import Target
from workload import HD, QQVGA, RATE, UHD, VGA, Cameras

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.demo.harness import Harness, figures
from rgbt_tracker_ros.messages import read_box
from rgbt_tracker_ros.nodes.outputs import TOPICS, messages

QOS = {"reliable": 10, "best effort": qos_profile_sensor_data}
CLICK = "init_point"


class Case(NamedTuple):
    cameras: Cameras = Cameras()
    rate: int = RATE
    topic: str = ""  # one more of the node's outputs to subscribe to, or CLICK for a click each second
    qos: str = "reliable"
    busy: int = 0

    def __str__(self):
        return f"{self.cameras}, {self.rate} Hz" + f", `~/{self.topic}`" * bool(self.topic)


LATENCIES = [
    Case(),
    *(Case(Cameras(targets=count)) for count in (8, 16)),
    *(Case(Cameras(codec=codec)) for codec in ("jpeg", "h264")),
    *(Case(topic=topic) for topic in ("debug_image/compressed", "proposals") if topic in TOPICS),
    Case(topic=CLICK),
    Case(rate=120),
    Case(Cameras(QQVGA)),
    *(Case(Cameras(HD, codec=codec)) for codec in ("raw", "jpeg", "h264")),
    *(Case(Cameras(UHD, codec=codec), rate=10) for codec in ("raw", "jpeg", "h264")),
]


class Run:
    """A node that follows a case's targets."""

    def __init__(self, rig, case, tracker):
        self.rig, self.case, self.frame = rig, case, 0
        self.pairs = case.cameras.messages(messages)
        first = next(self.pairs)
        began, topic = time.monotonic(), "image_raw" + "/compressed" * (case.cameras.codec != "raw")
        rig.launch(tracker=tracker)
        self.publishers = [
            rig.publisher(type(message), f"{camera}/{topic}", QOS[case.qos])
            for camera, message in zip(CAMERAS, first, strict=True)
        ]
        self.start_up = time.monotonic() - began
        self.arrays = rig.listen("targets")
        self.clicks = rig.publisher(PointStamped, f"rgbt_tracker/{CLICK}")
        if case.topic in TOPICS:
            rig.listen(case.topic)
        while len(self.arrays) < 3:  # DDS may lose the first few
            self.send(first)
            rig.spin(1 / case.rate)
        for target in range(case.cameras.targets):
            answer = rig.add_target(case.cameras.box(target))
            assert answer.success, answer.message

    def send(self, pair):
        header = messages.header(time.time_ns())
        for publisher, message in zip(self.publishers, pair, strict=True):
            message.header = header
            publisher.publish(message)
        return stamp_of(header.stamp)

    def stream(self, seconds):
        """For each stamp, its frame's number and when it was sent."""
        sent, begin, rate = {}, time.monotonic(), self.case.rate
        for count in range(round(seconds * rate)):
            self.rig.spin(begin + count / rate - time.monotonic())
            self.frame, moment = self.frame + 1, time.monotonic()
            sent[self.send(next(self.pairs))] = self.frame, moment
            if self.case.topic == CLICK and count % rate == 0:  # on the target, so it is outlined and refused
                x, y = self.case.cameras.box(0, self.frame).centre.tolist()
                self.clicks.publish(PointStamped(point=Point(x=x, y=y)))
        return sent

    def measure(self, seconds):
        rig, cameras = self.rig, self.case.cameras
        with workload.busy(self.case.busy):
            cpu, begin = rig.usage()[0], time.monotonic()
            sent = self.stream(seconds)
            load = (rig.usage()[0] - cpu) / (time.monotonic() - begin)
        rig.spin(0.3)
        node = figures(rig.diagnosis())
        firsts = {stamp_of(heard.message.header.stamp): heard for heard in reversed(self.arrays)}
        heard = [(firsts[stamp], *sent[stamp]) for stamp in sent if stamp in firsts]
        held = sum(
            target.state == Target.TRACKING and iou(read_box(target.box), cameras.box(index, frame)) > 0.5
            for array, frame, _ in heard
            for index, target in enumerate(array.message.targets[: cameras.targets])
        )
        ages = [1e3 * (array.time - moment) for array, _, moment in heard] or [np.nan]
        inside = (float(node[f"latency {which} (ms)"]) for which in ("median", "99%"))
        return {
            "Answered": f"{len(heard) / len(sent):.0%}",
            "On target": f"{held / max(len(heard), 1) / cameras.targets:.0%}",
            "In the node: median, 99%, ms": "{:.1f}, {:.1f}".format(*inside),
            "End to end, ms": "{:.1f}, {:.1f}".format(*np.percentile(ages, (50, 99))),
            "Cores": f"{load:.2f}",
            "MB": round(rig.usage()[1] / 1e6),
            "Start, s": f"{self.start_up:.1f}",
        }


def _print_runs(cases, arguments, large_images):
    def measure(case):
        with Harness(large_images) as rig:
            return Run(rig, case, arguments.tracker).measure(arguments.seconds)

    workload.print_rows(cases, measure, arguments.only)


def latency(arguments):
    _print_runs({str(case): case for case in LATENCIES}, arguments, large_images=True)


def delivery(arguments):
    kinds = itertools.product((Cameras(VGA), Cameras(VGA, 8), Cameras(HD)), QOS, ("idle", "busy"))
    cases = {
        f"{cameras}, {qos}, {load}": Case(cameras, qos=qos, busy=2 * (load == "busy"))
        for cameras, qos, load in kinds
    }
    _print_runs(cases, arguments, large_images=False)


def endurance(arguments):
    with Harness(large_images=False) as rig, workload.busy(arguments.busy):
        chaos, memory = Chaos(rig, arguments.tracker, arguments.seed), []
        chaos.fill_buffers()
        begin = time.monotonic()
        while time.monotonic() - begin < 60 * arguments.minutes:
            chaos.round()
            memory.append(rig.usage()[1] / 1e6)
            print(f"{(time.monotonic() - begin) / 60:5.1f} min  {memory[-1]:.0f} MB", flush=True)
    print(", ".join(f"{count} {event}" for event, count in chaos.counts.most_common()))
    peaks = [f"{third.max():.0f}" for third in np.array_split(np.array(memory), 3) if third.size]
    print(f"no crash, hang or NaN; peak memory by thirds of the run: {', '.join(peaks)} MB")
    return rig.process.returncode


if __name__ == "__main__":
    parser = workload.argument_parser(__doc__, latency, delivery, endurance)
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--busy", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    raise SystemExit(globals()[arguments.measurement](arguments))

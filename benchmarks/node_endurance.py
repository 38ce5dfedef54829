"""A node under chaos: it must not crash, hang, leak or publish a number that is not finite.

    scripts/run python benchmarks/node_endurance.py [--minutes 15] [--tracker bit] [--seed 0]

Cameras stop, restart, change size and encoding, and send malformed images; clocks jump; init and reset race
with the frames. After every 300 frames of that, the node has to follow a target on clean cameras.
"""

import argparse
import itertools
import time
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np
from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.srv import InitTarget
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import SECOND
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.demo.harness import Harness
from rgbt_tracker_ros.demo.scene import DemoScene
from rgbt_tracker_ros.messages import read_box
from rgbt_tracker_ros.nodes.outputs import messages

RATE = 30
PERIOD = SECOND // RATE
CLEAN = 20  # frames
SIZES = (640, 480), (320, 240), (160, 120), (1280, 720), (333, 251), (16, 16)
FAULTS = "none", "stopped", "restarted", "frozen", "black", "noise", "NaN", "malformed", "unstamped"
OUTPUTS = "fusion_weights", "bearing", "pose"


@dataclass
class Camera:
    fault: str = "none"
    size: tuple[int, int] = SIZES[0]
    clock: int = 0  # offset


def numbers(value):
    """Every float in a message."""
    if isinstance(value, float):
        yield value
    elif isinstance(value, list):
        yield from itertools.chain.from_iterable(map(numbers, value))
    elif hasattr(value, "get_fields_and_field_types"):
        yield from numbers([getattr(value, field) for field in value.get_fields_and_field_types()])


class Chaos:
    def __init__(self, rig, tracker="bit", seed=0, events_a_frame=0.15):
        self.rig, self.rng, self.events_a_frame = rig, np.random.default_rng(seed), events_a_frame
        scene = DemoScene()
        self.clip = [scene[number][2:] for number in range(CLEAN)]
        self.boxes = scene.labels().boxes[:CLEAN, 0]
        self.time = 1000 * SECOND
        self.counts = Counter()
        self.questions = []
        rig.launch(tracker=tracker, target_height=1.7, horizontal_fov=60.0)
        rig.connect()
        self.heard = [rig.targets, *map(rig.listen, OUTPUTS)]
        self.pictures = rig.listen("debug_image/compressed")
        self.infos = [rig.publisher(CameraInfo, f"{name}/camera_info") for name in CAMERAS]
        self.init, self.reset = rig.client("init_target", InitTarget), rig.client("reset", Trigger)

    def round(self, frames=300):
        cameras = Camera(), Camera()
        for frame in range(frames):
            due = time.monotonic() + 1 / RATE
            self.time += PERIOD
            for _ in range(self.rng.poisson(self.events_a_frame)):
                self.disturb(cameras)
            for index, camera in enumerate(cameras):
                self.send(index, camera, abs((frame + CLEAN - 1) % (2 * CLEAN - 2) - CLEAN + 1))
            self.rig.spin(due - time.monotonic())
        self.rig.wait(lambda: all(question.done() for question in self.questions), "every service's answer")
        self.questions.clear()
        self.recover()
        for heard in self.heard:
            self.counts["messages checked"] += len(heard)
            assert np.isfinite(list(numbers([message for message, _ in heard]))).all()
            heard.clear()
        self.pictures.clear()
        assert "Traceback" not in self.rig.log, self.rig.log

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def disturb(self, cameras):
        index = self.pick(0, 1)
        camera, event = (
            cameras[index],
            self.pick("fault", "fault", "mend", "size", "clock", "lens", "init", "init", "reset"),
        )
        if event == "fault":
            event = camera.fault = self.pick(*FAULTS)
        elif event == "mend":
            camera.fault, camera.clock = "none", 0
        elif event == "size":
            camera.size = self.pick(*SIZES)
        elif event == "clock":
            jump = round(self.pick(-500, -3, -0.1, 0.6, 40, 1e8) * SECOND)
            for moved in self.pick([camera], cameras):
                moved.clock = jump
        elif event == "lens":
            focal = self.pick(500.0, 800.0, 0.0, 1e-9, np.nan)
            k, d = [focal, 0.0, 320.0, 0.0, focal, 240.0, 0.0, 0.0, 1.0], [self.pick(0.0, -0.3, 50.0)] * 5
            self.infos[index].publish(CameraInfo(width=self.pick(640, 0), height=480, k=k, d=d))
        elif event == "init":
            wild = self.rng.uniform(-50, 600, 4) * self.pick(1, 0.1, 1e9, np.nan)
            stamp = self.pick(0, 0, self.time + camera.clock - int(self.rng.integers(5 * SECOND)))
            box, moment = messages.box(self.pick(self.boxes[0], wild)), messages.header(stamp).stamp
            self.questions.append(
                self.init.call_async(InitTarget.Request(box=box, camera=CAMERAS[index], stamp=moment))
            )
        else:
            self.questions.append(self.reset.call_async(Trigger.Request()))
        self.counts[event] += 1

    def send(self, index, camera, frame):
        name = CAMERAS[index]
        if camera.fault == "restarted":
            self.rig.node.destroy_publisher(self.rig.cameras[name])
            self.rig.cameras[name] = self.rig.node.create_publisher(Image, f"{name}/image_raw", 10)
            camera.fault = "none"
        if camera.fault == "stopped":
            return
        image = cv2.resize(self.clip[0 if camera.fault == "frozen" else frame][index], camera.size)
        if camera.fault in ("black", "noise"):
            image = self.rng.integers(
                1 if camera.fault == "black" else 256, size=image.shape, dtype=image.dtype
            )
        header = messages.header(0 if camera.fault == "unstamped" else self.time + camera.clock, name)
        message = messages.image(header, image)
        if camera.fault == "NaN":
            floats = np.where(image % 5 == 0, self.pick(np.nan, np.inf, -3e38), image).astype(np.float32)
            message = messages.image(header, floats)
        if camera.fault == "malformed":
            field = self.pick("width", "height", "step", "encoding")
            sizes, encodings = (
                (0, 1, 17, 10**5, 2**32 - 1),
                ("", "nv21", "bayer_rggb16", "64FC4", "yuyv", "?"),
            )
            setattr(message, field, self.pick(*encodings if field == "encoding" else sizes))
        self.rig.cameras[name].publish(message)

    def recover(self):
        """Clean cameras and a new box must give a good track, with no restart."""
        rig = self.rig
        rig.wait(
            lambda: all(camera.get_subscription_count() for camera in rig.cameras.values()), "the cameras"
        )
        for publisher in self.infos:
            publisher.publish(CameraInfo())
        for step, frame in enumerate([*range(CLEAN - 1, 0, -1), *range(CLEAN)]):
            self.time += PERIOD
            rig.send(*self.clip[frame], self.time)
            rig.spin(1 / RATE)
            if step >= CLEAN - 1:
                target = rig.target_at(self.time)
            if frame == 0:
                answer = rig.init_target(self.boxes[0], self.time)
                assert answer.success, answer.message
        assert (target.id, target.state) == (answer.id, Target.TRACKING), target
        assert iou(read_box(target.box), self.boxes[-1]) > 0.5, target
        self.counts["recoveries"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with Harness() as rig:
        chaos, memory = Chaos(rig, arguments.tracker, arguments.seed), []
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
    raise SystemExit(main())

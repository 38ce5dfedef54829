"""A node under chaos must not crash, hang, lose count of its targets or publish a NaN.

In the first half of a round, cameras stop, restart, change size and encoding, and send malformed images;
clocks jump; and every service and click races with the frames. In the second the cameras are clean, and the
node must follow just the targets that it has while they are added and removed. `node.py endurance` runs it.
"""

import itertools
import time
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np
from geometry_msgs.msg import Point, PointStamped
from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.srv import InitTarget, TargetId
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from workload import LAP, RATE, Cameras

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.messages import read_box
from rgbt_tracker_ros.nodes.outputs import messages

PERIOD = SECOND // RATE
SCENE = Cameras(targets=8)
SETTLING = 20  # frames
SIZES = (640, 480), (320, 240), (160, 120), (1280, 720), (333, 251), (16, 16)
FAULTS = "none", "stopped", "restarted", "frozen", "black", "noise", "NaN", "malformed", "unstamped"
EVENTS = "fault", "fault", "mend", "size", "clock", "lens", "click", "reset"
EVENTS += "init_target", "add_target", "add_target", "remove_target", "select_target"
SERVICES = {"init_target": InitTarget, "add_target": InitTarget, "reset": Trigger}
SERVICES |= {"remove_target": TargetId, "select_target": TargetId}
OUTPUTS = "fusion_weights", "bearing", "bearing_rate", "pose"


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
    def __init__(self, rig, tracker="bit", seed=0, events_a_frame=0.25):
        self.rig, self.rng, self.events_a_frame = rig, np.random.default_rng(seed), events_a_frame
        self.clip = list(SCENE.images())
        self.time, self.frame = 1000 * SECOND, 0
        self.counts = Counter()
        self.questions = []
        rig.launch(tracker=tracker, target_height=1.7, horizontal_fov=60.0)
        rig.connect()
        self.arrays = rig.listen("targets")
        self.heard = [rig.targets, self.arrays, *map(rig.listen, OUTPUTS)]
        self.pictures = rig.listen("debug_image/compressed")
        self.infos = [rig.publisher(CameraInfo, f"{name}/camera_info") for name in CAMERAS]
        self.clicks = rig.publisher(PointStamped, "rgbt_tracker/init_point")
        self.clients = {name: rig.client(name, kind) for name, kind in SERVICES.items()}

    def fill_buffers(self):
        """DDS keeps each buffer at the largest image that it has held, which would look like a slow leak."""
        image = np.zeros((*max(SIZES)[::-1], 3), np.float32)
        for _ in range(25):
            self.time += PERIOD
            self.rig.send(image, image[..., 0], self.time)
            self.rig.spin(0.005)
        self.rig.spin(1)

    def round(self, frames=150):
        cameras = Camera(), Camera()
        for _ in range(frames):
            for _ in range(self.rng.poisson(self.events_a_frame)):
                self.disturb(cameras)
            self.step(cameras)
        self.rig.wait(lambda: all(question.done() for question in self.questions), "every service's answer")
        self.questions.clear()
        self.recover(frames)
        for heard in self.heard:
            self.counts["messages checked"] += len(heard)
            assert np.isfinite(list(numbers([message for message, _ in heard]))).all()
            heard.clear()
        self.pictures.clear()
        assert "Traceback" not in self.rig.log, self.rig.log

    def step(self, cameras):
        due = time.monotonic() + 1 / RATE
        self.time, self.frame = self.time + PERIOD, self.frame + 1
        for index, camera in enumerate(cameras):
            self.send(index, camera)
        self.rig.spin(due - time.monotonic())

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def disturb(self, cameras):
        index, event = self.pick(0, 1), self.pick(*EVENTS)
        camera = cameras[index]
        wild = self.rng.uniform(-50, 600, 4) * self.pick(1, 0.1, 1e9, np.nan)
        box = self.pick(Box(*wild), *[SCENE.box(self.rng.integers(SCENE.targets), self.frame)] * 2)
        stamp = self.pick(0, 0, self.time + camera.clock - int(self.rng.integers(5 * SECOND)))
        header = messages.header(stamp, CAMERAS[index])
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
        elif event == "click":
            x, y = box.centre.tolist()
            self.clicks.publish(PointStamped(header=header, point=Point(x=x, y=y)))
        else:
            request = SERVICES[event].Request()
            if SERVICES[event] is InitTarget:
                request.box, request.camera, request.stamp = messages.box(box), CAMERAS[index], header.stamp
            elif SERVICES[event] is TargetId:
                known = [target.id for array, _ in self.arrays[-1:] for target in array.targets]
                request.id = self.pick(2**31, *known)
            self.questions.append(self.clients[event].call_async(request))
        self.counts[event] += 1

    def send(self, index, camera):
        name = CAMERAS[index]
        if camera.fault == "restarted":
            self.rig.node.destroy_publisher(self.rig.cameras[name])
            self.rig.cameras[name] = self.rig.node.create_publisher(Image, f"{name}/image_raw", 10)
            camera.fault = "none"
        if camera.fault == "stopped":
            return
        image = cv2.resize(self.clip[0 if camera.fault == "frozen" else self.frame % LAP][index], camera.size)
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

    def recover(self, frames):
        """Clean cameras and new boxes must give good tracks, with no restart."""
        rig, followed = self.rig, {}  # each id's place in the scene
        rig.wait(lambda: all(each.get_subscription_count() for each in rig.cameras.values()), "the cameras")
        for publisher in self.infos:
            publisher.publish(CameraInfo())
        self.play(SETTLING)
        rig.call("reset", Trigger)
        for _ in range(frames // 10):
            target = self.rng.integers(SCENE.targets)
            if known := next((own for own, place in followed.items() if place == target), None):
                answer = rig.call("remove_target", TargetId, id=known)
                del followed[known]
            else:
                answer = rig.add_target(SCENE.box(target, self.frame), self.time)
                followed[answer.id] = target
            assert answer.success, answer.message
            self.counts["clean removals" if known else "clean additions"] += 1
            targets = self.play(10)
            assert [each.id for each in targets] == list(followed), targets
            for each in targets:
                on_target = iou(read_box(each.box), SCENE.box(followed[each.id], self.frame)) > 0.5
                assert on_target or each.state != Target.TRACKING, each
                self.counts[f"clean checks {'held' if each.state == Target.TRACKING else 'not held'}"] += 1

    def play(self, frames):
        """Clean frames. Returns the targets of the last."""
        for _ in range(frames):
            self.step((Camera(), Camera()))

        def answers():
            return [array for array, _ in self.arrays[-5:] if stamp_of(array.header.stamp) == self.time]

        return self.rig.wait(answers, "the last frame's targets")[0].targets

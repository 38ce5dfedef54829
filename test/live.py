"""What the tests of live nodes share. Importing this skips a test module where there is no ROS."""

import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2; scripts/run provides it")
pytest.importorskip("rgbt_tracker_ros.msg", reason="needs the built interfaces; scripts/run builds them")

import av
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from scenes import Scene, walk

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.demo.harness import Harness
from rgbt_tracker_ros.messages import read_box

ALTERED_NODE = [sys.executable, str(Path(__file__).with_name("altered_node.py"))]
PATIENT = {"stale_time": 600, "pair_wait": 2}  # so that a busy computer changes no result


def stamp(frame):
    return 100 * SECOND + frame * SECOND // 30


def frame_of(message):
    return round((stamp_of(message.header.stamp) - stamp(0)) * 30 / SECOND)


def overlap(target, box):
    return iou(read_box(target.box), box)


def encoded(images, codec):
    """One packet for each image, as a live encoder sends them."""
    encoder = av.CodecContext.create({"h264": "libx264", "hevc": "libx265"}[codec], "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt = "yuv420p"
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency"}
    frames = [av.VideoFrame.from_ndarray(image, "bgr24") for image in images]
    return [bytes(packet) for frame in [*frames, None] for packet in encoder.encode(frame)]


class Bench(Harness):
    """A rig whose cameras see a target walk to the right."""

    speed = 2.0

    def __init__(self):
        super().__init__()
        self.scene = Scene()

    def start(self, program=(), arguments=(), **parameters):
        self.launch(program, arguments, **PATIENT | parameters)
        self.connect()

    def images(self, frame):
        return self.scene.render(walk(frame, self.speed))

    def step(self, *frames):
        """Send each frame once the one before has been answered, and return the last answer."""
        for frame in frames:
            self.send(*self.images(frame), stamp(frame))
            target = self.target_at(stamp(frame))
        return target

    def stream(self, frames, send):
        """Call `send` for each frame at 30 Hz, whatever the node does."""
        begin = time.monotonic()
        for count, frame in enumerate(frames, 1):
            send(frame)
            self.spin(begin + count / 30 - time.monotonic())

    def follow(self):
        """Start a track on frame 0."""
        self.step(0)
        answer = self.init_target(walk(0), stamp(0))
        assert answer.success, answer.message
        return answer.id

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call("set_parameters", SetParameters, parameters=[parameter]).results[0]

    def get(self, name, node="rgbt_tracker"):
        service = self.node.resolve_service_name(f"{node}/get_parameters")
        return parameter_value_to_python(self.call(service, GetParameters, names=[name]).values[0])

    def change(self, transition):
        return self.call("change_state", ChangeState, transition=Transition(label=transition)).success


@pytest.fixture
def rig():
    with Bench() as bench:
        yield bench
        assert "Traceback" not in bench.log

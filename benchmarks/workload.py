"""What node.py and command.py share: generated cameras of any size and codec, and a busy computer."""

import argparse
import itertools
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import av
import cv2
import numpy as np

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.demo.scene import DemoScene

RATE = 30
LAP = 60  # frames, after which the scene repeats
MOST_TARGETS = 16
QQVGA, VGA, HD, UHD = (160, 120), (640, 480), (1920, 1080), (3840, 2160)
LARGEST_THERMAL = 640, 512


class Cameras(NamedTuple):
    """A colour camera and a thermal one, which see targets that circle in the cells of a 4x4 grid.

    The thermal images have 16 bits, or 8 if the codec is "jpeg" or "h264".
    """

    size: tuple[int, int] = VGA
    targets: int = 1
    codec: str = "raw"

    def __str__(self):
        width, height = self.size
        return f"{width}x{height} {self.codec}" + f", {self.targets} targets" * (self.targets > 1)

    def box(self, target, frame=0):
        angle = 2 * np.pi * frame / LAP + target
        x, y = 60 + 160 * (target % 4) + 30 * np.cos(angle), 30 + 120 * (target // 4) + 20 * np.sin(angle)
        return Box(*(np.array([x, y, 40, 60]) * np.tile(self.size, 2) / np.tile(VGA, 2)).round().tolist())

    def images(self):
        """One lap."""
        rng, scene = np.random.default_rng(0), DemoScene()[0]
        looks = rng.random((MOST_TARGETS, 10, 7, 3))
        warmest, span = int(scene.thermal.max()), int(np.ptp(scene.thermal))
        grounds = [cv2.resize(image, self.size) for image in (scene.visible, scene.thermal)]
        noisy = [[each + rng.integers(0, 3, each.shape, each.dtype) for each in grounds] for _ in range(3)]
        for frame in range(LAP):
            visible, thermal = (image.copy() for image in noisy[frame % 3])
            for target in range(self.targets):
                x, y, width, height = map(int, self.box(target, frame))
                look = cv2.resize(looks[target], (width, height))
                visible[y : y + height, x : x + width] = 255 * look
                thermal[y : y + height, x : x + width] = warmest - 0.4 * span * look[..., 0]
            if self.codec != "raw":
                thermal = cv2.convertScaleAbs(thermal, None, 255 / span, 255 - 255 * warmest / span)
            yield visible, cv2.resize(thermal, min(self.size, LARGEST_THERMAL))

    def messages(self, builder):
        """Both cameras' messages, lap after lap. `builder` makes rclpy's or rosbags'."""
        header, encoders = builder.header(0), (_h264_encoder(), _h264_encoder())

        def message(image, encode):
            if self.codec == "h264":
                return builder.compressed(header, "h264", np.frombuffer(encode(image), np.uint8))
            return (builder.image if self.codec == "raw" else builder.compressed_image)(header, image)

        return itertools.cycle([list(map(message, images, encoders)) for images in self.images()])


def _h264_encoder():
    codec = av.CodecContext.create("libx264", "w")
    codec.pix_fmt, codec.gop_size = "yuv420p", LAP // 2
    codec.options = {"preset": "superfast", "tune": "zerolatency", "x264-params": "scenecut=0"}

    def encode(image):
        if not codec.is_open:
            codec.height, codec.width = image.shape[:2]
        (packet,) = codec.encode(av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else "gray"))
        return bytes(packet)

    return encode


@contextmanager
def busy(processes):
    """So many spinning processes on each core."""
    with ExitStack() as stack:
        for core in list(os.sched_getaffinity(0)) * processes:
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, [core])
        yield


def argument_parser(description, *measurements):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurement", choices=[each.__name__ for each in measurements])
    parser.add_argument("--tracker", default="bit")
    parser.add_argument("--only", default="", metavar="REGEX", help="take the rows whose names match")
    return parser


def print_rows(cases, measure, only):
    """A Markdown table, row by row. `measure` gives a case's figures by heading."""
    chosen = [name for name in cases if re.search(only, name)]
    for name in chosen:
        row = {"Case": name} | measure(cases[name])
        if name == chosen[0]:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)

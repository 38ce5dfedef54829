"""Small recordings on disk, in each layout, and the command run in this process."""

import csv
import resource
from contextlib import contextmanager

import cv2
import numpy as np
from scenes import Scene

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.recordings import Images

FRAMES = 12
BOX = "30,30,24,36"
# The two image folders, their label files, and the frames for each row.
LAYOUTS = {
    "gtot": (("v", "i"), ("groundTruth_v.txt", "groundTruth_i.txt"), 1),
    "rgbt234": (("visible", "infrared"), ("visible.txt", "infrared.txt", "init.txt"), 1),
    "rgbt210": (("visible", "infrared"), ("init.txt",), 1),
    "vtuav": (("rgb", "ir"), ("rgb.txt", "ir.txt"), 10),
    "otb": (("img",), ("groundtruth_rect.txt",), 1),
}


def truth(number):
    return Box(30 + 2 * number, 30, 24, 36)


def frames(count=FRAMES, first_stamp=0.0):
    scene = Scene((160, 120))
    return [Images(n, first_stamp + n / 30, *scene.render(truth(n))) for n in range(count)]


def write_sequence(folder, layout="rgbt234"):
    cameras, label_files, step = LAYOUTS[layout]
    for camera, name in enumerate(cameras):
        (folder / name).mkdir(parents=True)
        for frame in frames():
            cv2.imwrite(str(folder / name / f"{frame.number + 1}.png"), frame[2 + camera])
    boxes = np.array([truth(number) for number in range(0, FRAMES, step)])
    if layout == "gtot":
        boxes[:, 2:] += boxes[:, :2]
    for name in label_files:
        np.savetxt(folder / name, boxes, "%d", " " if layout in {"gtot", "vtuav"} else ",")
    return folder


def command(*words):
    return main([str(word) for word in words])


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def read_boxes(path):
    return np.array([[float(row[key]) for key in "xywh"] for row in read_rows(path)])


@contextmanager
def room_for(size):
    """Writes past this size fail in the kernel, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

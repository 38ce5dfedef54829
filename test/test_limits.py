"""Input past a stated limit is refused before it can take the memory that it asks for."""

import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

from rgbt_tracker_ros.recordings.video_writer import write_video

SIDE = 30_000  # 900 MB as a grey image, and within OpenCV's own limit

# The cap leaves 200 MB above what the loaded libraries take.
CAPPED = """
import resource, sys
from types import SimpleNamespace as Message
import numpy as np
from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.tables import read_table
from rgbt_tracker_ros.tracking.refusals import check_start
from pathlib import Path

check_start(np.eye(99), None, (0, 0, 9, 9))  # loads Numba
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 200_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for attempt in sys.argv[1:]:
    try:
        print("accepted", eval(attempt))
    except ValueError as error:
        print(error)
"""


def black_png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes(side * (side // 8 + 1)), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set from /proc")
def test_every_kind_of_oversized_input_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "huge/visible").mkdir(parents=True)
    (tmp_path / "huge/visible/0.png").write_bytes(black_png(SIDE))
    with write_video(tmp_path / "wide.avi", 30) as writer:
        writer.append(np.zeros((16, 8208, 3), np.uint8))
    with (tmp_path / "labels.csv").open("wb") as file:
        file.truncate(10**9)
    attempts = {
        f"check_start(np.broadcast_to(np.float64(0), ({SIDE}, {SIDE})), None, (0, 0, 9, 9))": "to 8192",
        "check_start(np.eye(99), None, (0, 0, 1e9, 1e9))": "must be inside",
        f"decode(Message(width={SIDE}, height={SIDE}, encoding='nv12', data=b''))": "to 8192",
        "decode(Message(format='png', data=Path('huge/visible/0.png').read_bytes()))": "to 8192",
        "next(open_recording('huge').frames())": f"0.png is {SIDE}x{SIDE}",
        "open_recording('wide.avi')": "wide.avi is 8208x16",
        "read_table(Path('labels.csv'))": "64 MB",
    }
    command = [sys.executable, "-c", CAPPED, *attempts]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    answers = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
    for answer, reason in zip(answers.splitlines(), attempts.values(), strict=True):
        assert reason in answer

"""The ground station in a real window, worked with a real pointer."""

import shutil
import signal
import subprocess
import sys

from live import overlap, rig, stamp  # noqa: F401

import pytest
from scenes import walk
from sensor_msgs.msg import CompressedImage

from rgbt_tracker_ros.nodes.outputs import messages

SCALE = 1.5  # of a 640x480 image in the window as it opens


@pytest.fixture
def screen(monkeypatch):
    pytest.importorskip("tkinter")
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs the programs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x800x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def pointer(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True)


def test_a_drag_starts_a_track_on_the_frame_that_was_shown(screen, rig):
    rig.speed = 5.0
    rig.start(buffer_time=60)
    program = [sys.executable, "-m", "rgbt_tracker_ros.nodes.ground_station"]
    station = rig.spawn(
        [*program, "--ros-args", "-r", f"__ns:={rig.namespace}", "-r", "visible/image_raw:=radio"]
    )
    radio = rig.publisher(CompressedImage, "radio/compressed")
    rig.step(*range(10))
    x, y, width, height = (round(value * SCALE) for value in walk(0, 5))
    for _ in range(20):  # until the window has shown the picture
        radio.publish(messages.compressed_image(messages.header(stamp(0)), rig.images(0)[0]))
        rig.spin(0.5)
        pointer("mousemove", 20, 20, "click", 1)
        pointer("mousemove", x + width, y + height, "mousedown", 1, "mousemove", x, y, "mouseup", 1)
        rig.spin(0.5)
        if "following target" in rig.log:
            break
    assert overlap(rig.step(10), walk(10, 5)) > 0.7
    assert "refused" not in rig.log

    frames, arrays = iter(range(11, 500)), rig.listen("targets")
    still = rig.images(10)

    def until(primary, ids):
        def holds():
            rig.send(
                *(image + rig.scene.rng.integers(0, 2, image.shape, "u1") for image in still),
                stamp(n := next(frames)),
            )
            rig.spin(0.1)
            return rig.target_at(stamp(n)).id == primary and [t.id for t in arrays[-1].message.targets] == ids

        rig.wait(holds)
        rig.spin(0.3)  # for the window to draw them

    first = rig.targets[-1].message.id
    pointer(
        "keydown",
        "shift",
        "mousemove",
        90,
        90,
        "mousedown",
        1,
        "mousemove",
        180,
        180,
        "mouseup",
        1,
        "keyup",
        "shift",
    )
    until(first, [first, first + 1])
    pointer("mousemove", 135, 135, "click", 1)
    until(first + 1, [first, first + 1])
    pointer("click", 3)
    until(first, [first])
    pointer("click", 3)
    until(0, [])
    station.send_signal(signal.SIGINT)
    assert station.wait(30) == 0

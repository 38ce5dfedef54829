"""The ground station in a real window, worked with a real pointer."""

import itertools
import shutil
import signal
import subprocess
import sys

from live import overlap, rig, stamp  # noqa: F401

import pytest
from rgbt_tracker_ros.msg import Target
from scenes import walk
from sensor_msgs.msg import CompressedImage

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.nodes.outputs import messages

SCALE = 1.5  # of a lone 640x480 image in the window as it opens
RIGHT = 640  # where the second of two begins


@pytest.fixture
def screen(monkeypatch):
    pytest.importorskip("tkinter")
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs the programs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def pointer(words):
    subprocess.run(["xdotool", *words.split()], check=True)


def drag(box, scale=1.0):
    x, y, width, height = (round(value * scale) for value in box)
    return f"mousemove {x + width} {y + height} mousedown 1 mousemove {x} {y} mouseup 1"


def click(box, button=1):
    return "mousemove {:.0f} {:.0f} click {}".format(*box.centre, button)


def open_station(rig, *arguments):
    program = [sys.executable, "-m", "rgbt_tracker_ros.nodes.ground_station"]
    return rig.spawn([*program, "--ros-args", "-r", f"__ns:={rig.namespace}", *arguments])


def test_a_drag_starts_a_track_on_the_frame_that_was_shown(screen, rig):
    rig.speed = 5.0
    rig.start(buffer_time=60)
    station = open_station(rig, "-r", "visible/image_raw:=radio", "-r", "thermal/image_raw:=nothing")
    radio = rig.publisher(CompressedImage, "radio/compressed")
    rig.step(*range(10))
    for _ in range(20):  # until the window has shown the picture
        radio.publish(messages.compressed_image(messages.header(stamp(0)), rig.images(0)[0]))
        rig.spin(0.5)
        pointer(drag(walk(0, 5), SCALE))
        rig.spin(0.5)
        if "following target" in rig.log:
            break
    assert overlap(rig.step(10), walk(10, 5)) > 0.7
    assert "refused" not in rig.log
    station.send_signal(signal.SIGINT)
    assert station.wait(30) == 0


def test_targets_are_clicked_dragged_selected_and_removed_in_either_camera(screen, rig):
    people = [Box(100, 100, 40, 60), Box(300, 300, 40, 60), Box(500, 150, 40, 60)]
    in_thermal = [box.moved((RIGHT, 0)) for box in people]
    looks = [rig.scene.new_looks() for _ in people]
    rig.images = lambda frame: rig.scene.render(*people, looks=looks)
    rig.start(buffer_time=60)
    open_station(rig)
    frames, arrays = itertools.count(), rig.listen("targets")

    def play(count):
        for _ in range(count):
            rig.step(next(frames))
            rig.spin(0.05)

    def work(words, primary, followed):
        """Work the pointer, and wait until these people are followed."""

        def holds():
            play(1)
            targets = [rig.targets[-1].message, *arrays[-1].message.targets]
            seen = [next((i for i, box in enumerate(people) if overlap(t, box) > 0.5), None) for t in targets]
            return seen == [primary, *followed]

        pointer(words)
        rig.wait(holds)
        play(4)  # for the window to draw them

    rig.wait(lambda: all(camera.get_subscription_count() == 2 for camera in rig.cameras.values()), timeout=60)
    play(20)
    work(click(in_thermal[0]), 0, [0])
    work(f"keydown shift {drag(in_thermal[1])} keyup shift", 0, [0, 1])
    work(click(people[2]), 2, [0, 1, 2])
    work(click(people[1]), 1, [0, 1, 2])
    work(click(in_thermal[1], 3), 0, [0, 2])
    work(f"keydown shift {click(people[0])} keyup shift", 0, [0, 2])
    rig.wait(lambda: "the click could not start a track" in rig.log)
    work(drag(people[1]), 1, [1])
    work(click(people[0], 3), None, [])
    assert rig.targets[-1].message.state == Target.IDLE

"""A window on the live image, in which an operator drags a box around the target."""

from __future__ import annotations

import sys
import time
import tkinter as tk
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.drawing import STATE_COLOURS, displayable
from rgbt_tracker_ros.messages import read_result
from rgbt_tracker_ros.msg import Target
from rgbt_tracker_ros.node_settings import GroundStationSettings
from rgbt_tracker_ros.nodes.inputs import Input
from rgbt_tracker_ros.nodes.main import ros_process
from rgbt_tracker_ros.nodes.outputs import messages
from rgbt_tracker_ros.nodes.parameters import declare_fixed
from rgbt_tracker_ros.srv import InitTarget

HELP = "Drag a box around the target. Right-click to let it go."
STALE = 1.5  # seconds after which an image or a target is no longer shown as current
CLICK = 3  # screen pixels; a shorter drag is a click


class Link(Node):
    """The newest image and target, and the tracker's services."""

    def __init__(self) -> None:
        super().__init__("ground_station")
        self.settings = declare_fixed(self, GroundStationSettings)
        self.image: Any = None
        self.result: Result | None = None
        self.image_time = self.target_time = -STALE
        self.notice = HELP
        topic = self.resolve_topic_name(f"{self.settings.camera}/image_raw")
        self.input = Input(self, topic, Image, self._on_image, prefer="compressed")
        self.create_timer(0.5, lambda: self.input.follow(self.settings.reliability, self.settings.transport))
        self.create_subscription(Target, "rgbt_tracker/target", self._on_target, qos_profile_sensor_data)
        self._init = self.create_client(InitTarget, "rgbt_tracker/init_target")
        self._reset = self.create_client(Trigger, "rgbt_tracker/reset")

    def start(self, box: Box, stamp: Any) -> None:
        self._call(
            self._init, InitTarget.Request(box=messages.box(box), camera=self.settings.camera, stamp=stamp)
        )

    def reset(self) -> None:
        self._call(self._reset, Trigger.Request())

    def _call(self, client: Any, request: Any) -> None:
        if not client.service_is_ready():
            self.notice = (
                f"No tracker offers {self.resolve_service_name(client.srv_name)}; check the namespace."
            )
            return
        self.notice = "Waiting for the tracker's answer."
        client.call_async(request).add_done_callback(
            lambda done: setattr(self, "notice", done.result().message)
        )

    def _on_image(self, message: Any) -> None:
        self.image, self.image_time = message, time.monotonic()

    def _on_target(self, message: Any) -> None:
        self.result, self.target_time = read_result(message), time.monotonic()


class OperatorWindow:
    """The picture holds still during a drag, and the box goes out with that picture's stamp."""

    def __init__(self, root: tk.Tk, link: Link) -> None:
        self._link = link
        self._shown: Any = None
        self._scale = 1.0
        self._anchor: tuple[int, int] | None = None
        root.title(f"rgbt_tracker: {link.input.topic}")
        self._status = tk.Label(root, anchor="nw", justify="left", height=3, width=1)
        self._status.pack(side="bottom", fill="x")
        self._canvas = tk.Canvas(
            root, width=960, height=720, bg="black", highlightthickness=0, cursor="cross"
        )
        self._canvas.pack(fill="both", expand=True)
        self._photo = tk.PhotoImage()
        self._canvas.create_image(0, 0, anchor="nw", image=self._photo)
        self._outline = self._canvas.create_rectangle(0, 0, 0, 0, width=2, outline="")
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._drag)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        self._canvas.bind("<ButtonPress-3>", lambda _: link.reset())

    def refresh(self) -> None:
        link, now = self._link, time.monotonic()
        if self._anchor:
            return
        if link.image is not self._shown:
            self._show(link.image)
        result = link.result if now - link.target_time < STALE else None
        box = result and (result.thermal_box if link.settings.camera == "thermal" else result.box)
        colour = "#{2:02x}{1:02x}{0:02x}".format(*STATE_COLOURS[result.state]) if result and box else ""
        self._canvas.itemconfigure(self._outline, outline=colour)
        if box:
            corners = np.array([box.x, box.y, box.x + box.width, box.y + box.height]) * self._scale
            self._canvas.coords(self._outline, *corners.tolist())
        if now - link.image_time > STALE:
            state = link.input.fault or f"No images on {link.input.topic}."
        elif now - link.target_time > STALE:
            state = "Nothing from the tracker."
        else:
            state = f"{result.state.name}  {result.confidence:.2f}  {result.reason}" if result else "IDLE"
        self._status.configure(text=f"{state}\n{link.notice}", wraplength=self._canvas.winfo_width())

    def _show(self, message: Any) -> None:
        try:
            image = decode(message)
        except ValueError as error:
            self._link.image, self._link.notice = self._shown, str(error)
            return
        self._shown = message
        room = self._canvas.winfo_height(), self._canvas.winfo_width()
        self._scale = min(room[0] / image.shape[0], room[1] / image.shape[1])
        picture = displayable(image, self._scale, heat=self._link.settings.camera == "thermal")
        self._photo.configure(
            data=cv2.imencode(".ppm", picture)[1].tobytes(), width=picture.shape[1], height=picture.shape[0]
        )

    def _press(self, event: tk.Event) -> None:
        if self._shown is not None:
            self._anchor = event.x, event.y
            self._canvas.itemconfigure(self._outline, outline="white")
            self._drag(event)

    def _drag(self, event: tk.Event) -> None:
        if self._anchor:
            self._canvas.coords(self._outline, *self._anchor, event.x, event.y)

    def _release(self, event: tk.Event) -> None:
        if self._anchor is None:
            return
        corners, self._anchor = np.array([self._anchor, (event.x, event.y)]), None
        size = np.ptp(corners, axis=0)
        if size.min() < CLICK:
            self._link.notice = HELP
        else:
            box = Box.around(corners.mean(0) / self._scale, size / self._scale)
            self._link.start(box, self._shown.header.stamp)


def _run(link: Link, running: Callable[[], bool]) -> None:
    try:
        root = tk.Tk()
    except tk.TclError as error:
        raise ValueError(f"cannot open a window ({error}); run this on a computer with a screen") from error
    window, executor = OperatorWindow(root, link), SingleThreadedExecutor()
    executor.add_node(link)

    def tick() -> None:
        root.after(10, tick if running() else root.destroy)
        for _ in range(4):  # more than one, to keep up with a fast tracker
            executor.spin_once(0)
        window.refresh()

    root.after(0, tick)
    root.mainloop()


def main() -> int:
    with ros_process() as running:
        link = Link()
        try:
            _run(link, running)
        finally:
            link.input.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())

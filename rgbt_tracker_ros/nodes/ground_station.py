"""A window on the live image, in which an operator drags a box around each target."""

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
from std_srvs.srv import Trigger

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.drawing import STATE_COLOURS, displayable
from rgbt_tracker_ros.messages import read_result
from rgbt_tracker_ros.msg import Target, TargetArray
from rgbt_tracker_ros.node_settings import GroundStationSettings
from rgbt_tracker_ros.nodes.inputs import ImageInput
from rgbt_tracker_ros.nodes.main import ros_process
from rgbt_tracker_ros.nodes.outputs import messages
from rgbt_tracker_ros.nodes.parameters import declare_fixed
from rgbt_tracker_ros.srv import InitTarget, TargetId

HELP = (
    "Drag a box around the target, or with Shift to add one. Click a target to make it the primary. "
    "Right-click one to let it go, or elsewhere to let all go."
)
STALE = 1.5  # seconds after which an image or a target is no longer shown as current
CLICK = 3  # screen pixels; a shorter drag is a click
SHIFT = 0x1  # in a Tk event's state


class Link(Node):
    """The newest image and targets, and the tracker's services."""

    def __init__(self) -> None:
        super().__init__("ground_station")
        self.settings = declare_fixed(self, GroundStationSettings)
        self.image: Any = None
        self.results: dict[int, Result] = {}
        self.primary = 0
        self.image_time = self.target_time = self._targets_time = -STALE
        self.notice = HELP
        topic = self.resolve_topic_name(f"{self.settings.camera}/image_raw")
        self.input = ImageInput(self, topic, self._on_image, prefer="compressed")
        self.create_timer(0.5, lambda: self.input.follow(self.settings.reliability, self.settings.transport))
        self.create_subscription(Target, "rgbt_tracker/target", self._on_target, qos_profile_sensor_data)
        self.create_subscription(
            TargetArray, "rgbt_tracker/targets", self._on_targets, qos_profile_sensor_data
        )
        self._init = self.create_client(InitTarget, "rgbt_tracker/init_target")
        self._add = self.create_client(InitTarget, "rgbt_tracker/add_target")
        self._remove = self.create_client(TargetId, "rgbt_tracker/remove_target")
        self._select = self.create_client(TargetId, "rgbt_tracker/select_target")
        self._reset = self.create_client(Trigger, "rgbt_tracker/reset")

    def start(self, box: Box, stamp: Any, add: bool) -> None:
        request = InitTarget.Request(box=messages.box(box), camera=self.settings.camera, stamp=stamp)
        self._call(self._add if add else self._init, request)

    def select(self, target_id: int) -> None:
        self._call(self._select, TargetId.Request(id=target_id))

    def remove(self, target_id: int) -> None:
        self._call(self._remove, TargetId.Request(id=target_id))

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

    def _on_image(self, message: Any, delay: int) -> None:
        self.image, self.image_time = message, time.monotonic()

    def _on_target(self, message: Any) -> None:
        self.primary, self.target_time = message.id, time.monotonic()
        # A radio bridge may carry this topic alone, so it must be enough to show the primary.
        others = self.results if self.target_time - self._targets_time < STALE else {}
        self.results = others | {message.id: result} if (result := read_result(message)) else {}

    def _on_targets(self, message: Any) -> None:
        self.results = {target.id: result for target in message.targets if (result := read_result(target))}
        self._targets_time = time.monotonic()


class OperatorWindow:
    """The picture holds still during a drag, and the box goes out with that picture's stamp."""

    def __init__(self, root: tk.Tk, link: Link) -> None:
        self._link = link
        self._shown: Any = None
        self._scale = 1.0
        self._anchor: tuple[int, int] | None = None
        self._drawn: dict[int, Box] = {}  # in screen pixels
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
        self._canvas.bind("<ButtonPress-3>", self._let_go)

    def refresh(self) -> None:
        link, now = self._link, time.monotonic()
        if self._anchor:
            return
        if link.image is not self._shown:
            self._show(link.image)
        self._draw(link.results if now - link.target_time < STALE else {})
        result = link.results.get(link.primary)
        if now - link.image_time > STALE:
            state = link.input.fault or f"No images on {link.input.topic}."
        elif now - link.target_time > STALE:
            state = "Nothing from the tracker."
        else:
            state = f"{result.state.name}  {result.confidence:.2f}  {result.reason}" if result else "IDLE"
        self._status.configure(text=f"{state}\n{link.notice}", wraplength=self._canvas.winfo_width())

    def _draw(self, results: dict[int, Result]) -> None:
        self._canvas.delete("target")
        self._drawn = {}
        for target_id, result in results.items():
            box = result.thermal_box if self._link.settings.camera == "thermal" else result.box
            if box is None:
                continue
            x, y, width, height = self._drawn[target_id] = Box(*(value * self._scale for value in box))
            colour = "#{2:02x}{1:02x}{0:02x}".format(*STATE_COLOURS[result.state])
            line = 3 if target_id == self._link.primary else 1
            self._canvas.create_rectangle(
                x, y, x + width, y + height, width=line, outline=colour, tags="target"
            )
            self._canvas.create_text(x, y - 2, text=str(target_id), anchor="sw", fill=colour, tags="target")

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
        self._canvas.itemconfigure(self._outline, outline="")
        if size.min() >= CLICK:
            box = Box.around(corners.mean(0) / self._scale, size / self._scale)
            self._link.start(box, self._shown.header.stamp, add=bool(int(event.state) & SHIFT))
        elif target_id := self._target_at(event):
            self._link.select(target_id)
        else:
            self._link.notice = HELP

    def _let_go(self, event: tk.Event) -> None:
        if len(self._drawn) > 1 and (target_id := self._target_at(event)):
            self._link.remove(target_id)
        else:
            self._link.reset()

    def _target_at(self, event: tk.Event) -> int:
        """The id of the smallest box under the pointer, or 0."""
        under = {
            target_id: box.width * box.height
            for target_id, box in self._drawn.items()
            if (np.abs(box.centre - (event.x, event.y)) <= box.size / 2).all()
        }
        return min(under, key=under.__getitem__, default=0)


def _run(link: Link, running: Callable[[], bool]) -> None:
    try:
        root = tk.Tk()
    except tk.TclError as error:
        raise ValueError(f"cannot open a window ({error}); run this on a computer with a screen") from error
    window, executor = OperatorWindow(root, link), SingleThreadedExecutor()
    executor.add_node(link)

    def tick() -> None:
        root.after(10, tick if running() else root.destroy)
        for _ in range(8):  # more than one, to keep up with a fast tracker
            executor.spin_once(0)
        window.refresh()

    root.after(0, tick)
    root.mainloop()


def main() -> int:
    with ros_process(Link) as (link, running):
        try:
            _run(link, running)
        finally:
            link.input.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())

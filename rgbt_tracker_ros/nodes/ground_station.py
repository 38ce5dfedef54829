"""A window on both cameras, in which an operator clicks a target or drags a box around it."""

from __future__ import annotations

import sys
import tkinter as tk
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from rclpy.executors import SingleThreadedExecutor

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.drawing import STATE_COLOURS, displayable
from rgbt_tracker_ros.nodes.main import ros_process
from rgbt_tracker_ros.nodes.station_link import Feed, Link, is_fresh

HELP = (
    "Click an object to follow it too, or a target to select it. Drag a box to follow that alone, "
    "or with Shift to add it. Right-click a target to let it go, or elsewhere to let all go."
)
CLICK = 3  # screen pixels; a shorter drag is a click
SHIFT = 0x1  # in a Tk event's state
PANE_WIDTHS = 960, 640  # screen pixels as the window opens, with one camera and with two


class Pane:
    """One camera. Its picture holds still while the button is down, and its stamp goes with the request."""

    def __init__(self, parent: tk.Misc, link: Link, feed: Feed) -> None:
        self.feed, self._link = feed, link
        self.size = 0, 0  # of the image that is shown
        self.canvas = canvas = tk.Canvas(parent, bg="black", highlightthickness=0, cursor="cross")
        self._shown: Any = None  # the message
        self._tried: Any = None  # the last one, which may not have been readable
        self._fault = ""  # why not
        self._room, self._scale = (0, 0), 1.0
        self._anchor: tuple[int, int] | None = None
        self._drawn: dict[int, Box] = {}  # in screen pixels
        self._photo = tk.PhotoImage()
        canvas.create_image(0, 0, anchor="nw", image=self._photo)
        self._outline = canvas.create_rectangle(0, 0, 0, 0, width=2, outline="")
        canvas.bind("<ButtonPress-1>", self._press)
        canvas.bind("<B1-Motion>", self._drag)
        canvas.bind("<ButtonRelease-1>", self._release)
        canvas.bind("<ButtonPress-3>", self._let_go)

    def refresh(self, results: dict[int, Result]) -> None:
        if self._anchor:
            return
        image, room = self.feed.image, (self.canvas.winfo_width(), self.canvas.winfo_height())
        if image is not None and (image is not self._tried or room != self._room):
            self._show(image, room)
        self.canvas.delete("overlay")
        self._drawn = {}
        if silence := self.feed.silence or self._fault:  # the boxes have moved on from this picture
            self._label(6, 6, silence, "orange", "nw")
            return
        self._label(6, 6, self.feed.camera, "white", "nw")
        for target_id, result in results.items():
            if box := result.thermal_box if self.feed.camera == "thermal" else result.box:
                x, y, width, height = self._drawn[target_id] = Box(*(value * self._scale for value in box))
                colour = "#{2:02x}{1:02x}{0:02x}".format(*STATE_COLOURS[result.state])
                line = 3 if target_id == self._link.primary else 1
                corners = x, y, x + width, y + height
                self.canvas.create_rectangle(corners, width=line, outline=colour, tags="overlay")
                self._label(x, max(y - 2, 16), str(target_id), colour, "sw")

    def _label(self, x: float, y: float, text: str, colour: str, anchor: Any) -> None:
        canvas, width = self.canvas, self.canvas.winfo_width() - 12
        words = canvas.create_text(x, y, text=text, anchor=anchor, fill=colour, width=width, tags="overlay")
        canvas.tag_lower(canvas.create_rectangle(canvas.bbox(words), fill="black", tags="overlay"), words)

    def _show(self, message: Any, room: tuple[int, int]) -> None:
        self._tried, self._room = message, room
        try:
            image = decode(message)
        except ValueError as error:
            self._fault = f"{self.feed.input.topic}: {error}"
            return
        self._shown, self._fault, self.size = message, "", image.shape[1::-1]
        self._scale = min(np.divide(room, self.size).tolist())
        picture = displayable(image, self._scale, heat=self.feed.camera == "thermal")
        self._photo.configure(
            data=cv2.imencode(".ppm", picture)[1].tobytes(), width=picture.shape[1], height=picture.shape[0]
        )

    def _press(self, event: tk.Event) -> None:
        if self._shown is not None:
            self._anchor = event.x, event.y
            self.canvas.itemconfigure(self._outline, outline="white")
            self._drag(event)

    def _drag(self, event: tk.Event) -> None:
        if self._anchor:
            self.canvas.coords(self._outline, *self._anchor, event.x, event.y)

    def _release(self, event: tk.Event) -> None:
        if self._anchor is None:
            return
        corners, self._anchor = np.array([self._anchor, (event.x, event.y)]), None
        centre, size = (corners.mean(0) + 0.5) / self._scale, np.ptp(corners, axis=0)
        camera, stamp, shift = self.feed.camera, self._shown.header.stamp, bool(int(event.state) & SHIFT)
        self.canvas.itemconfigure(self._outline, outline="")
        if size.min() >= CLICK:
            self._link.start(Box.around(centre, size / self._scale), camera, stamp, add=shift)
        elif size.max() >= 2 * CLICK:
            self._link.notice = "That box is too thin; drag from one corner of the target to the opposite."
        elif not shift and (target_id := self._target_at(event)):
            self._link.select(target_id)
        else:
            x, y = centre.tolist()
            self._link.click(x, y, camera, stamp)

    def _let_go(self, event: tk.Event) -> None:
        if len(self._link.results) > 1 and (target_id := self._target_at(event)):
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


class OperatorWindow:
    """The cameras side by side, above the primary target's state. One that has never sent takes no room."""

    def __init__(self, root: tk.Tk, link: Link) -> None:
        self._link = link
        root.title(link.tracker_name)
        self._status = tk.Label(root, anchor="nw", justify="left", height=5, width=1)
        self._status.pack(side="bottom", fill="x")
        self._row = tk.Frame(root)
        self._row.pack(fill="both", expand=True)
        self._row.rowconfigure(0, weight=1)
        self._panes = [Pane(self._row, link, feed) for feed in link.feeds]
        self._placed: list[Pane] = []

    def refresh(self) -> None:
        link, heard = self._link, is_fresh(self._link.target_time)
        self._place([pane for pane in self._panes if pane.feed.image is not None or pane.feed.input.fault])
        sizes_differ = len({pane.size for pane in self._placed}) > 1
        for pane in self._placed:
            results = link.results if heard else {}
            if pane.feed.camera == "visible" and sizes_differ:  # the tracker may be using thermal pixels
                results = {key: result for key, result in results.items() if result.box != result.thermal_box}
            pane.refresh(results)
        result = link.results.get(link.primary)
        if not heard:
            state = f"Nothing from {link.tracker_name}."
        elif result:
            state = f"Target {link.primary}:  {result.state.name}  {result.confidence:.2f}  {result.reason}"
        else:
            state = "IDLE"
        self._status.configure(text=f"{state}\n{link.notice}\n{HELP}", wraplength=self._row.winfo_width())

    def _place(self, panes: list[Pane]) -> None:
        panes = panes or self._panes  # each then says what it waits for
        if panes == self._placed:
            return
        self._placed = panes
        width = min(PANE_WIDTHS[len(panes) - 1], self._row.winfo_screenwidth() // len(panes))
        for column, pane in enumerate(self._panes):
            pane.canvas.grid_forget()
            self._row.columnconfigure(column, weight=int(pane in panes))
            if pane in panes:
                pane.canvas.configure(width=width, height=width * 3 // 4)
                pane.canvas.grid(row=0, column=column, sticky="nsew")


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
            link.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())

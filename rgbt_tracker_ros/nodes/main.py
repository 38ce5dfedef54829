"""A node as a process: its log, its signals and its exit status."""

from __future__ import annotations

import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from rgbt_tracker_ros.nodes.dds import large_socket
from rgbt_tracker_ros.nodes.memory import share_one_heap
from rgbt_tracker_ros.nodes.tracker_node import TrackerNode

N = TypeVar("N", bound=Node)
GRACE = 1.5  # seconds that an update or a compilation gets to finish after a signal


class RosLog(logging.Handler):
    """Passes the library's log on. rclpy wants a line of its own for each severity."""

    def __init__(self, node: Node) -> None:
        super().__init__(logging.WARNING)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        else:
            self._logger.warning(self.format(record))


@contextmanager
def ros_process(make_node: Callable[[], N]) -> Iterator[tuple[N, Callable[[], bool]]]:
    """Start and stop ROS. Gives the node, and a function that is true until SIGINT or SIGTERM.

    rclpy's own handlers shut the context down under running callbacks, which then raise.
    """
    signalled: list[int] = []

    def note(number: int, frame: object) -> None:
        if not signalled:
            signal.setitimer(signal.ITIMER_REAL, GRACE)
        signalled.append(number)

    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, note)
    try:
        with large_socket():
            try:
                rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            except RuntimeError as error:  # bad arguments, or a parameter file that does not parse
                sys.exit(f"error: {error}")
            node = make_node()
        yield node, lambda: not signalled
    except ValueError as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, signal.SIG_IGN)


def main(default_tracker: str) -> int:
    share_one_heap()
    with ros_process(lambda: TrackerNode(default_tracker)) as (node, running):
        logging.getLogger("rgbt_tracker_ros").addHandler(RosLog(node))
        logging.getLogger("rgbt_tracker_ros.tracker").disabled = True  # the diagnostics log its advice
        try:
            if node.configuration.node.autostart:
                for transition in (node.trigger_configure, node.trigger_activate):
                    if transition() != TransitionCallbackReturn.SUCCESS:
                        return 1
            _spin(node, running)
        finally:
            node.destroy_node()
    return 0


def _spin(node: Node, running: Callable[[], bool]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while running():  # the node's timer ends each wait soon enough
        try:
            executor.spin_once()
        except Exception:  # rclpy lets one bad message or lifecycle request end the node
            node.get_logger().error(f"a callback failed:\n{traceback.format_exc()}", throttle_duration_sec=5)
    executor.shutdown()


if __name__ == "__main__":
    sys.exit(main("bit"))

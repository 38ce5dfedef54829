"""A subscription with a thread of its own.

rclpy's executor rebuilds a wait set of all the node's services twice for each message, in Python, which
costs about as much as tracking. It cannot serve one subscription alone, and on Humble it hides when a message
was sent. So this waits on the subscription itself, as rclpy.wait_for_message does.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile

log = logging.getLogger(__name__)

Receiver = Callable[[Any, int], None]  # a message, and when it was sent on its publisher's system clock


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class Reader:
    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        callback: Receiver,
        qos: QoSProfile,
        **options: Any,
    ) -> None:
        group = _NotForTheExecutor()
        self.subscription = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=group, **options
        )
        self._heard = False
        self._wake = node.create_guard_condition(lambda: None, group)
        self._node, self._callback, self._open = node, callback, True
        self._thread = threading.Thread(target=self._run, name=topic, daemon=True)
        self._thread.start()

    def has_heard(self) -> bool:
        """Whether a message has come since this was last asked."""
        heard, self._heard = self._heard, False
        return heard

    def close(self) -> None:
        self._open = False
        self._wake.trigger()
        self._thread.join()
        self._node.destroy_subscription(self.subscription)
        self._node.destroy_guard_condition(self._wake)

    def _run(self) -> None:
        handle, failing = self.subscription.handle, False
        waiter = rclpy_implementation.WaitSet(1, 1, 0, 0, 0, 0, self._node.context.handle)
        while self._open:
            waiter.clear_entities()
            waiter.add_subscription(handle)
            waiter.add_guard_condition(self._wake.handle)
            waiter.wait(-1)
            try:
                if taken := handle.take_message(self.subscription.msg_type, False):
                    self._heard = True
                    self._callback(taken[0], taken[1]["source_timestamp"])
                failing = False
            except Exception:  # one bad message must not deafen the node
                if not failing:
                    log.exception("a message on %s could not be used", self._thread.name)
                failing = True
        waiter.destroy_when_not_in_use()

"""The services that start, end and choose targets. They run on the main thread, and never block it."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import Any

import rclpy.task
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock
from rclpy.node import Node
from std_srvs.srv import Trigger

from rgbt_tracker_ros.cameras.images import VISIBLE
from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.messages import read_box
from rgbt_tracker_ros.nodes.session import FRAME_WAIT, Session
from rgbt_tracker_ros.pipeline import Pipeline
from rgbt_tracker_ros.srv import InitTarget, TargetId

VERDICT_WAIT = 5.0  # seconds that an added box's answer waits for the tracker to take it


class Services:
    def __init__(self, node: Node, session: Callable[[], Session | None], steady: Clock) -> None:
        self._node, self._session, self._steady = node, session, steady
        waits = ReentrantCallbackGroup()
        self._offered = [
            node.create_service(kind, f"~/{name}", self._answering(name, act), callback_group=waits)
            for name, kind, act in (
                ("init_target", InitTarget, self._init),
                ("add_target", InitTarget, self._add),
                ("remove_target", TargetId, self._remove),
                ("select_target", TargetId, self._select),
                ("reset", Trigger, self._reset),
            )
        ]

    def close(self) -> None:
        for service in self._offered:
            self._node.destroy_service(service)

    def _answering(self, name: str, act: Callable[[Any, Any], Awaitable[str]]) -> Callable[[Any, Any], Any]:
        async def answer(request: Any, response: Any) -> Any:
            try:
                response.success, response.message = True, await act(request, response)
            except ValueError as error:
                response.message = str(error)
                self._node.get_logger().warning(f"{name} was refused: {error}")
            else:
                self._node.get_logger().info(response.message)
                if session := self._session():
                    session.worker.refresh()
            return response

        return answer

    async def _init(self, request: Any, response: Any) -> str:
        response.id, message = await self._ask(Pipeline.start, request)
        return message

    async def _add(self, request: Any, response: Any) -> str:
        target_id, message = await self._ask(Pipeline.add, request)
        worker = self._active().worker
        worker.refresh()
        # Whether a late box is on a target that is followed already shows only once it has caught up.
        await self._until(lambda: worker.pipeline.roster.verdict(target_id) is not None, VERDICT_WAIT)
        if refusal := worker.pipeline.roster.verdict(target_id):
            raise ValueError(refusal)
        response.id = target_id
        return message

    async def _remove(self, request: Any, response: Any) -> str:
        self._active().worker.pipeline.remove(request.id)
        return f"target {request.id} has been let go"

    async def _select(self, request: Any, response: Any) -> str:
        self._active().worker.pipeline.select(request.id)
        return f"target {request.id} is the primary"

    async def _reset(self, request: Any, response: Any) -> str:
        if session := self._session():
            session.worker.pipeline.reset()
        return "there is no target now"

    async def _ask(self, method: Callable[..., int], request: Any) -> tuple[int, str]:
        named, stamp = request.camera or "visible", stamp_of(request.stamp)
        if self._active().worker.pipeline.intake.frame_ids[VISIBLE] is None:
            self._active().watch()  # the camera may have appeared since the last look
        await self._until(lambda: not self._active().expects(named, stamp), FRAME_WAIT)
        session = self._active()
        pipeline = session.worker.pipeline
        camera = pipeline.box_camera.choose(named)
        target_id = method(pipeline, read_box(request.box), camera, stamp)
        moved = (
            f" in the THERMAL image, as none has arrived on {session.topics[0]}" if camera != named else ""
        )
        return target_id, f"following target {target_id}{moved}"

    def _active(self) -> Session:
        if session := self._session():
            return session
        raise ValueError("the node is not active; activate it first")

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        give_up = time.monotonic() + seconds
        while not condition() and time.monotonic() < give_up:
            await self._sleep(0.01)

    async def _sleep(self, seconds: float) -> None:
        done = rclpy.task.Future()

        def ring() -> None:
            self._node.destroy_timer(timer)
            done.set_result(None)

        timer = self._node.create_timer(seconds, ring, clock=self._steady)
        await done

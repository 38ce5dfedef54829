"""The lifecycle node behind bit_node and dfnet_node: a shell of topics and services around the pipeline."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from rgbt_tracker_ros import Tracker
from rgbt_tracker_ros.nodes.diagnostics import Diagnostics
from rgbt_tracker_ros.nodes.memory import release_memory, trim_heap
from rgbt_tracker_ros.nodes.parameters import Configuration, declare_parameters
from rgbt_tracker_ros.nodes.services import Services
from rgbt_tracker_ros.nodes.session import Session, load_tracker

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
WATCH_PERIOD = 0.2  # seconds between looks at the publishers and the faults
TRIM_PERIOD = 2.0  # seconds between returns of free memory to the system


class TrackerNode(LifecycleNode):
    """Configuring loads the model and cleaning up frees it. Only an active node subscribes and publishes."""

    def __init__(self, default_tracker: str, **options: Any) -> None:
        super().__init__("rgbt_tracker", **options)
        self._failure = ""  # why the last transition failed
        self._tracker: Tracker | None = None
        self._session: Session | None = None
        self._target_services: Services | None = None
        # The model is loaded, warmed up and run on one thread, since CUDA and OpenMP keep state for each.
        self._thread = ThreadPoolExecutor(1, "tracking")
        # This may raise, and rclpy then calls destroy_node, which needs the above.
        self.configuration = declare_parameters(self, default_tracker, self._reconfigure)
        self._diagnostics = Diagnostics(self)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(WATCH_PERIOD, self._watch, clock=self._steady)
        self.create_timer(TRIM_PERIOD, trim_heap, clock=self._steady)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.get_logger().info(f"loading {self.configuration.tracker_name}")
        try:
            self._tracker, self._failure = self._thread.submit(load_tracker, self.configuration).result(), ""
        except Exception as error:  # rclpy would swallow it
            self._failure = f"cannot load {self.configuration.tracker_name}: {error}"
            self.get_logger().error(self._failure)
            return FAILURE
        self._target_services = Services(self, lambda: self._session, self._steady)
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._tracker is not None
        try:
            self._session = Session(self, self._tracker, self.configuration, self._thread)
        except Exception as error:  # a bad qos_overrides value, say
            self._failure = f"cannot activate: {error}"
            self.get_logger().error(self._failure)
            return FAILURE
        self._failure = ""
        self.get_logger().info(f"ready on {' and '.join(self._session.topics)}")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._session:
            self._session.close()
            self._session = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        if self._target_services:
            self._target_services.close()
            self._target_services = None
        self._tracker = None
        release_memory()
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        self._thread.shutdown()
        super().destroy_node()

    def _watch(self) -> None:
        if self._session:
            self._diagnostics.report(self._session.worker, self._session.watch(), self._session.topics)
        else:
            self._diagnostics.report_inactive(self._failure)

    def _reconfigure(self, new: Configuration, names: set[str]) -> None:
        # `acquire` changes in place: while it is on, there may never be a moment without a track.
        if self._tracker and new.tracker != self.configuration.tracker | {"acquire": new.tracker["acquire"]}:
            if self._session:
                self._tracker = self._session.reload(new)
            else:
                self._tracker = self._thread.submit(load_tracker, new).result()
        if self._session:
            self._session.apply(new, start="initial_box" in names)
        if self._tracker:
            self._tracker.acquires = new.tracker["acquire"] == "proposals"
        self.configuration = new

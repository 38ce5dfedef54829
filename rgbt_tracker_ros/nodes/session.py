"""What exists while the node is active: the pipeline, its worker, and the topics in and out."""

from __future__ import annotations

import functools
import gc
import importlib.util
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import cv2
from rclpy.lifecycle import LifecycleNode
from threadpoolctl import threadpool_limits

from rgbt_tracker_ros import Tracker
from rgbt_tracker_ros.cameras.images import CAMERAS, camera_index
from rgbt_tracker_ros.cameras.pairing import MatcherFactory, NearestMatcher
from rgbt_tracker_ros.cameras.status import Status
from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.core.faults import Fault, Problem
from rgbt_tracker_ros.messages import read_detections
from rgbt_tracker_ros.nodes.clicks import Clicks
from rgbt_tracker_ros.nodes.dds import delivery_remedy
from rgbt_tracker_ros.nodes.inputs import ImageInput, Input, camera_topics
from rgbt_tracker_ros.nodes.memory import release_memory
from rgbt_tracker_ros.nodes.outputs import HAS_VISION_MSGS, Outputs
from rgbt_tracker_ros.nodes.parameters import Configuration
from rgbt_tracker_ros.nodes.worker import Worker
from rgbt_tracker_ros.pipeline import Pipeline
from rgbt_tracker_ros.registry import create_warm_tracker

FRAME_WAIT = 0.5  # seconds that a box waits for a frame that may still be on its way


class Session:
    def __init__(
        self, node: LifecycleNode, tracker: Tracker, configuration: Configuration, thread: ThreadPoolExecutor
    ) -> None:
        self.topics, info_topics = camera_topics(node)
        self._settings, self._thread = configuration.node, thread
        self._outputs = Outputs(node, self._settings)
        pipeline = Pipeline(tracker, configuration.pipeline, (self.topics[0], self.topics[1]), _matcher())
        self.worker = Worker(pipeline, self._outputs, self._settings.stale_time)
        self._clicks = Clicks(self.worker, self._await_frame)
        self._images, self._others = {}, []
        for camera, topic, info_topic in zip(CAMERAS, self.topics, info_topics, strict=True):
            self._images[camera] = ImageInput(node, topic, functools.partial(self.worker.receive, camera))
            self._others.append(
                Input(
                    node,
                    info_topic,
                    "sensor_msgs/msg/CameraInfo",
                    functools.partial(pipeline.receive_info, camera),
                )
            )
        topic, kind = node.resolve_topic_name("~/init_point"), "geometry_msgs/msg/PointStamped"
        self._others.append(Input(node, topic, kind, self._on_point))
        if HAS_VISION_MSGS:
            topic, kind = node.resolve_topic_name("~/init_detections"), "vision_msgs/msg/Detection2DArray"
            self._others.append(Input(node, topic, kind, self._on_detections))
        self._running = thread.submit(self.worker.run)
        try:
            self.apply(configuration, start=True)
            self.watch()
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        for source in (*self._images.values(), *self._others):
            source.close()
        self._pause()
        if self.worker.latest and self.worker.latest.result:  # so that no consumer is left with a target
            self._outputs.publish(replace(self.worker.latest, id=0, results={}, proposals=None))
        self._outputs.close()

    def watch(self) -> Status:
        """Follow the publishers, and return the pipeline's status with what is wrong outside it."""
        for camera, source in self._images.items():
            source.follow(self._settings.reliability, getattr(self._settings, f"{camera}_transport"))
        for other in self._others:
            other.follow()
        sources = *self._images.values(), *self._others
        pipeline, visible = self.worker.pipeline, self._images["visible"]
        pipeline.box_camera.visible_published = visible.published
        pipeline.box_camera.visible_unsure = visible.may_send_unheard
        pipeline.box_camera.visible_unread = visible.fault
        status = pipeline.status(time.monotonic_ns())
        advice = {Fault(Problem.UNREAD, source.topic): source.fault for source in sources if source.fault}
        advice |= self._outputs.advice | status.advice | self._clicks.faults()
        for fault in advice:
            if fault.problem in (Problem.LOSSY, Problem.LATE):
                advice[fault] += f"; {delivery_remedy()}"
            elif fault.problem == Problem.SILENT and self._images[fault.subject].may_lose_all:
                advice[fault] += f". If the camera is sending, DDS loses its images; {delivery_remedy()}"
        return replace(status, advice=advice)

    def expects(self, camera: str, stamp: int) -> bool:
        """Whether the frame that a box belongs to may be about to arrive."""
        newest = self.worker.pipeline.intake.newest
        if newest is None:
            return True
        index = camera_index(camera)
        # One camera may start before the other, or come back while its first image awaits a partner.
        if not newest.shots[index] and (newest.time < 1 or self._images[CAMERAS[index]].published):
            return True
        return 0 < min(stamp - shot.stamp for shot in newest.shots if shot) < FRAME_WAIT * SECOND

    def apply(self, configuration: Configuration, start: bool) -> None:
        settings, pipeline = configuration.node, self.worker.pipeline
        if start and settings.initial_box:
            begin = pipeline.start if pipeline.intake.newest else pipeline.start_when_ready
            begin(settings.initial_box, settings.initial_camera)
        pipeline.configure(configuration.pipeline)
        self._settings = self._outputs.settings = settings
        self.worker.stale_time = settings.stale_time
        self.worker.refresh()

    def reload(self, configuration: Configuration) -> Tracker:
        self._pause()
        try:
            if self.worker.pipeline.roster.followed:
                first = "set acquire to never and " * self.worker.pipeline.tracker.acquires
                raise ValueError(f"the tracker would have to be loaded again; {first}call ~/reset first")
            self.worker.pipeline.tracker = self._thread.submit(load_tracker, configuration).result()
            return self.worker.pipeline.tracker
        finally:
            self._running = self._thread.submit(self.worker.run)

    def _pause(self) -> None:
        self.worker.stop()
        self._running.result()

    def _await_frame(self, camera: str, stamp: int) -> None:
        """Blocks, so it is only for a subscription's own thread."""
        give_up = time.monotonic() + FRAME_WAIT
        while self.expects(camera, stamp) and time.monotonic() < give_up:
            time.sleep(0.01)

    def _on_point(self, message: Any) -> None:
        self._clicks.receive(message, self._settings.initial_camera)

    def _on_detections(self, message: Any) -> None:
        camera, stamp = self._settings.initial_camera, stamp_of(message.header.stamp)
        detections, frame_id = read_detections(message), message.header.frame_id
        if self.worker.pipeline.start_from_detections(detections, camera, stamp, frame_id):
            self.worker.refresh()


def _matcher() -> MatcherFactory:
    if importlib.util.find_spec("message_filters") is None:
        return NearestMatcher
    from rgbt_tracker_ros.nodes.matcher import SynchronizerMatcher

    return SynchronizerMatcher


def load_tracker(configuration: Configuration) -> Tracker:
    _limit_threads(configuration.node.threads or (2 if configuration.tracker_name == "dfnet-paper" else 1))
    tracker = create_warm_tracker(configuration.tracker_name, **configuration.tracker)
    release_memory()
    gc.freeze()  # or a full collection would walk all of Numba and torch between two frames
    return tracker


def _limit_threads(count: int) -> None:
    """The variables reach the libraries that are yet to load, torch among them."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(count)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # a waiting thread would spin, on a shared CPU
    cv2.setNumThreads(count)
    threadpool_limits(count)

"""The trace in a bag that was recorded from a running node."""

from __future__ import annotations

import logging

import numpy as np

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.cameras.topics import COMPRESSED_IMAGE, IMAGE
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.evaluation.trace import trace_of
from rgbt_tracker_ros.messages import NO_BOX, read_result
from rgbt_tracker_ros.recordings.bag_reader import BagReader
from rgbt_tracker_ros.recordings.bag_types import FUSION_WEIGHTS, TARGET

Arrivals = dict[int, tuple[Result, int]]  # by stamp: a result, and when it was recorded

TARGET_ARRAY = "rgbt_tracker_ros/msg/TargetArray"
MAX_LATENCY = 30 * SECOND  # beyond this, the stamps and the recorder are on different clocks
IDLE = Result(NO_BOX, State.LOST, 0.0, Weights(0, 0))

log = logging.getLogger(__name__)


def read_live_traces(reader: BagReader) -> dict[str, np.ndarray]:
    """A trace for each Target topic, from its first target on."""
    traces = {topic: _read(reader, topic) for topic in reader.topics(TARGET)}
    traces = {topic: trace for topic, trace in traces.items() if len(trace)}
    if not traces:
        raise ValueError(f"{reader.path} holds no track; record the node's ~/target, or use `evaluate`")
    return traces


def read_live_tracks(reader: BagReader) -> dict[int, np.ndarray]:
    """A trace for each id on the TargetArray topic."""
    topics = reader.topics(TARGET_ARRAY)
    tracks: dict[int, Arrivals] = {}
    for _, arrival, message in reader.read(topics) if len(topics) == 1 else ():
        for target in message.targets:
            results = tracks.setdefault(target.id, {})
            results.setdefault(stamp_of(message.header.stamp), (read_result(target) or IDLE, arrival))
    if not tracks:
        raise ValueError(f"several targets are scored from one node's ~/targets, which {reader.path} lacks")
    began = _beginnings(reader, {s: row for results in tracks.values() for s, row in results.items()})
    return {track: _trace(results, began) for track, results in tracks.items()}


def _read(reader: BagReader, topic: str) -> np.ndarray:
    weights_topics = {topic.removesuffix("target") + "fusion_weights"} & set(reader.topics(FUSION_WEIGHTS))
    weights = {stamp_of(message.header.stamp): message for _, _, message in reader.read(weights_topics)}
    results: Arrivals = {}
    for _, arrival, message in reader.read([topic]):
        stamp = stamp_of(message.header.stamp)
        result = read_result(message, weights.get(stamp))
        if result or results:
            results.setdefault(stamp, (result or IDLE, arrival))  # a node repeats itself while no frame comes
    return _trace(results, _beginnings(reader, results))


def _beginnings(reader: BagReader, results: Arrivals) -> dict[int, int]:
    """For each stamp, when its latency begins on the recorder's clock."""
    began = {stamp: stamp for stamp in results}
    if (
        results
        and not 0 <= np.median([arrival - stamp for stamp, (_, arrival) in results.items()]) < MAX_LATENCY
    ):
        cameras = [
            name for name in reader.topics(IMAGE, COMPRESSED_IMAGE) if not name.endswith("debug_image")
        ]
        began = {}
        for _, arrival, message in reader.read(cameras):
            began.setdefault(stamp_of(message.header.stamp), arrival)
        remedy = "is counted from each image's arrival" if began else "is unknown; record the images too"
        log.warning("the stamps in %s are not on the recorder's clock, so latency %s", reader.path, remedy)
    return began


def _trace(results: Arrivals, began: dict[int, int]) -> np.ndarray:
    return trace_of(
        (-1, stamp / SECOND, result, (arrival - began.get(stamp, np.nan)) / SECOND)
        for stamp, (result, arrival) in results.items()
    )

"""Play frames to a real node over DDS, as a robot's cameras would."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.demo.harness import Harness
from rgbt_tracker_ros.messages import read_result
from rgbt_tracker_ros.recordings.recording import Images

EPOCH = 1000 * SECOND  # keeps the first stamp from being zero, which means "no stamp"


def play(
    frames: Iterable[Images], tracker: str, settings: Mapping[str, Any], rate: float
) -> list[tuple[dict[int, Result] | None, float]]:
    """For each frame, the results by id (None if it was dropped) and the seconds until they were heard."""
    first, *rest = frames
    with Harness() as rig:
        rig.launch(tracker=tracker, **settings)
        rig.connect()
        arrays, weights = rig.listen("targets"), rig.listen("fusion_weights")
        stamps = [EPOCH + round(frame.stamp * SECOND) for frame in (first, *rest)]
        sent = [time.monotonic()]
        rig.send(first.visible, first.thermal, stamps[0])
        rig.target_at(stamps[0])

        start = time.monotonic()
        for number, (frame, stamp) in enumerate(zip(rest, stamps[1:], strict=True)):
            rig.spin(start + number / rate - time.monotonic())
            sent.append(time.monotonic())
            rig.send(frame.visible, frame.thermal, stamp)
        rig.target_at(stamps[-1])
        rig.spin(0.1)

    # Reversed, so that a frame's answer wins over a later repeat of its header.
    shares = {stamp_of(message.header.stamp): message for message, _ in reversed(weights)}
    played: dict[int, tuple[dict[int, Result] | None, float]] = dict.fromkeys(stamps, (None, math.nan))
    for array, heard in reversed(arrays):
        stamp = stamp_of(array.header.stamp)
        results = {
            each.id: result for each in array.targets if (result := read_result(each, shares.get(stamp)))
        }
        played[stamp] = results, heard - sent[stamps.index(stamp)]
    return list(played.values())

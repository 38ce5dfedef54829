"""Play frames to a real node over DDS, as a robot's cameras would."""

from __future__ import annotations

import time
from collections.abc import Iterable

from rgbt_tracker_ros.cameras.stream import SECOND, stamp_of
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.demo.harness import Harness
from rgbt_tracker_ros.messages import read_result
from rgbt_tracker_ros.recordings.recording import Images

EPOCH = 1000 * SECOND  # keeps the first stamp from being zero, which means "no stamp"


def play(frames: Iterable[Images], box: Box, tracker: str, rate: float) -> list[tuple[Result | None, float]]:
    """For each frame, the result (None if it was dropped) and the seconds from sending to hearing it."""
    first, *rest = frames
    with Harness() as rig:
        rig.launch(tracker=tracker)
        rig.connect()
        weights = rig.listen("fusion_weights")
        stamps = [EPOCH + round(frame.stamp * SECOND) for frame in (first, *rest)]

        # Starting on the frame before gives the first frame an answer of its own.
        rig.send(first.visible, first.thermal, stamps[0] - SECOND // 30)
        answer = rig.init_target(box, stamps[0] - SECOND // 30)
        if not answer.success:
            raise ValueError(answer.message)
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
    targets = {stamp_of(heard.message.header.stamp): heard for heard in reversed(rig.targets)}
    shares = {stamp_of(message.header.stamp): message for message, _ in reversed(weights)}
    return [
        (read_result(targets[stamp].message, shares.get(stamp)), targets[stamp].time - moment)
        if stamp in targets
        else (None, float("nan"))
        for stamp, moment in zip(stamps, sent, strict=True)
    ]

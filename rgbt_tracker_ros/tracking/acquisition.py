"""Which proposals become tracks: those that persist, and are no target that is known already."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.tracking.proposals import Proposal
from rgbt_tracker_ros.tracking.target import Target

PERSISTENCE = 0.3  # seconds


@dataclass
class _Tentative:
    box: Box
    age: float = 0.0


class Acquisition:
    def __init__(self) -> None:
        self._tentative: list[_Tentative] = []

    def new_boxes(
        self, frame: Frame, proposals: Sequence[Proposal], targets: Mapping[int, Target]
    ) -> list[Box]:
        """The boxes to start tracks on in this frame, best first."""
        before, self._tentative = self._tentative, []
        for box, _ in proposals:
            ages = [each.age + frame.elapsed for each in before if iou(each.box, box) > 0.3]
            self._tentative.append(_Tentative(box, max(ages, default=0.0)))
        results = [target.track.result for target in targets.values() if not target.track.given_up]
        if any(result.state != State.TRACKING for result in results):
            return []
        return [
            each.box
            for each in self._tentative
            if each.age > PERSISTENCE and not any(iou(each.box, result.box) > 0 for result in results)
        ]

"""Which of a detector's boxes may start a track."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rgbt_tracker_ros.core.faults import Advice, Fault, Problem
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.settings import setting


@dataclass(frozen=True)
class DetectionSettings:
    detection_classes: tuple[str, ...] = setting(
        (), "The detection classes that may start a track. If empty, any class may.", item=str
    )
    detection_score: float = setting(0.5, "The lowest score of a detection that may start a track.", low=0)
    replace_lost: bool = setting(
        False, "Let any detection replace a lost target that is still searched for, even a bystander's."
    )


class Detection(NamedTuple):
    box: Box
    label: str
    score: float


class DetectionFilter:
    def __init__(self) -> None:
        self.faults: Advice = {}
        self._class_seen = False  # whether any detection has had one of detection_classes

    def best_first(self, detections: Iterable[Detection], settings: DetectionSettings) -> list[Box]:
        classes, given = settings.detection_classes, list(detections)
        wanted = [detection for detection in given if not classes or detection.label in classes]
        if wanted:
            self._class_seen, self.faults = True, {}
        elif given and not self._class_seen and not self.faults:  # the detector may number its classes
            remedy = (
                f"no detection so far is in detection_classes {list(classes)}; "
                f"check them against the detector's class_id, such as {given[0].label!r:.40}"
            )
            self.faults = {Fault(Problem.UNKNOWN_CLASSES): remedy}
        passed = [detection for detection in wanted if detection.score >= settings.detection_score]
        return [detection.box for detection in sorted(passed, key=lambda detection: -detection.score)]

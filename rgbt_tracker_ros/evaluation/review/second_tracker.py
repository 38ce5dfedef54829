"""A second tracker, which starts each target where the first one did and then follows it by itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rgbt_tracker_ros.cameras.images import CAMERAS, THERMAL
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.pipeline.decoder import PairDecoder
from rgbt_tracker_ros.recordings.replay import Step


class SecondTracker:
    def __init__(self, contender: Contender) -> None:
        self.name, self._contender = contender.label, contender
        self.refusals: dict[int, str] = {}  # why it could not start on a target
        settings = {name: value for name, value in contender.settings.items() if name != "acquire"}
        self._tracker, self._decoder = replace(contender, settings=settings).create(), PairDecoder()
        self._ids: dict[int, int] = {}  # its own, for each of the first tracker's

    def follow(self, step: Step) -> dict[int, Result]:
        """Its results for the step's targets, with their boxes in the first tracker's reference image."""
        tracker, reference, only = self._tracker, step.output.reference, self._contender.only
        for target in self._ids.keys() - step.results.keys():
            tracker.remove(self._ids.pop(target))
        tracker.set_intrinsics(*step.pair.intrinsics)
        tracker.watch(*self._contender.seen(*self._decoder.decode(step.pair)), step.pair.time)
        camera = CAMERAS.index(only) if only else reference
        results = {}
        for target, first in step.results.items():
            box = first.box if camera == reference else first.thermal_box if camera == THERMAL else None
            if target not in self._ids and target not in self.refusals:
                self._start(target, box, camera)
            if box and target in self._ids:
                own = tracker.results[self._ids[target]]
                found = (own.thermal_box if camera == THERMAL else None) or own.box
                results[target] = replace(own, box=_carried(found, box, first.box))
        return results

    def _start(self, target: int, box: Box | None, camera: int) -> None:
        try:
            if box is None:
                raise ValueError(f"nothing says where it is in the {CAMERAS[camera]} image")
            self._ids[target] = self._tracker.add(box, CAMERAS[camera])
        except ValueError as error:
            self.refusals[target] = str(error)


def _carried(box: Box, source: Box, destination: Box) -> Box:
    """Into another image, given one object's box in both."""
    scale = np.divide(destination.size, source.size)
    return Box.around(destination.centre + (box.centre - source.centre) * scale, box.size * scale)

"""A localizer made of correlation filters, one set for each camera. A subclass supplies the features."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.peaks import peaks, top_near
from rgbt_tracker_ros.core.result import LayerWeights, Weights
from rgbt_tracker_ros.filters import scale
from rgbt_tracker_ros.filters.appearance import AppearanceModel, Response, Source, TrainingSample
from rgbt_tracker_ros.filters.fusion import fuse
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.window import Window
from rgbt_tracker_ros.tracking.localizer import Candidate, Query, Update

CANDIDATES = 3  # in each window

Patches = dict[int, np.ndarray]  # 8-bit, by camera


@dataclass
class Features:
    """One window's patches as a subclass describes them."""

    maps: dict[int, np.ndarray]  # float32 (channels, cells, cells), by camera
    layers: tuple[LayerWeights, ...] = ()
    extra: Any = None  # for the subclass's own use


@dataclass
class TargetModel:
    window: Window
    anchor: int  # the camera that parallax is measured from
    cameras: dict[int, AppearanceModel] = field(default_factory=dict)
    extra: Any = None  # for the subclass's own use

    def box_in(self, camera: int, box: Box) -> Box:
        """The box where this camera sees the target, in reference pixels."""
        right, down = self.cameras[camera].parallax if camera in self.cameras else (0.0, 0.0)
        return Box(box.x + right * box.width, box.y + down * box.height, box.width, box.height)


@dataclass
class Peak:
    """A candidate's features: its window, and its place there."""

    features: Features
    responses: dict[int, Response]
    sample: TrainingSample
    distractor: Box | None = None  # in patch pixels


class FilterLocalizer(ABC):
    patch_side: int  # pixels of the square patch that a search window is resampled to
    cells: int  # side of the feature map, which covers the whole patch evenly

    def __init__(self, parameters: FilterParameters) -> None:
        self.parameters = parameters

    @abstractmethod
    def describe(self, windows: Sequence[Patches]) -> list[Features]:
        """The features of each window."""

    @staticmethod
    @abstractmethod
    def describe_edges(image: np.ndarray) -> np.ndarray:
        """A grey image's edges in cells of 4 by 4 pixels, for the scale filter."""

    def classify(self, model: TargetModel, features: Features, boxes: Sequence[Box]) -> list[float]:
        """The evidence for or against each box of a patch, in the units of a candidate's score."""
        return [0.0] * len(boxes)

    def refine(self, model: TargetModel, features: Features, box: Box) -> Box | None:
        """A tighter box around the target in a patch."""
        return None

    def start(self, frame: Frame, box: Box) -> tuple[TargetModel, Weights]:
        model = TargetModel(Window(box, self.patch_side, self.cells), VISIBLE if frame.visible else THERMAL)
        patches = self.crop(model, frame, box, list(frame.seeing(box)))
        (features,) = self.describe([patches])
        self._adopt(model, frame, patches, features)
        self.start_extra(model, patches, features)
        visible, thermal = ((camera in patches) / len(patches) for camera in (VISIBLE, THERMAL))
        return model, Weights(visible, thermal, features.layers)

    def start_extra(self, model: TargetModel, patches: Patches, features: Features) -> None:
        """Add what the subclass learns from the first view to the model."""
        return

    def locate(self, queries: Sequence[Query]) -> list[list[Candidate]]:
        windows = [self._window_for(query) for query in queries]
        described = iter(self.describe([patches for patches in windows if patches]))
        return [
            self._candidates(query, patches, next(described)) if patches else []
            for query, patches in zip(queries, windows, strict=True)
        ]

    def measure(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return [self._measure(candidate) for candidate in candidates]

    def learn(self, candidate: Candidate, update: Update) -> None:
        frame, model, peak = candidate.query.frame, candidate.query.model, candidate.features
        fresh = {c: response for c, response in peak.responses.items() if not frame.is_stale(c)}
        self._follow_parallax(model, fresh, peak.sample)
        for camera, response in fresh.items():
            model.cameras[camera].learn(response, peak.sample, update)
            model.cameras[camera].last_box = model.box_in(camera, candidate.box)
        if update.confirmed and update.clear and (new := self._unlearned(model, frame, candidate.box)):
            model.cameras = {camera: each for camera, each in model.cameras.items() if camera not in new}
            patches = self.crop(model, frame, candidate.box, new)
            self._adopt(model, frame, patches, *self.describe([patches]))

    def lose_sight(self, model: TargetModel) -> None:
        for appearance in model.cameras.values():
            appearance.last_box = None

    def roll_back(self, model: TargetModel) -> None:
        for appearance in model.cameras.values():
            appearance.roll_back()

    def thermal_box(self, model: TargetModel, box: Box) -> Box:
        return model.box_in(THERMAL, box)

    def crop(self, model: TargetModel, frame: Frame, box: Box, cameras: list[int]) -> Patches:
        """These cameras' patches of the window around a box."""
        patches, side = {}, self.patch_side
        for camera in cameras:
            view, appearance, place = (
                frame.views[camera],
                model.cameras.get(camera),
                model.box_in(camera, box),
            )
            assert view is not None
            # A slow camera's old picture is centred on where the target was in it. It then vouches for the
            # prediction, and does not drag the box back.
            if appearance and appearance.last_box and frame.is_stale(camera):
                place = appearance.last_box
            patch = view.sample(model.window.region(place), (side, side))
            patches[camera] = appearance.conform(patch) if appearance else patch
        return patches

    def _window_for(self, query: Query) -> Patches:
        """From the cameras that can look for the target there. An outdated model is better than none."""
        frame, model, box = query.frame, query.model, query.box
        known = {camera: view for camera, view in frame.seeing(box).items() if camera in model.cameras}
        current = [c for c, view in known.items() if view.revision == model.cameras[c].source.revision]
        return self.crop(model, frame, box, current or list(known))

    def _candidates(self, query: Query, patches: Patches, features: Features) -> list[Candidate]:
        model, window = query.model, query.model.window
        responses = {c: model.cameras[c].respond(patch, features.maps[c]) for c, patch in patches.items()}
        features.maps = {}  # their spectra serve from here on
        if query.long_term:
            fused, shares = fuse({c: each.long_term for c, each in responses.items()})
            usual = sum(shares[c] * model.cameras[c].long_term_peak for c in responses)
        else:
            fused, shares = fuse({c: each.short_term for c, each in responses.items()})
            usual = sum(shares[c] * model.cameras[c].short_term_peak for c in responses)
        found = peaks(fused, CANDIDATES, *window.target_cells).tolist()
        found = [(x - window.middle, y - window.middle, top) for x, y, top in found if top >= found[0][2] / 3]
        boxes = [window.in_patch(x, y) for x, y, _ in found]
        weights = Weights(shares[VISIBLE], shares[THERMAL], features.layers)
        return [
            Candidate(
                query,
                window.in_image(box, query.box),
                top / usual,
                self._colour_score(query, patches, box),
                vote,
                weights,
                Peak(features, responses, TrainingSample(box, (x, y), scale.NO_CHANGE, {})),
            )
            for (x, y, top), box, vote in zip(
                found, boxes, self.classify(model, features, boxes), strict=True
            )
        ]

    def _colour_score(self, query: Query, patches: Patches, box: Box) -> float:
        known = query.model.cameras
        matches = [
            known[camera].colours.match(patches[camera], box)
            for camera, view in enumerate(query.frame.views)
            if view and camera in patches and known[camera].source.in_colour == Source.of(view).in_colour
        ]
        if not matches:
            return 0.0
        # Smoke or a change of gain recolours one camera alone, so the better match counts for more.
        match = 0.75 * max(matches) + 0.25 * min(matches)
        return max(match + self.parameters.colour_slack, -self.parameters.colour_limit)

    def _measure(self, candidate: Candidate) -> Candidate:
        query, peak, parameters = candidate.query, candidate.features, self.parameters
        frame, model, window = query.frame, query.model, query.model.window
        x, y = peak.sample.shift
        # A camera's say in who the target is follows how well it has known it over time.
        usual = {camera: model.cameras[camera].long_term_peak for camera in peak.responses}
        total = sum(value**2 for value in usual.values())
        long_term = np.add.reduce([usual[c] / total * each.long_term for c, each in peak.responses.items()])
        distractor, distractor_score = _distractor(window, long_term, x, y)

        steps, samples = scale.NO_CHANGE, {}
        if candidate.score > parameters.faint:
            shares = candidate.weights.visible, candidate.weights.thermal
            samples = {
                camera: model.cameras[camera].scale.sample(each.patch, x * window.cell, y * window.cell)
                for camera, each in peak.responses.items()
                if not frame.is_stale(camera)
            }
        if samples:
            sizes = [shares[c] * model.cameras[c].scale.respond(sample) for c, sample in samples.items()]
            clarity = min(candidate.score / parameters.clear, 1.0)
            steps = scale.best_steps(np.add.reduce(sizes)) * parameters.scale_gains * clarity
        found = outline = window.in_patch(x, y, *scale.growth(steps))
        if candidate.score > parameters.faint and (refined := self.refine(model, peak.features, found)):
            found, outline = self._towards(found, refined), refined
            x, y = window.shift_of(found)
        long_term_peak = top_near(long_term, x + window.middle, y + window.middle)[2]
        return replace(
            candidate,
            box=window.in_image(found, query.box).limited(frame.size),
            outline=window.in_image(outline, query.box).limited(frame.size),
            # A classifier also likes others of the target's kind, so only a vote against counts here.
            long_term_score=long_term_peak + candidate.colour + min(candidate.vote, 0.0),
            distractor=window.in_image(distractor, query.box),
            distractor_score=distractor_score,
            features=Peak(
                peak.features, peak.responses, TrainingSample(found, (x, y), steps, samples), distractor
            ),
        )

    def _towards(self, rough: Box, refined: Box) -> Box:
        centre, both, aspect = self.parameters.refinement
        change = np.log(refined.size / rough.size)
        change = np.minimum(change, self.parameters.growth * change)
        size = rough.size * np.exp(both * change.mean() + aspect * (change - change.mean()))
        return Box.around(rough.centre + centre * (refined.centre - rough.centre), size)

    def _follow_parallax(
        self, model: TargetModel, fresh: dict[int, Response], sample: TrainingSample
    ) -> None:
        """While both cameras see the target well, the gap between their peaks is unexplained parallax."""
        if len(fresh) < 2:
            return
        x, y = (shift + model.window.middle for shift in sample.shift)
        tops = {camera: top_near(response.short_term, x, y) for camera, response in fresh.items()}
        if all(top[2] > max(0.6 * model.cameras[c].short_term_peak, 0.2) for c, top in tops.items()):
            own, anchor = tops[1 - model.anchor], tops[model.anchor]
            model.cameras[1 - model.anchor].follow_parallax(own[0] - anchor[0], own[1] - anchor[1])

    def _unlearned(self, model: TargetModel, frame: Frame, box: Box) -> list[int]:
        """The cameras that have just appeared, or whose mapping or colours have changed."""
        return [
            camera
            for camera, view in frame.seeing(box).items()
            if not (camera in model.cameras and model.cameras[camera].source == Source.of(view))
            and not frame.is_stale(camera)
        ]

    def _adopt(self, model: TargetModel, frame: Frame, patches: Patches, features: Features) -> None:
        target = model.window.in_patch(0, 0)
        for camera, patch in patches.items():
            view, maps = frame.views[camera], features.maps[camera]
            assert view is not None
            model.cameras[camera] = AppearanceModel(
                camera, Source.of(view), patch, maps, target, self.describe_edges, self.parameters
            )


def _distractor(window: Window, long_term: np.ndarray, x: float, y: float) -> tuple[Box, float]:
    width, height = window.target_cells
    for column, row, top in peaks(long_term, 2, width, height).tolist():
        right, down = column - window.middle, row - window.middle
        if abs(right - x) > width / 2 or abs(down - y) > height / 2:
            return window.in_patch(right, down), top
    return window.in_patch(x, y), 0.0

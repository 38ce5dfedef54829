"""A localizer made of correlation filters, one set for each camera. A subclass supplies the features."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, mapped_point, rotation
from rgbt_tracker_ros.core.peaks import peaks, top_near
from rgbt_tracker_ros.core.result import LayerWeights, Weights
from rgbt_tracker_ros.filters import scale
from rgbt_tracker_ros.filters.appearance import AppearanceModel, Response, Source, TrainingSample
from rgbt_tracker_ros.filters.fusion import fuse, mix
from rgbt_tracker_ros.filters.outliner import Outline, Outliner, OutlineState, Patches
from rgbt_tracker_ros.filters.parameters import FilterParameters, Footing
from rgbt_tracker_ros.filters.regressor import BoxRegressor
from rgbt_tracker_ros.filters.window import Window
from rgbt_tracker_ros.tracking.localizer import CLEAR, Candidate, Query, Update

CANDIDATES = 3  # in each window
LEAST_SHARE = 0.2  # of the fused response, for a camera to have a say in the colours and the outline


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
    outline: OutlineState = field(default_factory=OutlineState)
    cameras: dict[int, AppearanceModel] = field(default_factory=dict)
    lead: Weights | None = None  # the cameras' last shares, while both have the target in plain sight
    slow_scores: tuple[float, float, float] = (1.0, 1.0, 0.0)  # the last first score, first colour and rival
    extra: Any = None  # for the subclass's own use

    def box_in(self, camera: int, box: Box) -> Box:
        """The box where this camera sees the target, in reference pixels."""
        right, down = self.cameras[camera].parallax if camera in self.cameras else (0.0, 0.0)
        if not (right or down):
            return box
        return Box(box.x + right * box.width, box.y + down * box.height, box.width, box.height)


@dataclass
class Peak:
    """A candidate's features: its window, and its place there."""

    features: Features
    responses: dict[int, Response]
    sample: TrainingSample
    distractor: Box | None = None  # in patch pixels
    outline: Outline | None = None


class FilterLocalizer(ABC):
    batch_size = 1  # the most windows to describe at once
    patch_side: int  # pixels of the square patch that a search window is resampled to
    cells: int  # side of the feature map, which covers the whole patch evenly

    def __init__(self, parameters: FilterParameters, regressor: BoxRegressor) -> None:
        self.parameters, self._outliner = parameters, Outliner(regressor, parameters)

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
        anchor = VISIBLE if frame.visible else THERMAL
        model = TargetModel(Window(box, self.patch_side, self.cells), anchor)
        patches = self.crop(model, frame, box, 0.0, list(frame.seeing(box)))
        (features,) = self.describe([patches])
        self._adopt(model, frame, patches, features)
        self.start_extra(model, patches, features)
        visible, thermal = ((camera in patches) / len(patches) for camera in (VISIBLE, THERMAL))
        return model, Weights(visible, thermal, features.layers)

    def start_extra(self, model: TargetModel, patches: Patches, features: Features) -> None:
        """Add what the subclass learns from the first view to the model."""
        return

    def locate(self, queries: Sequence[Query]) -> list[list[Candidate]]:
        found = self._search(queries, [self._cameras_for(query, may_rest=True) for query in queries])
        for index, (query, candidates) in enumerate(zip(queries, found, strict=True)):
            rested = candidates and len(candidates[0].features.responses) < len(query.model.cameras)
            if rested and query.model.lead and candidates[0].score <= self.parameters.steady:
                (found[index],) = self._search([query], [self._cameras_for(query, may_rest=False)])
        return found

    def measure(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return [self._measure(candidate) for candidate in candidates]

    def learn(self, candidate: Candidate, update: Update) -> None:
        frame, model, peak = candidate.query.frame, candidate.query.model, candidate.features
        fresh = {c: response for c, response in peak.responses.items() if not frame.is_stale(c)}
        model.slow_scores = candidate.first_score, candidate.first_colour, candidate.rival_score
        pace, seeing = self._pace(frame), frame.seeing(candidate.box)
        self._follow_parallax(model, fresh, peak.sample)
        for camera, appearance in model.cameras.items():
            appearance.pace = min(appearance.pace + pace, self.parameters.most_pace)
            if camera in fresh:
                appearance.learn(fresh[camera], peak.sample, update, len(model.cameras))
            if camera in seeing and not frame.is_stale(camera):
                appearance.last_box = model.box_in(camera, candidate.box)
        if not (update.familiar and candidate.score > CLEAR and len(seeing) == 2):
            model.lead = None
        elif len(peak.responses) == 2:
            model.lead = candidate.weights
        weight = update.weight * update.confirmed
        self._outliner.learn(model.outline, peak.outline, peak.sample.box, frame.elapsed, weight)
        if update.clear:
            self._learn_anew(
                model,
                frame,
                candidate.box,
                candidate.query.angle,
                self._unlearned(model, frame, candidate.box),
            )

    def relearn(self, frame: Frame, model: TargetModel, box: Box, angle: float) -> bool:
        thermal, known = frame.thermal, model.cameras.get(THERMAL)
        if frame.visible or not (thermal and known) or known.source.palette == thermal.palette:
            return False
        self._learn_anew(model, frame, box, angle, [THERMAL])
        return True

    def lose_sight(self, model: TargetModel) -> None:
        model.lead = None
        for appearance in model.cameras.values():
            appearance.last_box = None

    def roll_back(self, model: TargetModel) -> None:
        for appearance in model.cameras.values():
            appearance.roll_back()

    def thermal_box(self, model: TargetModel, box: Box) -> Box:
        return model.box_in(THERMAL, box)

    def crop(self, model: TargetModel, frame: Frame, box: Box, angle: float, cameras: list[int]) -> Patches:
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
            patch = view.sample(model.window.region(place), (side, side), angle)
            patches[camera] = appearance.conform(patch) if appearance else patch
        return patches

    def _cameras_for(self, query: Query, may_rest: bool) -> list[int]:
        """Those that can look for the target there. An outdated model is better than none."""
        frame, model = query.frame, query.model
        known = {camera: view for camera, view in frame.seeing(query.box).items() if camera in model.cameras}
        current = [c for c, view in known.items() if Source.of(view)[:2] == model.cameras[c].source[:2]]
        # While the target is in plain sight, the weaker camera rests until its turn at the box regressor.
        if may_rest and model.lead and len(current) == 2 and not query.long_term:
            lead = int(model.lead.thermal > model.lead.visible)
            idle = self._outliner.rests(model.outline, frame.elapsed) or model.outline.last_camera != lead
            if idle and not frame.is_stale(lead):
                return [lead]
        return current or list(known)

    def _search(self, queries: Sequence[Query], cameras: Sequence[list[int]]) -> list[list[Candidate]]:
        windows = [
            self.crop(query.model, query.frame, query.box, query.angle, own)
            for query, own in zip(queries, cameras, strict=True)
        ]
        shown, size = [patches for patches in windows if patches], self.batch_size
        batches = (self.describe(shown[first : first + size]) for first in range(0, len(shown), size))
        described = chain.from_iterable(batches)
        return [
            self._candidates(query, patches, next(described)) if patches else []
            for query, patches in zip(queries, windows, strict=True)
        ]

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
        telling = {camera: patch for camera, patch in patches.items() if shares[camera] > LEAST_SHARE}
        return [
            Candidate(
                query,
                _in_image(query, box),
                top / usual,
                self._colour_score(query, telling, box),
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
        long_term = mix(
            {c: each.long_term for c, each in peak.responses.items()}, {c: usual[c] / total for c in usual}
        )

        steady = not query.long_term and candidate.score > parameters.steady
        found, samples = self._sized(candidate, steady)
        outline = self._outline(candidate, found, steady)
        found, plain = self._towards(found, outline.box, query), window.in_patch(0, 0)
        steps = scale.steps_of(found.width / plain.width, found.height / plain.height)
        long_term_peak = top_near(long_term, x + window.middle, y + window.middle)[2]
        (first_score, first_colour, rival_score), neighbours = model.slow_scores, []
        # While the weaker camera rests, the last weights of both stand.
        kept = model.lead if len(peak.responses) == 1 and frame.visible and frame.thermal else None
        if (outline.run and not kept) or not (steady or query.survey):  # these change slowly too
            known = [(model.cameras[camera], response) for camera, response in peak.responses.items()]
            first_score = max(own.filter.first_score(response.spectrum, x, y) for own, response in known)
            first_colour = max(
                own.colours.first_match(response.patch, outline.box) for own, response in known
            )
            neighbours = self._neighbours(candidate, long_term)
            rival_score = max((score for _, score in neighbours), default=0.0)
        reported = _in_image(query, outline.box)
        return Candidate(
            query,
            peak=candidate.peak,
            colour=candidate.colour,
            vote=candidate.vote,
            box=_in_image(query, found).limited(frame.size),
            weights=kept or candidate.weights,
            outline=reported.mapped(rotation(query.angle, reported.position)).limited(frame.size),
            presence=outline.certainty.presence,
            outline_error=outline.certainty.error,
            first_presence=outline.by_first_view.presence,
            first_outline_error=outline.by_first_view.error,
            first_score=first_score,
            first_colour=first_colour,
            # A classifier also likes others of the target's kind, so only a vote against counts here.
            long_term_score=long_term_peak + candidate.colour + min(candidate.vote, 0.0),
            rival_score=rival_score,
            neighbours=[(_in_image(query, box), score) for box, score in neighbours],
            features=Peak(
                peak.features,
                peak.responses,
                TrainingSample(found, window.shift_of(found), steps, samples),
                neighbours[0][0] if neighbours else found,
                outline,
            ),
        )

    def _neighbours(self, candidate: Candidate, long_term: np.ndarray) -> list[tuple[Box, float]]:
        """The other peaks in its patch, scored as they would be in the middle of a window."""
        query, peak, found = candidate.query, candidate.features, []
        window, (x, y) = query.model.window, peak.sample.shift
        width, height = window.target_cells
        patches = {camera: response.patch for camera, response in peak.responses.items()}
        for column, row, top in peaks(long_term, CANDIDATES + 1, width, height).tolist():
            right, down = column - window.middle, row - window.middle
            if top and (abs(right - x) > width / 2 or abs(down - y) > height / 2):
                box, score = window.in_patch(right, down), top / window.fading(right, down)
                if score > self.parameters.faint:
                    score += self._colour_score(query, patches, box)
                found.append((box, score))
        return found

    def _sized(self, candidate: Candidate, steady: bool) -> tuple[Box, dict[int, np.ndarray]]:
        """The candidate's box in its patch as the scale filters see it, and their samples."""
        frame, model, parameters = candidate.query.frame, candidate.query.model, self.parameters
        (x, y), window = candidate.features.sample.shift, model.window
        # At a high frame rate, the scale filter takes only the frame after the box regressor's.
        # A re-detection is sized by the regressor alone.
        if (
            candidate.query.long_term
            or candidate.score <= parameters.faint
            or (steady and model.outline.waited)
        ):
            return window.in_patch(x, y), {}
        shares = candidate.weights.visible, candidate.weights.thermal
        samples = {
            camera: model.cameras[camera].scale.sample(each.patch, x * window.cell, y * window.cell)
            for camera, each in candidate.features.responses.items()
            if not frame.is_stale(camera)
        }
        if not samples:
            return window.in_patch(x, y), {}
        sizes = mix({c: model.cameras[c].scale.respond(each) for c, each in samples.items()}, shares)
        (grow, stretch), (grow_gain, stretch_gain) = scale.best_steps(sizes), parameters.scale_gains
        trust = min(candidate.score / CLEAR, 1.0)
        growth = scale.growth(trust * grow_gain * grow, trust * stretch_gain * stretch)
        return window.in_patch(x, y, *growth), samples

    def _outline(self, candidate: Candidate, found: Box, steady: bool) -> Outline:
        """The box regressor's outline, moved half the way to any box of a detector or of the subclass."""
        query, peak, model = candidate.query, candidate.features, candidate.query.model
        if query.survey or candidate.peak <= self.parameters.faint:
            return self._outliner.clutter(model.outline, found)
        shares = candidate.weights.visible, candidate.weights.thermal
        patches = {
            camera: peak.responses[camera].patch
            for camera, view in enumerate(query.frame.views)
            if view and shares[camera] > LEAST_SHARE and model.cameras[camera].source == Source.of(view)
        }
        fresh = {camera: patch for camera, patch in patches.items() if not query.frame.is_stale(camera)}
        footing = Footing.SEARCHING if query.long_term else Footing.STEADY if steady else Footing.UNSTEADY
        outline = self._outliner.measure(
            model.outline, fresh or patches, found, query.frame.elapsed, footing, model.anchor
        )
        hint = model.window.from_image(query.hint, query.box) if query.hint and not query.angle else None
        refined = None if outline.rested else self.refine(model, peak.features, outline.box)
        for other in filter(None, (refined, hint)):
            outline = outline._replace(box=Box(*np.mean([outline.box, other], 0).tolist()))
        return outline

    def _pace(self, frame: Frame) -> float:
        """How many frames at 30 Hz this one stands for. After a long gap, one look is still only one."""
        return min(frame.elapsed * 30, self.parameters.most_pace)

    def _towards(self, rough: Box, refined: Box, query: Query) -> Box:
        pace = self._pace(query.frame)
        centre, both, aspect = (min(rate * pace, 1.0) for rate in self.parameters.refinement)
        if query.long_term:  # its size was a guess
            both, aspect = self.parameters.search_refinement
        wider, taller = math.log(refined.width / rough.width), math.log(refined.height / rough.height)
        grow, stretch = both * (wider + taller) / 2, aspect * (wider - taller) / 2
        width, height = rough.width * math.exp(grow + stretch), rough.height * math.exp(grow - stretch)
        return rough.resized(width, height).at(rough.position + centre * (refined.position - rough.position))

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

    def _learn_anew(
        self, model: TargetModel, frame: Frame, box: Box, angle: float, cameras: list[int]
    ) -> None:
        if cameras:
            model.cameras = {camera: each for camera, each in model.cameras.items() if camera not in cameras}
            patches = self.crop(model, frame, box, angle, cameras)
            self._adopt(model, frame, patches, *self.describe([patches]))

    def _adopt(self, model: TargetModel, frame: Frame, patches: Patches, features: Features) -> None:
        target = model.window.in_patch(0, 0)
        self._outliner.adopt(model.outline, patches, target)
        for camera, patch in patches.items():
            view, maps = frame.views[camera], features.maps[camera]
            assert view is not None
            model.cameras[camera] = AppearanceModel(
                camera, Source.of(view), patch, maps, target, self.describe_edges, self.parameters
            )


def _in_image(query: Query, box: Box) -> Box:
    """A box of the query's patch, with its own width and height, about its centre in the reference image."""
    box = query.model.window.in_image(box, query.box)
    if not query.angle:
        return box
    return box.at(mapped_point(box.position, rotation(query.angle, query.box.position)))

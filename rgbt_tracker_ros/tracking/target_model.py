"""The target as both cameras know it: look for it in one window, and learn from what was seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.tracking import size_filter
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.camera_model import CameraModel
from rgbt_tracker_ros.tracking.fusion import fuse
from rgbt_tracker_ros.tracking.peaks import peaks, top_near
from rgbt_tracker_ros.tracking.window import Window

CANDIDATES = 3
FAR_PRIOR = 0.6  # the odds of a candidate far from the prediction against one on it
CLEAR = 0.8  # the strength from which a sighting counts in full
FAINT = 0.25  # the strength below which a sighting's size is not worth measuring
FAMILIAR = 0.65  # the likeness from which the lasting filter learns at its full rate
DOUBTFUL_PACE = 0.1  # the share of that rate otherwise: a look that persists is the target's after all
PW = 1.0
PB = 0.04
PMAX = 0.3
YOUTH = 20  # frames in which every look is familiar
PARALLAX_RATE = 0.1
MAX_PARALLAX = 1.5  # box sizes
MIN_COVER = 0.3  # of the box, for a camera with a narrower view to have a say
MIN_SIDE = 3.0  # pixels
# The shares of the way to a refined box that the loop's own centre, scale and aspect move in a frame.
REFINE_CENTRE, REFINE_SCALE, REFINE_ASPECT = 0.15, 0.2, 0.1


class Candidate(NamedTuple):
    x: float  # cells from the window's centre
    y: float
    strength: float
    tint: float  # the part of its strength that comes from its colours


@dataclass
class Sighting:
    """The best candidate in one window. Scores are 1 for a response as high as the target's usual one."""

    box: Box
    outline: Box  # the box to report, where the appearance refines it
    strength: float  # to the working filter, which follows the target's latest looks
    likeness: float  # to the lasting filter, which an occluder has no time to corrupt
    rival: Box  # the other object in the window that is most like the target
    rival_likeness: float
    shares: list[float]  # of the two cameras
    # What `learn` needs.
    in_patch: Box
    shift: tuple[float, float]
    size_steps: np.ndarray
    responses: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]  # of the cameras with a new picture

    @property
    def trust(self) -> float:
        return min(self.strength / CLEAR, 1.0) ** 2


class TargetModel:
    def __init__(self, appearance: Appearance, frame: Frame, box: Box) -> None:
        self._appearance = appearance
        self._window = Window(box, appearance.patch_side, appearance.cells)
        self._cameras: dict[int, CameraModel] = {}
        self._anchor = 0 if frame.visible else 1  # the camera that parallax is measured from
        self._lessons = 0
        appearance.start(self._patches(frame, box), self._window.in_patch(0, 0))
        self._adopt(frame, box)

    def cameras(self, frame: Frame, box: Box) -> list[int]:
        """The cameras that can look for the target here. An outdated model is better than none."""
        known = [camera for camera in _covering(frame, box) if camera in self._cameras]
        return [camera for camera in known if self._is_current(frame, camera)] or known

    def box_in(self, camera: int, box: Box) -> Box:
        """The box where this camera sees the target, in reference pixels."""
        right, down = self._cameras[camera].parallax if camera in self._cameras else (0.0, 0.0)
        return Box(box.x + right * box.width, box.y + down * box.height, box.width, box.height)

    def look(self, frame: Frame, box: Box, nearness: Callable[[Box], float] | None = None) -> Sighting | None:
        """Search around a box; None without a camera.

        With the motion model's `nearness`, the working filter follows the track. Without it, the lasting
        filter examines a place that the track does not lead to.
        """
        by_lasting = nearness is None
        if not (cameras := self.cameras(frame, box)):
            return None
        window, models = self._window, self._cameras
        patches = self._patches(frame, box)
        features = self._appearance.describe(patches)
        responses = {
            c: models[c].place.respond(f) for c, f in enumerate(features) if f is not None and c in cameras
        }
        fused, shares = fuse({c: both[by_lasting] for c, both in responses.items()})
        usual = sum(
            shares[c] * (models[c].lasting_peak if by_lasting else models[c].usual_peak) for c in cameras
        )
        x, y, strength, tint = max(
            self._candidates(fused, usual, {c: patches[c] for c in cameras}),
            key=lambda c: c.strength * _prior(nearness, window.in_image(window.in_patch(c.x, c.y), box)),
        )

        # A camera's say in who the target is follows how well it has known it over time.
        scale = sum(models[c].lasting_peak ** 2 for c in cameras)
        lasting = np.sum([models[c].lasting_peak / scale * responses[c][1] for c in cameras], axis=0)
        rival, rival_likeness = self._rival(lasting, x, y)

        fresh = [c for c in cameras if not _is_stale(frame, c)]
        steps = np.zeros(2)
        if fresh and strength > FAINT:
            sizes = [
                shares[c] * models[c].size.respond(patches[c], x * window.cell, y * window.cell)
                for c in fresh
            ]
            steps = size_filter.best_steps(np.sum(sizes, axis=0)) * min(strength / CLEAR, 1.0)
        found = outline = window.in_patch(x, y, *size_filter.growth(steps))
        if strength > FAINT and (refined := self._appearance.refine(found)):
            found, outline = _towards(found, refined), refined
            x, y = ((found.centre - window.side / 2) / window.cell).tolist()
        return Sighting(
            _bounded(window.in_image(found, box), frame),
            _bounded(window.in_image(outline, box), frame),
            strength,
            top_near(lasting, x + window.middle, y + window.middle)[2] + tint,
            window.in_image(rival, box),
            rival_likeness,
            shares,
            found,
            (x, y),
            steps,
            {c: (*responses[c], patches[c]) for c in fresh},
        )

    def learn(self, frame: Frame, sighting: Sighting, proven: bool) -> None:
        """The sighting is the target. It must come from the latest `look`."""
        self._lessons += 1
        familiar = proven and (sighting.likeness >= FAMILIAR or self._lessons < YOUTH)
        x, y = (shift + self._window.middle for shift in sighting.shift)
        cell = (
            min(max(round(y), 0), self._appearance.cells - 1),
            min(max(round(x), 0), self._appearance.cells - 1),
        )
        self._follow_parallax({c: top_near(both[0], x, y) for c, both in sighting.responses.items()})
        for camera, (working, lasting, patch) in sighting.responses.items():
            model = self._cameras[camera]
            model.learn(sighting.shift, sighting.size_steps, float(working[cell]), sighting.trust, familiar)
            if proven:
                model.consolidate(
                    patch, sighting.in_patch, float(lasting[cell]), 1 if familiar else DOUBTFUL_PACE
                )
            model.last_centre = _centre(self.box_in(camera, sighting.box))
        if proven:
            self._appearance.learn(sighting.in_patch)
        if familiar:
            self._adopt(frame, sighting.box)

    def lose_sight(self) -> None:
        """No earlier picture says where the target is now."""
        for model in self._cameras.values():
            model.last_centre = None

    def roll_back(self) -> None:
        """What was lately followed was not the target: unlearn it."""
        for model in self._cameras.values():
            model.place.roll_back()
            model.usual_peak = model.lasting_peak

    def _candidates(
        self, response: np.ndarray, usual: float, patches: dict[int, np.ndarray]
    ) -> list[Candidate]:
        window = self._window
        found = peaks(response, CANDIDATES, *window.target_cells)
        shifts, strengths = (found[:, :2] - window.middle).tolist(), found[:, 2] / usual
        boxes = [window.in_patch(x, y) for x, y in shifts]
        belief = self._appearance.recognise(boxes)
        if belief is not None:
            strengths *= 0.5 + belief
        candidates = []
        for (x, y), box, strength in zip(shifts, boxes, strengths.tolist(), strict=True):
            matches = [self._cameras[c].palette.match(patch, box) for c, patch in patches.items()]
            tint = PW * max((max(matches) + sum(matches) / len(matches)) / 2 + PB, -PMAX)
            candidates.append(Candidate(x, y, strength + tint, tint))
        return candidates

    def _rival(self, likeness: np.ndarray, x: float, y: float) -> tuple[Box, float]:
        window = self._window
        width, height = window.target_cells
        for column, row, top in peaks(likeness, 2, width, height).tolist():
            right, down = column - window.middle, row - window.middle
            if abs(right - x) > width / 2 or abs(down - y) > height / 2:
                return window.in_patch(right, down), top
        return window.in_patch(x, y), 0.0

    def _follow_parallax(self, tops: dict[int, tuple[float, float, float]]) -> None:
        """While both cameras see the target well, the gap between their peaks is unexplained parallax."""
        if len(tops) == 2 and all(
            top[2] > max(0.6 * self._cameras[c].usual_peak, 0.2) for c, top in tops.items()
        ):
            model, own, anchor = self._cameras[1 - self._anchor], tops[1 - self._anchor], tops[self._anchor]
            right, down = (
                model.parallax[axis] + PARALLAX_RATE * (own[axis] - anchor[axis]) / cells
                for axis, cells in enumerate(self._window.target_cells)
            )
            if max(abs(right), abs(down)) <= MAX_PARALLAX:
                model.parallax = right, down

    def _adopt(self, frame: Frame, box: Box) -> None:
        """Start a model for each camera that has just appeared, or whose mapping has changed."""
        new = [c for c in _covering(frame, box) if not self._is_current(frame, c)]
        if not (new := [c for c in new if not (self._cameras and _is_stale(frame, c))]):
            return
        for camera in new:
            self._cameras.pop(camera, None)
        patches = self._patches(frame, box)
        for camera, features in enumerate(self._appearance.describe(patches)):
            view, patch = frame.views[camera], patches[camera]
            if camera in new and view and patch is not None and features is not None:
                self._cameras[camera] = CameraModel(
                    patch, features, self._window.in_patch(0, 0), view.revision, camera
                )

    def _is_current(self, frame: Frame, camera: int) -> bool:
        view, model = frame.views[camera], self._cameras.get(camera)
        return bool(view and model and view.revision == model.revision)

    def _patches(self, frame: Frame, box: Box) -> list[np.ndarray | None]:
        patches: list[np.ndarray | None] = [None, None]
        for camera in _covering(frame, box):
            view, model, centre = (
                frame.views[camera],
                self._cameras.get(camera),
                _centre(self.box_in(camera, box)),
            )
            # A slow camera's old picture is centred on where the target was in it. It then vouches for the
            # prediction, and does not drag the box back.
            if model and model.last_centre and _is_stale(frame, camera):
                centre = model.last_centre
            patches[camera] = view and view.sample(
                self._window.region(box, *centre), (self._window.side,) * 2
            )
        return patches


def _prior(nearness: Callable[[Box], float] | None, box: Box) -> float:
    return FAR_PRIOR + (1 - FAR_PRIOR) * nearness(box) if nearness else 1.0


def _covering(frame: Frame, box: Box) -> list[int]:
    """The cameras that see about as much of the box as any does."""
    covers = {camera: view.covers(box) for camera, view in enumerate(frame.views) if view}
    return [camera for camera, cover in covers.items() if cover >= MIN_COVER * max(covers.values())]


def _is_stale(frame: Frame, camera: int) -> bool:
    own, other = frame.views[camera], frame.views[1 - camera]
    return bool(own and other and own.repeated and not other.repeated)


def _centre(box: Box) -> tuple[float, float]:
    return box.x + box.width / 2, box.y + box.height / 2


def _towards(rough: Box, refined: Box) -> Box:
    change = np.log(refined.size / rough.size)
    size = rough.size * np.exp(REFINE_SCALE * change.mean() + REFINE_ASPECT * (change - change.mean()))
    return Box.around(rough.centre + REFINE_CENTRE * (refined.centre - rough.centre), size)


def _bounded(box: Box, frame: Frame) -> Box:
    width, height = (
        min(max(box.width, MIN_SIDE), frame.size[0]),
        min(max(box.height, MIN_SIDE), frame.size[1]),
    )
    return Box(box.x + (box.width - width) / 2, box.y + (box.height - height) / 2, width, height)

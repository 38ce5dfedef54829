"""The target as both cameras know it: look for it in one window, and learn from what was seen."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.tracking import size_filter
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.camera_model import CameraModel
from rgbt_tracker_ros.tracking.fusion import fuse
from rgbt_tracker_ros.tracking.peaks import peaks, top_near
from rgbt_tracker_ros.tracking.sighting import CLEAR, Lesson, Reading, Sighting
from rgbt_tracker_ros.tracking.window import Window

CANDIDATES = 3
FAR_PRIOR = 0.6  # the odds of a candidate far from the prediction against one on it
FAINT = 0.25  # the strength below which a sighting's size is not worth measuring
FAMILIAR = 0.65  # the likeness from which the lasting filter learns at its full rate
YOUTH = 20  # frames in which every look is familiar
TINT_SLACK, TINT_LIMIT = 0.04, 0.3  # colours may differ a little for free, and never outweigh a clear shape
# The shares of the way to a refined box that the loop's own centre, scale and aspect move in a frame.
# Larger ones let the box grow over an occluder, so a box grows more slowly than it shrinks.
REFINE_CENTRE, REFINE_SCALE, REFINE_ASPECT = 0.07, 0.06, 0.03
GROWTH = 0.5

Nearness = Callable[[Box], float]


class TargetModel:
    def __init__(self, appearance: Appearance, frame: Frame, box: Box) -> None:
        self._appearance = appearance
        self._window = Window(box, appearance.patch_side, appearance.cells)
        self._cameras: dict[int, CameraModel] = {}
        self._anchor = VISIBLE if frame.visible else THERMAL  # the camera that parallax is measured from
        self._lessons = 0
        appearance.start(self._patches(frame, box, list(frame.seeing(box))), self._window.in_patch(0, 0))
        self._adopt(frame, box)

    def cameras(self, frame: Frame, box: Box) -> list[int]:
        """The cameras that can look for the target here. An outdated model is better than none."""
        known = {c: view for c, view in frame.seeing(box).items() if c in self._cameras}
        return [c for c, view in known.items() if view.revision == self._cameras[c].revision] or list(known)

    def box_in(self, camera: int, box: Box) -> Box:
        """The box where this camera sees the target, in reference pixels."""
        right, down = self._cameras[camera].parallax if camera in self._cameras else (0.0, 0.0)
        return Box(box.x + right * box.width, box.y + down * box.height, box.width, box.height)

    def look(self, frame: Frame, box: Box, nearness: Nearness | None = None) -> Sighting | None:
        """Search around a box; None without a camera.

        With the motion model's `nearness`, the working filter follows the track. Without it, the lasting
        filter examines a place that the track does not lead to.
        """
        patches = self._patches(frame, box, self.cameras(frame, box))
        readings = {
            camera: Reading(patch, *self._cameras[camera].place.respond(features))
            for camera, (patch, features) in self._describe(patches).items()
        }
        if not readings:
            return None
        window, models = self._window, {camera: self._cameras[camera] for camera in readings}
        fused, shares = fuse({c: each.working if nearness else each.lasting for c, each in readings.items()})
        usual = sum(shares[c] * (m.usual_peak if nearness else m.lasting_peak) for c, m in models.items())
        x, y, peak, tint, vote = self._choose(fused / usual, readings, box, nearness)
        strength = peak + tint + vote

        # A camera's say in who the target is follows how well it has known it over time.
        scale = sum(model.lasting_peak**2 for model in models.values())
        likeness = np.add.reduce([m.lasting_peak / scale * readings[c].lasting for c, m in models.items()])
        rival, rival_likeness = self._rival(likeness, x, y)

        fresh = {camera: reading for camera, reading in readings.items() if not frame.is_stale(camera)}
        clarity, steps = min(max(strength, 0.0) / CLEAR, 1.0), np.zeros(2)
        if fresh and strength > FAINT:
            at = x * window.cell, y * window.cell
            sizes = [shares[c] * models[c].size.respond(each.patch, *at) for c, each in fresh.items()]
            steps = size_filter.best_steps(np.add.reduce(sizes)) * clarity
        found = outline = window.in_patch(x, y, *size_filter.growth(steps))
        if strength > FAINT and (refined := self._appearance.refine(found)):
            found, outline = _towards(found, refined), refined
            x, y = window.shift_of(found)
        return Sighting(
            box=window.in_image(found, box).limited(frame.size),
            outline=window.in_image(outline, box).limited(frame.size),
            strength=strength,
            # A classifier also likes others of the target's kind, so only its no counts towards a proof.
            likeness=top_near(likeness, x + window.middle, y + window.middle)[2] + tint + min(vote, 0.0),
            peak=peak,
            vote=vote,
            rival=window.in_image(rival, box),
            rival_likeness=rival_likeness,
            shares=shares,
            lesson=Lesson(found, rival, (x, y), steps, clarity**2),
            readings=fresh,
        )

    def learn(self, frame: Frame, sighting: Sighting, proven: bool) -> None:
        """Learn the latest sighting. Until it is proven to be the target, nothing lasting is learned."""
        self._lessons += 1
        familiar = proven and (sighting.likeness >= FAMILIAR or self._lessons < YOUTH)
        self._follow_parallax(sighting)
        for camera, reading in sighting.readings.items():
            model = self._cameras[camera]
            model.learn(reading, sighting.lesson, familiar)
            if proven:
                model.consolidate(reading, sighting.lesson, familiar)
            model.last_box = self.box_in(camera, sighting.box)
        if proven:
            self._appearance.learn(sighting.lesson.box, sighting.lesson.rival)
        if proven and sighting.strength >= FAMILIAR:
            self._adopt(frame, sighting.box)

    def lose_sight(self) -> None:
        """No earlier picture says where the target is now."""
        for model in self._cameras.values():
            model.last_box = None

    def roll_back(self) -> None:
        """What was lately followed was not the target: unlearn it."""
        for model in self._cameras.values():
            model.roll_back()

    def _choose(
        self, response: np.ndarray, readings: dict[int, Reading], box: Box, nearness: Nearness | None
    ) -> tuple[float, float, float, float, float]:
        """The likeliest peak's shift in cells, its height, and what the palette and the classifier add."""
        window = self._window
        found = peaks(response, CANDIDATES, *window.target_cells).tolist()
        found = [(x - window.middle, y - window.middle, top) for x, y, top in found if top >= found[0][2] / 3]
        boxes = [window.in_patch(x, y) for x, y, _ in found]
        ranked = []
        for (x, y, top), place, vote in zip(found, boxes, self._appearance.recognise(boxes), strict=True):
            # Smoke or a change of gain recolours one camera alone, so the better match counts for more.
            matches = [self._cameras[c].palette.match(each.patch, place) for c, each in readings.items()]
            tint = max(0.75 * max(matches) + 0.25 * min(matches) + TINT_SLACK, -TINT_LIMIT)
            prior = FAR_PRIOR + (1 - FAR_PRIOR) * nearness(window.in_image(place, box)) if nearness else 1
            ranked.append(((top + tint + vote) * prior, (x, y, top, tint, vote)))
        return max(ranked)[1]

    def _rival(self, likeness: np.ndarray, x: float, y: float) -> tuple[Box, float]:
        window = self._window
        width, height = window.target_cells
        for column, row, top in peaks(likeness, 2, width, height).tolist():
            right, down = column - window.middle, row - window.middle
            if abs(right - x) > width / 2 or abs(down - y) > height / 2:
                return window.in_patch(right, down), top
        return window.in_patch(x, y), 0.0

    def _follow_parallax(self, sighting: Sighting) -> None:
        """While both cameras see the target well, the gap between their peaks is unexplained parallax."""
        x, y = (shift + self._window.middle for shift in sighting.lesson.shift)
        tops = {camera: top_near(reading.working, x, y) for camera, reading in sighting.readings.items()}
        if sum(top[2] > max(0.6 * self._cameras[c].usual_peak, 0.2) for c, top in tops.items()) == 2:
            own, anchor = tops[1 - self._anchor], tops[self._anchor]
            self._cameras[1 - self._anchor].follow_parallax(own[0] - anchor[0], own[1] - anchor[1])

    def _adopt(self, frame: Frame, box: Box) -> None:
        """Start a model for each camera that has just appeared, or whose mapping has changed."""
        revisions = {
            camera: view.revision
            for camera, view in frame.seeing(box).items()
            if not (camera in self._cameras and self._cameras[camera].revision == view.revision)
            and not (self._cameras and frame.is_stale(camera))
        }
        if not revisions:
            return
        self._cameras = {c: model for c, model in self._cameras.items() if c not in revisions}
        target = self._window.in_patch(0, 0)
        for camera, described in self._describe(self._patches(frame, box, list(revisions))).items():
            self._cameras[camera] = CameraModel(
                *described, target, self._appearance.tolerance, revisions[camera], turn=2 * camera
            )

    def _patches(self, frame: Frame, box: Box, cameras: list[int]) -> list[np.ndarray | None]:
        patches: list[np.ndarray | None] = [None, None]
        for camera in cameras:
            view, model, place = frame.views[camera], self._cameras.get(camera), self.box_in(camera, box)
            # A slow camera's old picture is centred on where the target was in it. It then vouches for the
            # prediction, and does not drag the box back.
            if model and model.last_box and frame.is_stale(camera):
                place = model.last_box
            side = self._window.side
            patches[camera] = view.sample(self._window.region(place), (side, side)) if view else None
        return patches

    def _describe(self, patches: list[np.ndarray | None]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        described = enumerate(zip(patches, self._appearance.describe(patches), strict=True))
        return {c: (patch, maps) for c, (patch, maps) in described if patch is not None and maps is not None}


def _towards(rough: Box, refined: Box) -> Box:
    change = np.log(refined.size / rough.size)
    change = np.minimum(change, GROWTH * change)
    size = rough.size * np.exp(REFINE_SCALE * change.mean() + REFINE_ASPECT * (change - change.mean()))
    return Box.around(rough.centre + REFINE_CENTRE * (refined.centre - rough.centre), size)

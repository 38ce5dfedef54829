"""The appearance model: what one camera has learned about one target."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.cameras.images import grey, in_colour
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.filters.colour import ColourHistogram
from rgbt_tracker_ros.filters.correlation import CorrelationFilter
from rgbt_tracker_ros.filters.parameters import FilterParameters
from rgbt_tracker_ros.filters.scale import Describe, ScaleFilter, Steps
from rgbt_tracker_ros.tracking.localizer import Update

FIT_EVERY, FIT_STEPS = 6, 2  # frames at 30 Hz, and steps of conjugate gradient
LEAST_PEAK = 0.1


class Response(NamedTuple):
    """One camera's patch of a window, its features' spectrum, and the two filters' responses to that."""

    patch: np.ndarray
    spectrum: np.ndarray
    short_term: np.ndarray
    long_term: np.ndarray


class TrainingSample(NamedTuple):
    """Where the target is in a window, in the terms that each filter learns in."""

    box: Box  # in patch pixels
    shift: tuple[float, float]  # cells from the centre
    scale_steps: Steps
    scale_samples: dict[int, np.ndarray]  # by camera; none for a candidate too faint to be sized


class Source(NamedTuple):
    """The pictures that a model was learned from."""

    revision: int
    palette: int
    in_colour: bool

    @classmethod
    def of(cls, view: View) -> Source:
        return cls(view.revision, view.palette, view.image.ndim == 3)


class AppearanceModel:
    def __init__(
        self,
        camera: int,
        source: Source,
        patch: np.ndarray,
        features: np.ndarray,
        target: Box,
        describe_edges: Describe,
        parameters: FilterParameters,
    ) -> None:
        """`target` is at the centre of the patch."""
        self._camera, self.source, self._parameters = camera, source, parameters
        self._target_cells = target.size * features.shape[1] / len(patch)
        self.filter = CorrelationFilter(features, self._target_cells, parameters)
        self.scale = ScaleFilter(patch, target.size, describe_edges)
        self.colours = ColourHistogram(patch, target)
        self.short_term_peak = self.long_term_peak = 0.5  # the two filters' usual responses to the target
        self.parallax = (0.0, 0.0)  # from the reference box to the target in this camera, in box sizes
        self.last_box: Box | None = None  # the target in this camera's newest picture
        self.pace = 0.0  # frames at 30 Hz since it last learned, which its rates are multiplied by
        self._updates, self._unfitted = 0, FIT_EVERY * camera / 2

    def conform(self, patch: np.ndarray) -> np.ndarray:
        """The patch in the channels that this model knows, for a camera with a night mode."""
        return in_colour(patch) if self.source.in_colour else grey(patch)

    def respond(self, patch: np.ndarray, features: np.ndarray) -> Response:
        spectrum = self.filter.transform(features)
        return Response(patch, spectrum, *self.filter.respond(spectrum))

    def learn(self, response: Response, sample: TrainingSample, update: Update, cameras: int) -> None:
        """The filter is fitted every few frames, or in every poor view if there are no other `cameras`."""
        parameters, pace, self.pace = self._parameters, self.pace, 0.0
        if self._camera in sample.scale_samples:
            weight = update.weight * max(pace, 3)  # at a high frame rate, it sees one frame in three
            self.scale.learn(sample.scale_samples[self._camera], sample.scale_steps, weight)
        self._updates += 1
        self.filter.remember(response.spectrum, *sample.shift, update.weight, update.familiar, pace)
        self._unfitted += pace
        if self._unfitted >= FIT_EVERY - 0.5 or (cameras == 1 and not update.clear):
            self._unfitted = 0.0
            self.filter.fit(FIT_STEPS)
        # Rates start high, because the first frame alone says little about what is usual.
        rate = max(parameters.peak_rate * update.weight * pace, 0.5 / self._updates**1.3)
        self.short_term_peak += rate * (_peak(response.short_term, sample) - self.short_term_peak)
        if update.confirmed:
            rate = max(parameters.long_term_rate * pace, 1 / (self._updates + 3))
            rate *= 1 if update.familiar else parameters.unfamiliar_pace
            rate = parameters.renewal if update.renewed else rate
            self.filter.consolidate(rate)
            self.colours.learn(response.patch, sample.box, min(2 * rate, parameters.renewal))
            self.long_term_peak += rate * (_peak(response.long_term, sample) - self.long_term_peak)

    def follow_parallax(self, x: float, y: float) -> None:
        """This camera's peak lay x, y cells from the other camera's."""
        rate, slack, most = self._parameters.parallax
        rate *= self.pace + 1
        if max(abs(x), abs(y)) > slack:
            excess = (x, y) - np.clip((x, y), -slack, slack)
            self.parallax = tuple(
                (self.parallax + rate * excess / self._target_cells).clip(-most, most).tolist()
            )

    def roll_back(self) -> None:
        self.filter.roll_back()
        self.short_term_peak = self.long_term_peak


def _peak(response: np.ndarray, sample: TrainingSample) -> float:
    side = len(response)
    x, y = sample.shift
    return max(response.item(round(y + side // 2) % side, round(x + side // 2) % side), LEAST_PEAK)

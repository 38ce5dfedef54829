"""What a tracker's eyes must provide: find and size candidates, and learn from one of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Weights

CLEAR = 0.8  # the score from which a candidate is believed and learned in full


class Query(NamedTuple):
    """One search window."""

    frame: Frame
    model: Any  # of the target, from `Localizer.start`
    box: Box  # where the target is expected
    angle: float = 0.0  # radians by which it has turned; a box has the target's own width and height
    long_term: bool = False  # search by its long-term looks, as the track does not lead here
    hint: Box | None = None  # a detector's box around the same object
    survey: bool = False  # it is for a look-alike, whose size and outline are of no use


@dataclass
class Candidate:
    """Something that may be the target. A score is 1 for a response as high as the target's usual one."""

    query: Query
    box: Box
    peak: float  # the filter's own response
    colour: float  # what the colour histogram adds to it
    vote: float  # what a classifier adds to it
    weights: Weights
    features: Any  # all that the localizer needs to measure it and to learn from it
    # `Localizer.measure` fills these in.
    outline: Box | None = None  # the upright box to report
    presence: float = 0.0  # the box regressor's log odds that this is the target
    outline_error: float = 0.0  # how unsure it is of the edges
    first_score: float = 0.0  # against the first view alone
    first_colour: float = 0.0
    first_presence: float = 0.0
    first_outline_error: float = 0.0
    long_term_score: float = 0.0  # against looks that an occluder has no time to corrupt
    rival_score: float = 0.0  # the best of its neighbours', which are not looked for in every frame
    neighbours: Sequence[tuple[Box, float]] = ()  # the other objects in the window, with long-term scores

    @property
    def score(self) -> float:
        return self.peak + self.colour + self.vote


class Update(NamedTuple):
    """How to learn from a candidate."""

    weight: float  # 0 to 1
    confirmed: bool  # it is known to be the target, so the long-term model may learn too
    familiar: bool  # it also looks as the target usually does
    clear: bool  # it is plain enough for another camera to start learning from
    renewed: bool = False  # its looks have changed for good, and the long-term model must catch up


class Localizer(Protocol):
    """Keeps nothing between calls: all that it knows of a target is in that target's model."""

    def start(self, frame: Frame, box: Box) -> tuple[Any, Weights]:
        """A model of the target at this box, and each camera's share in it."""

    def locate(self, queries: Sequence[Query]) -> list[list[Candidate]]:
        """The candidates in each window; none if no camera shows it."""

    def measure(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Each candidate with its size, its long-term score and its neighbours."""

    def learn(self, candidate: Candidate, update: Update) -> None:
        """Teach a measured candidate to the model that found it."""

    def relearn(self, frame: Frame, model: Any, box: Box, angle: float) -> bool:
        """If nothing that the model knows still applies, learn the target again at this box, and say so."""

    def lose_sight(self, model: Any) -> None:
        """No earlier picture says where the target is now."""

    def roll_back(self, model: Any) -> None:
        """What was lately followed was not the target: unlearn it."""

    def thermal_box(self, model: Any, box: Box) -> Box:
        """Where the thermal camera sees a target at this box, in reference pixels."""

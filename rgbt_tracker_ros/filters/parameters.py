"""The filters' constants. An ablation is a copy with one of them replaced."""

from dataclasses import dataclass
from enum import IntEnum


class Footing(IntEnum):
    """How well a candidate's place and size are known before it is measured."""

    STEADY = 0
    UNSTEADY = 1
    SEARCHING = 2


@dataclass(frozen=True)
class FilterParameters:
    # The larger these three are, the less the filter minds a change in the target, or a look-alike.
    label_width: float = 0.09  # target sizes, as in BIT
    penalty: float = 0.02
    learning_rate: float = 0.02

    prototypes: int = 10
    channels: int = 12  # principal components of the features to keep, as in ECO
    long_term_rate: float = 0.02
    unfamiliar_pace: float = 0.1  # of that rate: a new look that persists is the target's after all
    renewal: float = 0.5  # the share of the long-term model that a lasting change of looks replaces
    peak_rate: float = 0.03  # at which the usual response is followed
    scale_gains: tuple[float, float] = (0.7, 0.35)  # the shares of a change of scale and aspect to believe
    faint: float = 0.25  # the score below which a candidate's size is not worth measuring
    steady: float = 0.6  # the score from which the slower measurements may skip frames
    colour_slack: float = 0.04  # colours may differ a little for free
    colour_limit: float = 0.3  # and never outweigh a clear shape
    # The rate; the gap in cells that is only noise, and would let the cameras drift; the most, in box sizes.
    parallax: tuple[float, float, float] = (0.15, 0.25, 1.5)
    outline_period: float = 0.09  # seconds between two runs of the box regressor
    most_pace: float = 4.0  # frames at 30 Hz that one view may stand for
    # Of the outline that it starts from, in box sides, for each Footing.
    outline_errors: tuple[float, float, float] = (0.05, 0.12, 0.2)
    outline_time: float = 3.0  # seconds that its recent views reach back
    outline_return: float = 0.3  # the share of the way back to the filters' box, before each run
    # The shares of the way to the outline that the filters' centre, scale and aspect move in 1/30 s.
    refinement: tuple[float, float, float] = (0.07, 0.06, 0.03)
    search_refinement: tuple[float, float] = (0.8, 0.3)  # and a re-detection's scale and aspect, at once

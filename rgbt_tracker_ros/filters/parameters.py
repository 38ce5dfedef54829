"""The filters' constants. An ablation is a copy with one of them replaced."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FilterParameters:
    # The larger these three are, the less the filter minds a change in the target, or a look-alike.
    label_width: float = 0.09  # target sizes, as in BIT
    penalty: float = 0.02
    learning_rate: float = 0.02

    prototypes: int = 10
    channels: int = 0  # principal components of the features to keep, as in ECO; 0 keeps the features
    long_term_rate: float = 0.02
    unfamiliar_pace: float = 0.1  # of that rate: a new look that persists is the target's after all
    peak_rate: float = 0.03  # at which the usual response is followed
    scale_gains: tuple[float, float] = (0.7, 0.35)  # the shares of a change of scale and aspect to believe
    faint: float = 0.25  # the score below which a candidate's size is not worth measuring
    clear: float = 0.8  # the score from which it is believed in full
    colour_slack: float = 0.04  # colours may differ a little for free
    colour_limit: float = 0.3  # and never outweigh a clear shape
    # The rate; the gap in cells that is only noise, and would let the cameras drift; the most, in box sizes.
    parallax: tuple[float, float, float] = (0.1, 0.5, 1.5)
    # The shares of the way to a refined box that centre, scale and aspect move in a frame.
    refinement: tuple[float, float, float] = (0.07, 0.06, 0.03)
    growth: float = 0.5  # of those, for a growing side: or the box would grow over an occluder

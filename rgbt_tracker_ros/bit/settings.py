"""The settings of `bit` and `bit-paper`."""

from dataclasses import dataclass

from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.tracking.settings import TrackingSettings


@dataclass(frozen=True)
class ColourSettings:
    colour_table: str = setting("", "A w2c.mat table of colour names. The default is built in.")


@dataclass(frozen=True)
class BitSettings(ColourSettings, TrackingSettings):
    pass


@dataclass(frozen=True)
class BitPaperSettings(ColourSettings):
    model: str = setting(
        "hybrid",
        "The published model, or one half of it: generative is S2 alone, discriminative is C2 alone.",
        choices=("hybrid", "generative", "discriminative"),
    )

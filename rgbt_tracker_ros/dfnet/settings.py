"""The settings of `dfnet` and `dfnet-paper`. Importing this module does not import torch."""

from dataclasses import dataclass

from rgbt_tracker_ros.tracking.settings import TrackingSettings


@dataclass(frozen=True)
class DfnetSettings(TrackingSettings):
    pass


@dataclass(frozen=True)
class DfnetPaperSettings:
    pass

"""The settings of `rgbt-tracker train`. Importing this module does not import torch."""

import math
from dataclasses import dataclass

from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.dfnet.settings import FusionSettings, ModelSettings

EPOCHS = 60


@dataclass(frozen=True)
class TrainingSettings(FusionSettings, ModelSettings):
    tracker: str = setting(
        "",
        "The tracker to train. The default is dfnet, or bit with --verifier or --regressor.",
        choices=("", "bit", "dfnet", "dfnet-paper"),
    )
    # Not `start`, which torchrun takes for an abbreviation of its own --start-method.
    start_from: str = setting(
        "",
        "A file to start from in place of the shipped one, or imagenet for DFNet, or random for --regressor.",
    )
    epochs: float = setting(
        0.0, f"Passes over the targets. 0 means {EPOCHS}, or more for few targets.", low=0, high=1e6
    )
    batch: int = setting(
        0, "Episodes in a step, over all processes. 0 means the tracker's default.", low=0, high=4096
    )
    rate: float = setting(0.0, "The peak learning rate. 0 means the tracker's default.", low=0)
    figures: int = setting(0, "How many generated targets to add, drawn on the stills.", low=0, high=1e6)
    workers: int = setting(0, "Processes that load the data. A GPU needs several.", low=0, high=256)

    def steps(self, targets: int, batch: int, least: int) -> int:
        """Without `epochs`, a run has at least this many steps, or a few targets would get only a few."""
        return max(math.ceil((self.epochs or EPOCHS) * targets / batch), 1 if self.epochs else least)

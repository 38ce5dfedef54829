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
        "Whose model to train; empty for dfnet, or for bit with --verifier.",
        choices=("", "bit", "dfnet", "dfnet-paper"),
    )
    # Not `start`, which torchrun takes for an abbreviation of its own --start-method.
    start_from: str = setting(
        "",
        "The file to start from; empty for the package's own; imagenet for DFNet, or random for --regressor.",
    )
    epochs: float = setting(
        0.0, f"Visits to each target; 0 for {EPOCHS}, or more if the targets are few.", low=0, high=1e6
    )
    batch: int = setting(
        0, "Episodes for each step, over all processes; 0 for the tracker's own.", low=0, high=4096
    )
    rate: float = setting(0.0, "The highest learning rate; 0 for the tracker's own.", low=0)
    figures: int = setting(0, "How many generated targets to add, drawn on the stills.", low=0, high=1e6)
    workers: int = setting(0, "Processes that prepare the pictures; a GPU needs several.", low=0, high=256)

    def steps(self, targets: int, batch: int, least: int) -> int:
        """Without `epochs`, a run has at least this many steps, or a few targets would get only a few."""
        return max(math.ceil((self.epochs or EPOCHS) * targets / batch), 1 if self.epochs else least)

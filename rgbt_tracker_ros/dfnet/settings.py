"""The settings of `dfnet` and `dfnet-paper`. Importing this module does not import torch."""

from dataclasses import dataclass

from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.tracking.settings import TrackingSettings


@dataclass(frozen=True)
class ModelSettings:
    """What tracking and training share."""

    device: str = setting("auto", "cpu, cuda or cuda:N. With auto, a missing GPU is only a warning.")
    dynamic_layers: tuple[int, ...] = setting(
        (1, 2, 3),
        "The layers that use dynamic fusion. The others mix their kernels equally.",
        item=int,
        low=1,
        high=3,
    )
    seed: int = setting(
        0, "The random seed. The same seed gives the same result on every run.", low=0, high=2**32
    )


@dataclass(frozen=True)
class NetworkSettings(ModelSettings):
    weights: str = setting("", "A weight file. The default is built in.")
    half_precision: bool = setting(
        True, "Convolve in float16 on a GPU, and for dfnet in bfloat16 on a CPU that has it."
    )
    cuda_graphs: bool = setting(True, "Use CUDA graphs on a GPU, which saves launching each kernel.")
    threads: int = setting(
        0,
        "The network's CPU threads. 0 means 1 for dfnet, and torch's default for dfnet-paper.",
        low=0,
        high=256,
    )


@dataclass(frozen=True)
class FusionSettings:
    fusion: str = setting(
        "dynamic",
        "How dfnet-paper fuses the cameras: by the paper's method, or by one of its four baselines.",
        choices=("dynamic", "pixel", "feature", "manet", "ivfusenet"),
    )


@dataclass(frozen=True)
class DfnetSettings(NetworkSettings, TrackingSettings):
    online_learning: bool = setting(True, "Keep fine-tuning the classifier after the first frame.")
    segmenter: str = setting(
        "auto",
        "Whether SAM 2.1 runs beside the filter. With auto, it does on a GPU if it has been fetched.",
        choices=("auto", "always", "never"),
    )
    segmenter_weights: str = setting(
        "", "A folder from `rgbt-tracker fetch --output`. The default is Hugging Face's cache."
    )
    segmenter_int8: bool = setting(True, "On a CPU, run the segmenter in ONNX Runtime with 8-bit weights.")
    arbiter: str = setting("", "An arbiter from `rgbt-tracker train --arbiter`. The default is built in.")


@dataclass(frozen=True)
class DfnetPaperSettings(FusionSettings, NetworkSettings):
    cameras: str = setting("both", "The cameras to track with.", choices=("both", "visible", "thermal"))

"""SAM 2.1 on a small window, as a second localizer for `dfnet`. Its libraries load only if it runs."""

from __future__ import annotations

import logging
import os
from functools import cache

from rgbt_tracker_ros.dfnet.segmenter import files
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.tracking.segmenter import Segmenter

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime sends usage data once imported


def load(settings: DfnetSettings, on_gpu: bool = False) -> Segmenter | None:
    """The segmenter, if the settings ask for it and it can be had. This never downloads anything."""
    if settings.segmenter == "never":
        return None
    if settings.segmenter == "auto" and not on_gpu:
        _say_once("it is slow on a CPU; to use it, run `rgbt-tracker fetch` and set segmenter to always")
        return None
    try:
        folder = files.find(settings.segmenter_weights)
        from rgbt_tracker_ros.dfnet.segmenter.sam import Sam

        return Sam(folder, settings)
    except (FileNotFoundError, ImportError) as error:
        remedy = (
            f"{error}; install this package's [all] extra" if isinstance(error, ImportError) else str(error)
        )
        if settings.segmenter == "always":
            raise ValueError(f"the segmenter cannot run: {remedy}") from error
        _say_once(remedy)
        return None


@cache
def _say_once(reason: str) -> None:
    logging.getLogger(__name__).warning(
        "dfnet runs without the segmenter: %s (or set it to never, to silence this)", reason
    )

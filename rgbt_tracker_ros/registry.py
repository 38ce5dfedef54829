"""The trackers by name. An algorithm is imported only when it is made, so BIT never needs torch."""

from __future__ import annotations

import importlib
from typing import Any

from rgbt_tracker_ros.bit.settings import BitPaperSettings, BitSettings
from rgbt_tracker_ros.core.settings import build
from rgbt_tracker_ros.dfnet.settings import DfnetPaperSettings, DfnetSettings
from rgbt_tracker_ros.tracker import CameraSettings, Tracker, rehearse

# name: settings, module, and the callable there that makes an Algorithm from those settings
TRACKERS: dict[str, tuple[type, str, str]] = {
    "bit": (BitSettings, "bit.tracker", "create_bit"),
    "bit-paper": (BitPaperSettings, "bit.paper", "BitPaper"),
    "dfnet": (DfnetSettings, "dfnet.tracker", "create_dfnet"),
    "dfnet-paper": (DfnetPaperSettings, "dfnet.paper.algorithm", "DfnetPaper"),
}
_cold = {"bit", "dfnet"}


def setting_groups(name: str) -> tuple[type, type]:
    """The dataclasses whose fields `create_tracker(name)` accepts."""
    if name not in TRACKERS:
        raise ValueError(f"unknown tracker {name!r}; choose from {', '.join(TRACKERS)}")
    return TRACKERS[name][0], CameraSettings


def create_tracker(name: str = "bit", **settings: Any) -> Tracker:
    """Make a tracker. docs/settings.md lists the settings."""
    own, cameras = build(settings, *setting_groups(name))
    _, module, factory = TRACKERS[name]
    try:
        create = getattr(importlib.import_module(f"rgbt_tracker_ros.{module}"), factory)
    except ModuleNotFoundError as error:
        if error.name not in {"torch", "safetensors"}:
            raise
        raise ValueError(
            f"{name} needs {error.name}: install this package's [dfnet] extra, or use the tracker 'bit'"
        ) from error
    algorithm = create(own)
    if name in _cold:  # or the first updates would stall while compiled code is built or loaded
        rehearse(algorithm)
        _cold.discard(name)
    return Tracker(algorithm, cameras)

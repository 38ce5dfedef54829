"""The trackers by name. An algorithm is imported only when it is made, so BIT never needs torch."""

from __future__ import annotations

import gc
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from rgbt_tracker_ros.bit.settings import BitPaperSettings, BitSettings
from rgbt_tracker_ros.core.settings import build
from rgbt_tracker_ros.dfnet.settings import DfnetPaperSettings, DfnetSettings
from rgbt_tracker_ros.tracker import Tracker, TrackerSettings
from rgbt_tracker_ros.tracking.independent import IndependentTracks

# name: settings, module, and the callable there that makes a TrackManager or a published algorithm from them
TRACKERS: dict[str, tuple[type, str, str]] = {
    "bit": (BitSettings, "bit.localizer", "create_bit"),
    "bit-paper": (BitPaperSettings, "bit.paper", "BitPaper"),
    "dfnet": (DfnetSettings, "dfnet.localizer", "create_dfnet"),
    "dfnet-paper": (DfnetPaperSettings, "dfnet.paper.algorithm", "DfnetPaper"),
}
SELDOM = 100_000  # new objects between two collections of garbage
_cold = {"bit", "dfnet"}


def setting_groups(name: str) -> tuple[type, type]:
    """The dataclasses whose fields `create_tracker(name)` accepts."""
    if name not in TRACKERS:
        raise ValueError(f"unknown tracker {name!r}; choose from {', '.join(TRACKERS)}")
    return TRACKERS[name][0], TrackerSettings


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Loading Numba and torch makes so many objects that collecting garbage takes a fifth of the time."""
    usual = gc.get_threshold()
    with ExitStack() as stack:
        if 0 < usual[0] < SELDOM:  # or the program, or another thread, has seen to it
            stack.callback(gc.set_threshold, *usual)
            gc.set_threshold(SELDOM)
        yield


@_collecting_seldom()
def create_tracker(name: str = "bit", **settings: Any) -> Tracker:
    """Make a tracker. docs/settings.md lists the settings."""
    own, shared = build(settings, *setting_groups(name))
    _, module, factory = TRACKERS[name]
    try:
        create = getattr(importlib.import_module(f"rgbt_tracker_ros.{module}"), factory)
    except ModuleNotFoundError as error:
        if error.name not in {"torch", "safetensors"}:
            raise
        raise ValueError(
            f"{name} needs {error.name}: install this package's [dfnet] extra, or use the tracker 'bit'"
        ) from error
    manager = IndependentTracks(partial(create, own)) if name.endswith("-paper") else create(own)
    tracker = Tracker(manager, shared)
    if name in _cold:  # or the first updates would stall while compiled code is built or loaded
        tracker.warm_up()
        _cold.discard(name)
    return tracker


def create_warm_tracker(name: str, **settings: Any) -> Tracker:
    """Warmed up even if it is not the process's first, since a device keeps state for each model."""
    _cold.add(name)
    return create_tracker(name, **settings)

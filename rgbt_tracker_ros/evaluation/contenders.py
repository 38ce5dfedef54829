"""A tracker with its settings, as users name it: `bit`, `bit:thermal`, `bit-paper:model=generative`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.core.settings import Setting, build, describe
from rgbt_tracker_ros.evaluation.peers import PEERS, Peer, PeerSettings
from rgbt_tracker_ros.pipeline import PipelineSettings
from rgbt_tracker_ros.registry import TRACKERS, create_tracker, setting_groups
from rgbt_tracker_ros.tracker import Tracker

T = TypeVar("T")
LONGEST_FOLDER = 200  # bytes, which leaves room for a sequence's name in a toolkit's file names
BOOLEANS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}


@dataclass(frozen=True)
class Contender:
    label: str
    name: str
    only: str | None  # the one camera that it sees
    settings: dict[str, Any]  # of the tracker
    pipeline: PipelineSettings

    @classmethod
    def parse(cls, label: str, shared: Mapping[str, Any] | None = None) -> Contender:
        """Of the `shared` settings, those that this tracker has apply, unless the label gives its own."""
        name, *parts = re.split(r":(?=[\w-]+=|[a-z]+(?::|$))", label)
        groups = groups_of(name)
        known = describe(*groups)
        values = {key: value for key, value in (shared or {}).items() if key in known}
        only = None
        for part in parts:
            key, equals, text = part.partition("=")
            if equals:
                values[key.replace("-", "_")] = text
            elif part in CAMERAS:
                only = part
            elif part != "blend":
                raise ValueError(f"in {label!r}, {part!r} is not visible, thermal, blend or SETTING=VALUE")
        values = {
            key: from_text(value, known[key]) if key in known else value for key, value in values.items()
        }
        *_, pipeline = build(values, *groups)
        own = describe(*groups[:-1])
        return cls(label, name, only, {key: value for key, value in values.items() if key in own}, pipeline)

    @property
    def folder(self) -> str:
        """The label as a file name. One that names several files can be too long for that."""
        name = re.sub(r"[^\w.=+-]", "_", self.label)
        if len(encoded := name.encode()) <= LONGEST_FOLDER:
            return name
        return f"{self.name}_{hashlib.sha256(encoded).hexdigest()[:8]}"

    def seen(self, visible: T, thermal: T) -> tuple[T | None, T | None]:
        """A pair of images without the one that this tracker does not see."""
        return None if self.only == "thermal" else visible, None if self.only == "visible" else thermal

    def create(self) -> Tracker:
        if self.name in PEERS:
            return cast(Tracker, Peer(self.name, PeerSettings(**self.settings)))
        return create_tracker(self.name, **self.settings)


def groups_of(name: str) -> tuple[type, ...]:
    """The dataclasses of a tracker's or a peer's settings, and last the pipeline's."""
    if name not in TRACKERS and name not in PEERS:
        raise ValueError(f"unknown tracker {name!r}; choose from {', '.join([*TRACKERS, *PEERS])}")
    return *((PeerSettings,) if name in PEERS else setting_groups(name)), PipelineSettings


def all_settings() -> dict[str, Setting]:
    return describe(*(group for name in (*TRACKERS, *PEERS) for group in groups_of(name)))


def from_text(value: Any, setting: Setting) -> Any:
    """Text as the setting's type. What cannot be read is left for `build` to refuse."""
    if not isinstance(value, str):
        return value
    if isinstance(setting.default, tuple):
        return [_read(word, setting.item) for word in re.findall(r"[^,\[\] ][^,\]]*", value)]
    return _read(value, type(setting.default))


def _read(text: str, kind: type) -> Any:
    if kind is bool:
        return BOOLEANS.get(text.lower(), text)
    try:
        return text if kind is str else float(text)
    except ValueError:
        return text

"""Finished runs, kept so that a repeated command does only what is missing or has changed."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.evaluation.contenders import Contender
from rgbt_tracker_ros.recordings import Labels
from rgbt_tracker_ros.recordings.folders import IMAGE_SUFFIXES
from rgbt_tracker_ros.recordings.layouts import BAG_SUFFIXES
from rgbt_tracker_ros.recordings.videos import VIDEO_SUFFIXES

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | BAG_SUFFIXES | {".ini"}


@dataclass
class Run:
    """What a tracker made of one target."""

    trace: np.ndarray
    losses: dict[int, bytes] = field(default_factory=dict)  # a JPEG picture by frame number
    error: str = ""

    def save(self, path: Path, fingerprint: str) -> None:
        arrays = {f"loss{frame}": np.frombuffer(jpeg, np.uint8) for frame, jpeg in self.losses.items()}
        arrays |= {"fingerprint": np.array(fingerprint), "trace": self.trace, "error": np.array(self.error)}
        with atomic_path(path) as scratch:
            np.savez(scratch, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path, fingerprint: str) -> Run | None:
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(path) as kept:
            if kept["fingerprint"] == fingerprint:
                losses = {int(key[4:]): kept[key].tobytes() for key in kept.files if key.startswith("loss")}
                return cls(kept["trace"], losses, str(kept["error"]))
        return None


def fingerprint_of(contender: Contender, recording: Path, targets: Iterable[Labels], *options: object) -> str:
    """Changes with whatever could change the boxes: settings, the files that they name, data and code."""
    named = [Path(value) for value in contender.settings.values() if isinstance(value, str) and value]
    media = (file for file in sorted(recording.rglob("*")) if file.suffix.lower() in MEDIA_SUFFIXES)
    files = [file for file in (recording, *media, *named) if file.is_file()]
    inputs = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr((contender, options, inputs, _code_digest())).encode())
    for labels in targets:
        digest.update(labels.keys.tobytes() + labels.boxes.tobytes())
    return digest.hexdigest()


@cache
def _code_digest() -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for pattern in ("*.py", "*.safetensors", "*.npz") for file in package.rglob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

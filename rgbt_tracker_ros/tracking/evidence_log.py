"""The verifier's evidence as JSON lines, a candidate a line."""

from __future__ import annotations

import json
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

from rgbt_tracker_ros.tracking.track import Judgement


class EvidenceLog:
    def __init__(self, path: str) -> None:
        self._file = Path(path).expanduser().open("a", encoding="utf-8")
        weakref.finalize(self, self._file.close)

    def append(self, stamp: float | None, judgements: Mapping[int, Sequence[Judgement]]) -> None:
        """One frame's, which can be read at once."""
        for target, own in judgements.items():
            for box, evidence, verdict in own:
                row = {"stamp": stamp, "id": target, "box": box} | evidence._asdict()
                print(json.dumps(row | {"confidence": verdict.confidence}, default=float), file=self._file)
        self._file.flush()

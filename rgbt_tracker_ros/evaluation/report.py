"""One HTML file that needs nothing else, and the same figures as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.core.files import readable, write_text
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS
from rgbt_tracker_ros.evaluation.official import ATTRIBUTE_NAMES
from rgbt_tracker_ros.evaluation.outcome import Outcome
from rgbt_tracker_ros.evaluation.page import render
from rgbt_tracker_ros.evaluation.summary import Figures

HEADLINE = "precision", "success", "f_score", "idf1", "identity_switches", "failed", "missing"
MAX_PICTURES = 12  # for each tracker


def write_json(path: Path, summary: Figures) -> None:
    """A lone tracker's headline figures are repeated at the top level."""
    first, *others = summary["trackers"].values()
    headline = {} if others else {key: first[key] for key in HEADLINE}
    write_text(path, json.dumps(_readable({**headline, **summary}), allow_nan=False) + "\n")


def write_html(path: Path, summary: Figures, runs: Mapping[str, Sequence[Outcome]]) -> None:
    from rgbt_tracker_ros.evaluation.plots import plot_all

    pictures = {}
    for tracker, outcomes in runs.items():
        scores = summary["trackers"][tracker]["sequences"]
        # Every sequence's first loss comes before any second one, and the worst sequences lead.
        losses = sorted(
            (rank, scores[outcome.sequence]["success"], outcome.sequence, frame, jpeg)
            for outcome in outcomes
            for rank, (frame, jpeg) in enumerate(outcome.losses.items())
        )
        if losses:
            pictures[tracker] = [loss[2:] for loss in losses[:MAX_PICTURES]]
    plots = plot_all(_readable(summary))
    page = render(
        "report.html",
        **summary,
        plots=plots,
        pictures=pictures,
        all_rules=BENCHMARKS,
        attribute_names=ATTRIBUTE_NAMES,
    )
    write_text(path, "".join(page))


def _readable(value: Any) -> Any:
    """With valid Unicode for every name, whatever bytes the files' names have."""
    if isinstance(value, dict):
        return {readable(key): _readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_readable, value))
    return readable(value) if isinstance(value, str) else value

"""Every figure of an evaluation as plain data, which the JSON file, the report and the console all show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rgbt_tracker_ros.core.files import readable
from rgbt_tracker_ros.evaluation.identities import Identities
from rgbt_tracker_ros.evaluation.metrics import BENCHMARKS, Rules, Score, average, compare, score, zero_score
from rgbt_tracker_ros.evaluation.outcome import Outcome

FORMAT_VERSION = 1
TIMELINE_POINTS = 200
LATENCY_PERCENTILES = np.r_[0:99, 99, 99.5, 99.9, 100]

Figures = dict[str, Any]


def summarise(
    runs: Mapping[str, Sequence[Outcome]], missing: Mapping[str, list[str]] | None = None
) -> Figures:
    """Sequences of several benchmarks are averaged by the common rules, and also given by their own."""
    benchmarks = sorted({outcome.benchmark for outcomes in runs.values() for outcome in outcomes})
    name = benchmarks[0] if len(benchmarks) == 1 else "own"
    rules = BENCHMARKS[name]
    return {
        "format_version": FORMAT_VERSION,
        "benchmark": name if len(benchmarks) == 1 else "mixed",
        "rules": rules.title,
        "precision_radius": rules.radius,
        "error_thresholds": rules.errors.tolist(),
        "overlap_thresholds": rules.overlaps.round(2).tolist(),
        "latency_percentiles": LATENCY_PERCENTILES.tolist(),
        "trackers": {
            name: {**_tracker(outcomes, rules), "missing": (missing or {}).get(name, [])}
            for name, outcomes in runs.items()
        },
    }


def as_text(summary: Figures) -> str:
    """A table of the headline figures, then what failed."""
    trackers = summary["trackers"]
    width = max(len(name) for name in ("tracker", *trackers)) + 2
    timed = any(figures["latency"] for figures in trackers.values())
    several = any(figures["recordings"] for figures in trackers.values())
    lines = [
        f"{summary['rules']} rules, precision at {summary['precision_radius']} px",
        f"{'tracker':{width}}sequences  precision  success  F-score"
        + "   IDF1  switches" * several
        + "  median ms  99th ms" * timed,
    ]
    for name, figures in trackers.items():
        line = "{count:9}  {precision:9.3f}  {success:7.3f}  {f_score:7.3f}".format(**figures)
        if several:
            line += (
                "  {idf1:5.3f}  {identity_switches:8}".format(**figures)
                if figures["recordings"]
                else " " * 17
            )
        timing = (
            "  {median_ms:9.1f}  {p99_ms:7.1f}".format(**figures["latency"]) if figures["latency"] else ""
        )
        lines.append(f"{name:{width}}{line}{timing}")
    if all(len(figures["failed"]) == figures["count"] for figures in trackers.values()):
        lines = []  # nothing was measured
    for name, figures in trackers.items():
        lines += [f"FAILED, counted as 0: {name} on {s}: {why}" for s, why in figures["failed"].items()]
        if missing := figures["missing"]:
            names = ", ".join(missing[:10]) + ", ..." * (len(missing) > 10)
            lines.append(
                f"INCOMPLETE: {name} has no result for {len(missing)}, left out of its means: {names}; "
                "--only scores a part on purpose"
            )
    return readable("\n".join(lines))


def exit_status(summary: Figures) -> int:
    return int(any(figures["failed"] or figures["missing"] for figures in summary["trackers"].values()))


def _tracker(outcomes: Sequence[Outcome], rules: Rules) -> Figures:
    scores = _scores(outcomes, rules)
    total = average(scores)
    by_benchmark = {
        name: _figures(_scores([o for o in outcomes if o.benchmark == name], BENCHMARKS[name]))
        for name in sorted({outcome.benchmark for outcome in outcomes})
    }
    by_attribute = {
        attribute: _figures([s for s, o in zip(scores, outcomes, strict=True) if attribute in o.attributes])
        for attribute in sorted({attribute for outcome in outcomes for attribute in outcome.attributes})
    }
    recordings = dict(outcome.together for outcome in outcomes if outcome.together)
    return {
        **_figures(scores),
        **_identity_figures(Identities.total(recordings.values()) if recordings else None),
        "recordings": {name: _identity_figures(each) for name, each in recordings.items()},
        "failed": {outcome.sequence: outcome.error for outcome in outcomes if outcome.error},
        "latency": _latency(outcomes),
        "precision_curve": total.precision_curve.tolist(),
        "success_curve": total.success_curve.tolist(),
        "survival_curve": sorted((each.f_score for each in scores), reverse=True),
        "benchmarks": by_benchmark,
        "attributes": by_attribute,
        "sequences": {
            o.sequence: {**_figures([each]), "lost_at": list(o.losses), "timeline": _timeline(o, rules)}
            for o, each in zip(outcomes, scores, strict=True)
        },
    }


def _scores(outcomes: Sequence[Outcome], rules: Rules) -> list[Score]:
    """A failed sequence counts as zero: over its own frames, or a typical number if those are unknown."""
    typical = np.mean([len(o.labels.keys) for o in outcomes if o.labels] or 1)
    return [
        score(o.matched, o.labels, rules)
        if o.matched is not None and o.labels
        else zero_score(rules, len(o.labels.keys) if o.labels else float(typical))
        for o in outcomes
    ]


def _figures(scores: Sequence[Score]) -> Figures:
    total = average(scores)
    return {
        "count": len(scores),
        "frames": round(total.frames),
        "precision": total.precision,
        "success": total.success,
        "normalised_precision": total.normalised_precision,
        "f_score": total.f_score,
        "absent_frames": total.absent_frames,
        "false_tracking_frames": total.false_tracking_frames,
    }


def _identity_figures(identities: Identities | None) -> Figures:
    return {"idf1": identities and identities.idf1, "identity_switches": identities and identities.switches}


def _latency(outcomes: Sequence[Outcome]) -> Figures | None:
    """Of the updates; a run's first row is its start."""
    times = np.concatenate([[], *(o.trace["latency"][1:] for o in outcomes if o.trace is not None)]) * 1e3
    times = times[times > 0]  # unknown, or zero in a bag that `track` wrote
    if not times.size:
        return None
    return {
        "mean_ms": float(times.mean()),
        "median_ms": float(np.median(times)),
        "p99_ms": float(np.percentile(times, 99)),
        "max_ms": float(times.max()),
        "percentiles_ms": np.percentile(times, LATENCY_PERCENTILES).round(3).tolist(),
    }


def _timeline(outcome: Outcome, rules: Rules) -> Figures | None:
    """Thinned to a fixed size. Each stretch shows its worst state, so that a short loss stays visible."""
    trace, matched, labels = outcome.trace, outcome.matched, outcome.labels
    if trace is None or matched is None or labels is None or np.isnan(trace["stamp"]).any():
        return None
    starts, rows = (np.arange(0, len(a), -(-len(a) // TIMELINE_POINTS)) for a in (trace, matched))
    rows = rows[labels.present[rows]]
    weighed = starts[np.isfinite(trace["visible_weight"][starts])]
    origin = trace["stamp"].min()

    def series(stamps: np.ndarray, values: np.ndarray) -> list[list[float]]:
        return np.column_stack([stamps - origin, values]).round(3).tolist()

    return {
        "duration": float(np.ptp(trace["stamp"])),
        "state": series(trace["stamp"][starts], np.maximum.reduceat(trace["state"], starts)),
        "visible_weight": series(trace["stamp"][weighed], trace["visible_weight"][weighed]),
        "overlap": series(matched["stamp"][rows], compare(matched["box"], labels, rules)[0][rows].clip(0)),
    }

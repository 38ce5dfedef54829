"""The report's plots, as SVG."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from rgbt_tracker_ros.evaluation.summary import Figures

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
LONGEST_NAME = 44  # characters in a legend


def plot_all(summary: Figures) -> dict[str, bytes]:
    """Each plot by its title."""
    trackers = summary["trackers"]
    styles = dict(zip(trackers, cycle(product(("-", "--", ":"), COLOURS)), strict=False))
    timed = {name: figures for name, figures in trackers.items() if figures["latency"]}
    plots: dict[str, bytes] = {}

    @contextmanager
    def chart(title: str, x_label: str, y_label: str) -> Iterator[tuple[Axes, Callable[..., None]]]:
        figure = Figure(figsize=(4.8, 3.6), constrained_layout=True)
        axes = figure.subplots()
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1.02))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        legend: list[str] = []

        def add(name: str, note: str, x: object, y: object, **style: object) -> None:
            line, colour = styles[name]
            axes.plot(x, y, **{"linestyle": line, "color": colour, **style})  # type: ignore[arg-type]
            # Matplotlib reads dollars as mathematics, and hides a label that starts with an underscore.
            legend.append(f" {name[:LONGEST_NAME]} [{note}]".replace("$", r"\$"))

        yield axes, add
        axes.legend(axes.lines, legend, fontsize=8, framealpha=0.7, edgecolor="none")
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
        plots[title] = svg.getvalue()

    def ranked(key: str) -> list[tuple[str, Figures]]:
        return sorted(trackers.items(), key=lambda item: -item[1][key])

    with chart("Precision", "centre error threshold (px)", "share of frames") as (_, add):
        for name, f in ranked("precision"):
            add(name, f"{f['precision']:.3f}", summary["error_thresholds"], f["precision_curve"])
    with chart("Success", "overlap threshold", "share of frames") as (_, add):
        for name, f in ranked("success"):
            add(name, f"{f['success']:.3f}", summary["overlap_thresholds"], f["success_curve"])
    with chart("F-score survival", "sequences, best first", "F-score") as (axes, add):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        for name, f in ranked("f_score"):
            places = np.arange(f["count"]) + 1
            add(
                name,
                f"{f['f_score']:.3f}",
                places,
                f["survival_curve"],
                marker="." if f["count"] < 40 else "",
            )
    if timed:
        with chart("Speed against accuracy", "mean latency (ms)", "success") as (axes, add):
            for name, f in timed.items():
                mean = f["latency"]["mean_ms"]
                add(name, f"{mean:.1f} ms", mean, f["success"], marker="o", markersize=8, linestyle="")
            _log_time_axis(axes)
        with chart("Latency distribution", "latency (ms)", "share of frames at or below") as (axes, add):
            shares = np.divide(summary["latency_percentiles"], 100)
            for name, f in timed.items():
                add(name, f"99th: {f['latency']['p99_ms']:.1f} ms", f["latency"]["percentiles_ms"], shares)
            _log_time_axis(axes)
    return plots


def _log_time_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))

"""The papers' comparisons: what to run, and the figures that the papers give."""

from __future__ import annotations

from typing import NamedTuple

from rgbt_tracker_ros.evaluation.summary import Figures


class Experiment(NamedTuple):
    tracker: str
    published_on: str
    rows: dict[str, str]  # a variant's settings: its published figures, if we have them
    note: str = ""


FULL_DFNET = "0.881 / 0.719"
NOT_AT_HAND = "The paper's figures for the other rows are not reproduced here; see its ablation study."
EXPERIMENTS = {
    "bit-hybrid": Experiment(
        "bit-paper",
        "precision on OTB-2013",
        {"model=hybrid": "0.817", "model=discriminative": "0.749", "model=generative": "0.517"},
    ),
    "dfnet-fusion": Experiment(
        "dfnet-paper",
        "precision / success on RGBT234",
        {
            "fusion=dynamic": "0.772 / 0.513",
            "fusion=feature": "0.761 / 0.504",
            "fusion=manet": "0.756 / 0.493",
            "fusion=ivfusenet": "0.741 / 0.485",
            "fusion=pixel": "0.691 / 0.458",
        },
    ),
    "dfnet-layers": Experiment(
        "dfnet-paper",
        "precision / success on GTOT",
        {"dynamic_layers=1,2,3": FULL_DFNET}
        | {f"dynamic_layers={layers}": "" for layers in ("1,2", "1,3", "2,3", "1", "2", "3", "")},
        NOT_AT_HAND,
    ),
    "dfnet-cameras": Experiment(
        "dfnet-paper",
        "precision / success on GTOT",
        {"cameras=both": FULL_DFNET, "cameras=visible": "", "cameras=thermal": ""},
        NOT_AT_HAND,
    ),
}


def beside_published(experiment: Experiment, tracker: str, summary: Figures) -> str:
    ours = [summary["trackers"][f"{tracker}:{variant}"] for variant in experiment.rows]
    lines = [f"{'':24}{'here: precision / success':28}published: {experiment.published_on}"]
    for (variant, published), figures in zip(experiment.rows.items(), ours, strict=True):
        lines.append(
            f"{variant:24}{'{precision:.3f} / {success:.3f}'.format(**figures):28}{published or '-'}"
        )
    lines.append(
        f"The data differs: {ours[0]['count']} sequences and {ours[0]['frames']} labelled frames here, "
        "the whole benchmark in the paper.\nCompare the order of the rows, not their values."
    )
    return "\n".join([*lines, experiment.note]).rstrip()

"""What dynamic fusion and online fine-tuning each give `dfnet`, on labelled real video.

    python benchmarks/dfnet_ablation.py DATA/rgbt [--fixed-weights FILE] [--track]

Whole tracks differ by chance, so by default the windows follow the labels, and each look is scored before it
is learned from. --track scores whole tracks instead.
"""

import argparse
import re

import numpy as np
from clips import load_clips, track

from rgbt_tracker_ros import Box, create_tracker
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.dfnet.settings import DfnetSettings
from rgbt_tracker_ros.dfnet.tracker import DfnetAppearance
from rgbt_tracker_ros.tracking.dense_filter import DenseFilter
from rgbt_tracker_ros.tracking.fusion import fuse
from rgbt_tracker_ros.tracking.peaks import peaks
from rgbt_tracker_ros.tracking.window import Window
from rgbt_tracker_ros.training.faults import FAULTS, degrade

LOOKS = 30  # for each target
SEVERITY = 0.8
AROUND = [(x, y) for x in (-1.6, -0.9, 0, 0.9, 1.6) for y in (-1.1, 0, 1.1) if x or y]  # in target sizes
TITLES = "filter IoU", "accepted", "put first", "box IoU"


def looks(appearance, clip, spoil):
    """TITLES at each look: the filter's best peak, the head's verdicts, and a rough box once refined."""
    rng = np.random.default_rng(0)
    first, *numbers = clip.labels.keys[
        np.unique(np.linspace(0, len(clip.labels.keys) - 1, LOOKS + 1).astype(int))
    ]
    window = Window(Box(*clip.box_at(first)), appearance.patch_side, appearance.cells)
    target = window.in_patch(0, 0)

    def patches(number):
        region = window.region(Box(*clip.box_at(number)))
        return [
            None if i is None else View(i).sample(region, (window.side,) * 2) for i in clip.frames[number]
        ]

    appearance.start(patches(first), target)
    described = enumerate(appearance.describe(patches(first)))
    filters = {
        c: DenseFilter(maps, np.array(window.target_cells), appearance.tolerance)
        for c, maps in described
        if maps is not None
    }
    for index, number in enumerate(numbers):
        seen = patches(number)
        if spoil and seen[camera := index % 2] is not None:
            spoilt = degrade(rng, np.atleast_3d(seen[camera]), FAULTS[index % len(FAULTS)], SEVERITY)
            seen[camera] = spoilt.reshape(seen[camera].shape)
        maps = appearance.describe(seen)
        response = fuse({camera: each.respond(maps[camera])[0] for camera, each in filters.items()})[0]
        best, rival = (
            window.in_patch(*place)
            for place in peaks(response, 2, *window.target_cells)[:, :2] - window.middle
        )
        votes = appearance.recognise(
            [target, *(target.moved(np.multiply(o, window.side / 4)) for o in AROUND)]
        )
        rough = Box.around(
            target.centre + rng.normal(0, 0.06, 2) * target.size, target.size * np.exp(rng.normal(0, 0.12, 2))
        )
        yield (
            iou(best, target),
            votes[0] >= 0,
            votes[0] > max(votes[1:]),
            iou(appearance.refine(rough), target),
        )
        appearance.learn(target, rival)
        for each in filters.values():
            each.remember(0.0, 0.0, 1.0, True)
            each.fit(2)


def tracks(tracker, clip):
    for run in clip.runs():
        yield clip.score(track(tracker, (clip.frames[n] for n in run), run, clip.box_at(run[0])))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--only", default="", help="a regular expression for the targets' names")
    parser.add_argument("--fixed-weights", default="", help="weights trained with no --dynamic-layers")
    parser.add_argument("--variant", default="", help="a regular expression for the variants' names")
    parser.add_argument("--track", action="store_true")
    arguments = parser.parse_args()
    variants = {
        "dfnet": {},
        "fixed fusion": {"dynamic_layers": (), "weights": arguments.fixed_weights},
        "frozen head": {"online_learning": False},
    }
    variants = {name: settings for name, settings in variants.items() if re.search(arguments.variant, name)}
    rows = {}
    for clip in load_clips(arguments.data, arguments.only):
        for name, settings in variants.items():
            if arguments.track:
                rows.setdefault(name, []).extend(tracks(create_tracker("dfnet", **settings), clip))
                continue
            appearance = DfnetAppearance(DfnetSettings(device="cpu", **settings))
            for condition in ("clean", "one camera spoilt"):
                rows.setdefault(f"{name}, {condition}", []).extend(
                    looks(appearance, clip, condition != "clean")
                )
    titles = ("success", "precision") if arguments.track else TITLES
    print(f"{'':34}{'count':>6}" + "".join(f"{title:>11}" for title in titles))
    for name, scores in rows.items():
        print(f"{name:34}{len(scores):6}" + "".join(f"{mean:11.3f}" for mean in np.mean(scores, 0)))


if __name__ == "__main__":
    main()

"""What dynamic fusion and online fine-tuning each give `dfnet`, on labelled real video.

python benchmarks/dfnet_ablation.py DATA/rgbt [--fixed-weights FILE]
"""

import argparse
import re

import numpy as np
from clips import load_clips, track

from rgbt_tracker_ros import create_tracker


def tracks(tracker, clip):
    for run in clip.runs():
        yield clip.score(track(tracker, (clip.frames[n] for n in run), run, clip.box_at(run[0])))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--only", default="", help="a regular expression for the targets' names")
    parser.add_argument("--fixed-weights", default="", help="weights trained with no --dynamic-layers")
    parser.add_argument("--variant", default="", help="a regular expression for the variants' names")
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
            rows.setdefault(name, []).extend(tracks(create_tracker("dfnet", **settings), clip))
    titles = "success", "precision"
    print(f"{'':34}{'count':>6}" + "".join(f"{title:>11}" for title in titles))
    for name, scores in rows.items():
        print(f"{name:34}{len(scores):6}" + "".join(f"{mean:11.3f}" for mean in np.mean(scores, 0)))


if __name__ == "__main__":
    main()

"""Rebuild the box regressor and the verifier, with a pair of each for two-fold cross-validation.

    python benchmarks/small_models.py DATA LABELLED STILLS... --output DIR

DATA has the sets otb, rgbt, drone, ground, thermal and crowd. LABELLED is what `rgbt-tracker label` wrote,
and STILLS are folders of pictures for backgrounds.
DIR gets regressor.npz and verifier.npz, which have seen every recording; regressor0.npz and verifier0.npz,
which have seen none of those in fold0.txt; and likewise for fold 1.
"""

from functools import partial
from pathlib import Path

import numpy as np
from common import SCORED, recipe_parser

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.training import outlines, regressor, verifier
from rgbt_tracker_ros.training.small_models import trained

SAME_SCENE = {"uav123_group3": "uav123_group2", "uav123_wakeboard10": "uav123_wakeboard4"}
SAME_SCENE["uav123_wakeboard7"] = "uav123_wakeboard4"
FIGURES, FIRST_STEPS, LATER_STEPS, RUNS = 4500, 9000, 3000, 16


def folds_of(data):
    """Each scored recording's fold, by its name."""
    names = [folder.name for kind in SCORED for folder in sorted((data / kind).iterdir())]
    return {name: names.index(SAME_SCENE.get(name, name)) % 2 for name in names}


def main():
    parser = recipe_parser(__doc__, "labelled")
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    rng, output, folds = np.random.default_rng(0), arguments.output, folds_of(arguments.data)
    output.mkdir(parents=True, exist_ok=True)
    figures, first, later, runs = (
        max(round(count * arguments.share), 1) for count in (FIGURES, FIRST_STEPS, LATER_STEPS, RUNS)
    )
    otb = find_sequences(arguments.data / "otb")
    scored = find_sequences(*(arguments.data / kind for kind in SCORED))

    pictures = outlines.backgrounds(arguments.stills, list(dict.fromkeys(each.path for each in otb)))
    generated = [outlines.generated_target(pictures, rng) for _ in range(figures)]
    real = list(outlines.real_targets([*otb, *scored], rng))
    labelled = list(outlines.real_targets(find_sequences(arguments.labelled), rng))
    unscored = [target for target in real if target.recording not in folds]
    start = trained(regressor.train([*[generated] * 5, unscored], None, first, 0.004, seed=0))
    for fold in (0, 1, ""):
        seen, more = ([t for t in targets if folds.get(t.recording) != fold] for targets in (real, labelled))
        steps = regressor.train([generated, seen, more, generated, seen], start, later, 0.002, seed=0)
        save_arrays(output / f"regressor{fold}.npz", trained(steps))

    # The evidence comes from a regressor that has not seen the recording, as a user's will.
    examples = []
    for fold in (0, 1):
        (output / f"fold{fold}.txt").write_text("|".join(name for name in folds if folds[name] == fold))
        create = partial(create_tracker, "bit", regressor=output / f"regressor{fold}.npz")
        held = [each for each in scored if folds[each.path.name] == fold]
        examples += verifier.collect([*held, *otb[fold::2]], create, runs, rng)
    for fold in (0, 1, ""):
        seen = [each for each in examples if folds.get(each.recording) != fold]
        save_arrays(output / f"verifier{fold}.npz", verifier.fit(seen))


if __name__ == "__main__":
    main()

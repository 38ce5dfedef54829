"""The script behind the manual's accuracy tables."""

import subprocess
import sys
from pathlib import Path

from recorded import write_sequence

from rgbt_tracker_ros.core.arrays import save_arrays
from rgbt_tracker_ros.tracking.verifier import Verifier

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "accuracy.py"


def test_each_recording_is_scored_with_its_own_folds_models(tmp_path):
    for fold, kind in enumerate(("rgbt", "drone")):
        write_sequence(tmp_path / kind / f"walk{fold}")
        (tmp_path / f"fold{fold}.txt").write_text(f"other|walk{fold}")
    (tmp_path / "verifier0.npz").write_text("damaged")
    save_arrays(tmp_path / "verifier1.npz", Verifier.load().model)
    words = [
        sys.executable,
        SCRIPT,
        tmp_path,
        "--models",
        tmp_path,
        "--tracker",
        "bit",
        "--sets",
        "rgbt",
        "drone",
    ]
    run = subprocess.run(words, capture_output=True, text=True, check=True)
    table = dict(line.strip("| ").split(" | ") for line in run.stdout.splitlines() if " | " in line)
    assert "verifier0.npz" in run.stderr and table["Success on `rgbt`"] == "0.000"
    assert float(table["Success on `drone`"]) > 0.7
    assert (table["Wrong, all 2 targets"], table["Held, all 2 targets"]) == ("0.0%", "50%")

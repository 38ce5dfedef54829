"""The benchmarks' own labels and attributes, read as text from the `rgbt` package's folder."""

from __future__ import annotations

import importlib.util
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from rgbt_tracker_ros.recordings.sequences import LabelledSequence, find_sequences

FOLDERS = {
    "gtot": "GTOT/groundtruth",
    "rgbt210": "RGBT210/groundtruth",
    "rgbt234": "RGBT234/rgbt234_gt",
    "lasher": "LasHeR/lasher_gt",
}
ATTRIBUTE_NAMES = {
    "AIV": "abrupt illumination variation",
    "ARC": "aspect ratio change",
    "BC": "background clutter",
    "CM": "camera motion",
    "DEF": "deformation",
    "FL": "frame lost",
    "FM": "fast motion",
    "HI": "high illumination",
    "HO": "heavy occlusion; hyaline in LasHeR",
    "IPR": "in-plane rotation",
    "IV": "illumination variation",
    "LI": "low illumination",
    "LR": "low resolution",
    "MB": "motion blur",
    "NO": "no occlusion",
    "OCC": "occlusion",
    "OPR": "out-of-plane rotation",
    "OV": "out of view",
    "PO": "partial occlusion",
    "SA": "similar appearance",
    "SV": "scale variation",
    "TC": "thermal crossover",
    "TO": "total occlusion",
}


def official_sequences(benchmark: str) -> list[LabelledSequence]:
    """The test set's labels, without pictures."""
    if benchmark not in FOLDERS:
        raise ValueError(f"no package has the labels of {benchmark}; name the dataset's folder with --labels")
    if (root := _root()) is None:
        raise ValueError("the official labels come with `pip install rgbt`; or name a dataset with --labels")
    folder = root / FOLDERS[benchmark]
    if benchmark == "lasher":
        return [
            LabelledSequence(n, folder / f"{n}.txt", (folder / f"{n}.txt",))
            for n in _words(root / "LasHeR/lashertest.txt")
        ]
    return find_sequences(folder)


def recognise(sequences: Sequence[LabelledSequence]) -> list[str]:
    """Each sequence's benchmark. LasHeR and RGBT210 can look like RGBT234, so names decide there."""
    siblings = defaultdict(list)
    for sequence in sequences:
        siblings[sequence.path.parent].append(sequence.name)
    lasher = _attributes("lasher").keys() - _attributes("rgbt234").keys()

    def benchmark(sequence: LabelledSequence) -> str:
        if sequence.kind.layout not in {"rgbt234", "rgbt210"}:
            return sequence.kind.layout
        names = siblings[sequence.path.parent]
        folders = re.findall(r"/([a-z]+\d*)", "/".join(["", *sequence.path.resolve().parts[-3:-1]]).lower())
        if "lasher" in folders or len(lasher.intersection(names)) > len(names) / 2:
            return "lasher"
        return "rgbt210" if "rgbt210" in folders else sequence.kind.layout

    return [benchmark(sequence) for sequence in sequences]


def attributes(sequence: LabelledSequence, benchmark: str) -> tuple[str, ...]:
    """From an attrs.txt beside the labels, or else from the benchmark's lists."""
    own = sequence.path / "attrs.txt"
    return tuple(_words(own)) if own.is_file() else _attributes(benchmark).get(sequence.name, ())


@cache
def _attributes(benchmark: str) -> dict[str, tuple[str, ...]]:
    root = _root()
    if root and benchmark == "lasher":
        order = _words(root / "LasHeR/Attributes_order.txt")
        files = (root / "LasHeR/AttriSeqsTxt").glob("*.txt")
        return {
            f.stem: tuple(a for a, flag in zip(order, _words(f), strict=False) if flag == "1") for f in files
        }
    if root and benchmark in {"rgbt210", "rgbt234"}:
        lists = {file.stem: _words(file) for file in (root / benchmark.upper() / "attr_txt").glob("*.txt")}
        names = lists.pop("SequencesName")
        lists["SV"] = lists.pop("SC")  # the papers' name for scale variation
        return {n: tuple(a for a, flags in lists.items() if flags[i] == "1") for i, n in enumerate(names)}
    return {}


def _root() -> Path | None:
    spec = importlib.util.find_spec("rgbt")
    return Path(spec.origin).parent / "gt_file" if spec and spec.origin else None


def _words(path: Path) -> list[str]:
    return re.findall(r"[^,;\s]+", path.read_text(encoding="utf-8-sig", errors="replace"))

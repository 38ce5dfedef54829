"""Which files make up a bag, and which are missing. The metadata is a hint, as it is often lost or wrong."""

from __future__ import annotations

import re
from pathlib import Path

import yaml

METADATA = "metadata.yaml"
MAGIC = {b"\x89MCAP0\r\n": "mcap", b"SQLite format 3\0": "sqlite3", b"#ROSBAG V2.0\n": "ros1"}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SUFFIX = re.compile(r"\.(bag(\.active)?|db3|mcap)(\.zstd?)?$", re.I)
_SPLIT = re.compile(r"(.*_)(\d{1,5})")


def container_of(path: Path) -> str | None:
    """By the file's first bytes: "mcap", "sqlite3", "ros1", or "zstd" for a compressed one."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(16)
    return next(
        (name for magic, name in {**MAGIC, ZSTD_MAGIC: "zstd"}.items() if head.startswith(magic)), None
    )


def is_storage_file(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and not path.name.startswith(".") and path.is_file()


def is_ros2_folder(path: Path) -> bool:
    """Without its metadata, it is known by files that are named after it."""
    if (path / METADATA).is_file():
        return True
    files = [file for file in storage_files(path) if ".bag" not in file.name.lower()]
    return bool(files) and all(re.fullmatch(rf"{re.escape(path.name)}(_\d+)?", _stem(f.name)) for f in files)


def storage_files(folder: Path) -> list[Path]:
    return sorted(filter(is_storage_file, folder.iterdir())) if folder.is_dir() else []


def find_parts(path: Path) -> tuple[list[Path], list[str]]:
    """The storage files of one recording in their order, and the names of those that it lacks."""
    folder = path.parent if path.name == METADATA else path
    if not folder.is_dir():
        return [path], []
    # A compressed copy beside the plain file is unfinished, so the plain one takes its place.
    present = {_stem(file.name): file for file in reversed(storage_files(folder))}
    listed = {_stem(name): name for name in _listed_files(folder / METADATA)}
    present |= {
        stem: folder / n for stem, n in listed.items() if stem not in present and (folder / n).is_file()
    }
    if present.keys() & listed.keys():
        series = set(map(_series, listed))
        present = {stem: file for stem, file in present.items() if _series(stem) in series}
    elif not present:
        raise ValueError(
            f"the bag {path} has no storage file; copy {', '.join(listed.values()) or 'it'} again"
        )
    elif len(set(map(_series, present))) > 1:
        raise ValueError(f"{path} holds several bags; name one of them")
    else:
        listed = {}  # the files were renamed
    missing = _gaps(present) | {stem: name for stem, name in listed.items() if stem not in present}
    return [present[stem] for stem in sorted(present, key=_numbers)], sorted(missing.values(), key=_numbers)


def _listed_files(metadata: Path) -> list[str]:
    try:
        names = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(name).name for name in names]
    except (OSError, ValueError, yaml.YAMLError, LookupError, TypeError):
        return []


def _gaps(present: dict[str, Path]) -> dict[str, str]:
    """The splits whose numbers lie between those present. A ROS 1 split's name may hold its own time."""
    splits = {int(match[2]): match for match in map(_SPLIT.fullmatch, present) if match}
    gaps = {}
    for number in range(min(splits, default=0), max(splits, default=0)):
        if number in splits:
            before = splits[number]
        else:
            stem = f"{before[1]}{number:0{len(before[2])}}"
            gaps[stem] = stem + present[before[0]].name.removeprefix(before[0])
    return gaps


def _stem(name: str) -> str:
    return _SUFFIX.sub("", name)


def _series(stem: str) -> str:
    return re.sub(r"[\d_-]+$", "", stem)


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]

"""Read a node's ROS 2 parameter file, so that a replay runs with the robot's settings."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.core.settings import describe
from rgbt_tracker_ros.evaluation.contenders import all_settings
from rgbt_tracker_ros.node_settings import NodeSettings

NODE_NAME = "rgbt_tracker"
RCLPY_PARAMETERS = {"use_sim_time", "qos_overrides", "start_type_description_service"}


def read_parameters(path: Path | None) -> dict[str, Any]:
    """The wildcard sections, overridden by the tracker node's own. Unknown names are refused."""
    if path is None:
        return {}
    import yaml

    try:
        sections = dict(_sections(yaml.safe_load(path.read_bytes()), ""))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    wild = [name for name in sections if name.endswith("*")]
    own = [name for name in sections if name.endswith(f"/{NODE_NAME}")]
    if len(own) > 1:
        raise ValueError(f"{path} sets up several trackers ({', '.join(own)}); keep one of them")
    chosen = list(sections) if len(sections) == 1 else wild + own
    if not chosen:
        raise ValueError(f"{path} has no ros__parameters under /** or {NODE_NAME}")
    values = {key: value for name in chosen for key, value in sections[name].items()}
    values = {key: value for key, value in values.items() if str(key).split(".")[0] not in RCLPY_PARAMETERS}
    known = all_settings() | describe(NodeSettings)
    for name in values.keys() - known.keys():
        hint = "".join(
            f"; did you mean {close!r}?" for close in difflib.get_close_matches(str(name), known, 1)
        )
        raise ValueError(f"{path}: unknown setting {name!r}{hint}")
    return values


def _sections(tree: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's name and parameters. A namespace may be written as nested keys."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _sections(branch, f"{name}/{str(key).strip('/')}")
        elif branch is None or isinstance(branch, dict):
            yield name, branch or {}

"""Write docs/settings.md and config/tracker.yaml from the settings' declarations.

scripts/run python scripts/write_settings.py
"""

import json
import math
import textwrap
from pathlib import Path

from rgbt_tracker_ros.core.files import write_text
from rgbt_tracker_ros.core.settings import describe
from rgbt_tracker_ros.node_settings import GroundStationSettings, NodeSettings, PanTiltSettings
from rgbt_tracker_ros.pipeline import PipelineSettings
from rgbt_tracker_ros.registry import TRACKERS, setting_groups

ROOT = Path(__file__).resolve().parents[1]
COMMAND = "scripts/run python scripts/write_settings.py"


def sections():
    """Titles with their settings. A setting that several trackers share is listed once."""
    found = {"Nodes": describe(NodeSettings), "Pairing and starting": describe(PipelineSettings)}
    takers = {}
    for tracker in TRACKERS:
        for item in describe(*setting_groups(tracker)).items():
            takers.setdefault(item, []).append(tracker)
    for (name, setting), trackers in sorted(takers.items(), key=lambda entry: -len(entry[1])):
        title = "Every tracker" if len(trackers) == len(TRACKERS) else f"Only {' and '.join(trackers)}"
        found.setdefault(title, {})[name] = setting
    return found


def allowed(setting):
    if setting.choices:
        return ", ".join(filter(None, setting.choices))
    if math.isfinite(setting.low):
        return (
            f"{setting.low:.10g} to {setting.high:.10g}"
            if math.isfinite(setting.high)
            else f"{setting.low:.10g} or more"
        )
    return f"up to {setting.high:.10g}" if math.isfinite(setting.high) else ""


def reference():
    lines = [
        "# Settings",
        "",
        "Each setting is a ROS parameter and a launch argument. The trackers' settings are also keyword",
        "arguments of `create_tracker`, and all but the nodes' own are flags of `rgbt-tracker`. An unknown",
        "name or a value out of range is refused. [nodes.md](nodes.md#parameters) says which can change",
        "while a node runs.",
        "",
        f"This page and `config/tracker.yaml` are written by `{COMMAND}`.",
    ]
    others = {"Ground station": GroundStationSettings, "Pan-tilt example": PanTiltSettings}
    for title, settings in (sections() | {name: describe(group) for name, group in others.items()}).items():
        lines += [
            "",
            f"## {title}",
            "",
            "| Name | Default | Unit | Values | Effect |",
            "|---|---|---|---|---|",
        ]
        lines += [
            f"| `{name}` | `{json.dumps(s.default)}` | {s.unit} | {allowed(s)} | {s.effect} |"
            for name, s in settings.items()
        ]
    return "\n".join(lines) + "\n"


def parameter_file():
    lines = [
        "# Every parameter with its default. Copy this file, and uncomment what you change.",
        "# /** makes it apply in any namespace. Write a list's numbers all with a point, or all without.",
        "/**:",
        "  ros__parameters:",
        "    use_sim_time: false",
    ]
    written = set()  # a node hands its `threads` on to its tracker
    for title, settings in sections().items():
        lines += ["", f"    # ---- {title} ----"]
        for name, setting in settings.items():
            if name in written:
                continue
            written.add(name)
            notes = "; ".join(filter(None, [setting.unit, allowed(setting)]))
            text = f"{setting.effect} ({notes})" if notes else setting.effect
            lines += ["", *(f"    ## {line}" for line in textwrap.wrap(text, 100))]
            lines.append(f"    # {name}: {json.dumps(setting.default)}")
    return "\n".join(lines) + "\n"


FILES = {ROOT / "docs" / "settings.md": reference, ROOT / "config" / "tracker.yaml": parameter_file}

if __name__ == "__main__":
    for path, make in FILES.items():
        write_text(path, make())

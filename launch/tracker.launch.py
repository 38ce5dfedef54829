"""Start a tracker. Every setting in docs/settings.md is an argument too, and wins over the files."""

from difflib import get_close_matches
from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from rgbt_tracker_ros.core.settings import describe
from rgbt_tracker_ros.node_settings import setting_groups_of_node
from rgbt_tracker_ros.registry import TRACKERS

CONFIG = Path(get_package_share_directory("rgbt_tracker_ros")) / "config"
SETTINGS = describe(*(group for name in TRACKERS for group in setting_groups_of_node(name)))
TOPICS = {
    "visible": "visible/image_raw",
    "thermal": "thermal/image_raw",
    "visible_info": "visible/camera_info",
    "thermal_info": "thermal/camera_info",
    "detections": "~/init_detections",
}


def parameter(name, text):
    """The value in the setting's own type; left alone, launch would guess one from the text."""
    setting = SETTINGS[name]
    if isinstance(setting.default, str):
        return ParameterValue(setting.convert(name, text), value_type=str)
    if isinstance(setting.default, tuple):
        items = [item.strip(" '\"") for item in text.strip("[]() ").split(",") if item.strip()]
        values = setting.convert(name, items if setting.item is str else map(number, items))
        return ParameterValue(list(values), value_type=list[setting.item])
    return setting.convert(name, yaml.safe_load(text) if isinstance(setting.default, bool) else number(text))


def number(text):
    try:
        return float(text)
    except ValueError:
        return text  # for the setting to refuse by name


def misspellings(given):
    """Only a warning: the names may belong to a launch file that includes this one."""
    known = [*SETTINGS, *TOPICS, "preset", "namespace", "params_file", "use_sim_time", "ground_station"]
    for name in sorted(given.keys() - set(known)):
        for close in get_close_matches(name.removesuffix("_topic"), known, 1, 0.8):
            yield LogInfo(msg=f"WARNING: the tracker ignores the argument {name!r}; did you mean {close!r}?")


def nodes(context):
    given = {name: value for name, value in context.launch_configurations.items() if value}
    files = [CONFIG / f"{given['preset']}.yaml"] if given["preset"] != "none" else []
    if "params_file" in given:
        files.append(Path(given["params_file"]).expanduser())
        if not files[-1].is_file():  # launch_ros would only warn
            raise ValueError(f"params_file {files[-1]} does not exist")
    values = {name: parameter(name, given[name]) for name in SETTINGS if name in given}
    if "use_sim_time" in given:
        values["use_sim_time"] = given["use_sim_time"].lower() == "true"
    namespace = given.get("namespace", "")
    remappings = [(topic, given[name]) for name, topic in TOPICS.items() if name in given]
    common = {"namespace": namespace, "output": "screen"}
    ours = {"package": "rgbt_tracker_ros", "remappings": remappings, **common}
    executable = "dfnet_node" if given.get("tracker", "").startswith("dfnet") else "bit_node"
    tracker = Node(executable=executable, parameters=[*files, *filter(None, [values])], **ours)
    actions = [*misspellings(given), tracker]
    if given["ground_station"] == "true":
        actions.append(Node(executable="ground_station", **ours))
    if given["rviz"] == "true":
        actions.append(
            Node(
                package="rviz2", executable="rviz2", arguments=["-d", str(CONFIG / "tracker.rviz")], **common
            )
        )
    return actions


def generate_launch_description():
    def argument(name, description, default="", **options):
        return DeclareLaunchArgument(name, default_value=default, description=description, **options)

    return LaunchDescription(
        [
            argument(
                "preset", "Settings for a kind of use.", "none", choices=["none", "ugv", "drone", "replay"]
            ),
            argument("namespace", "The namespace of the node and its topics."),
            argument("params_file", "A parameter file, read after the preset."),
            argument("use_sim_time", "Stamp diagnostics by /clock."),
            argument("ground_station", "Open the ground station.", "false", choices=["true", "false"]),
            argument("rviz", "Open RViz.", "false", choices=["true", "false"]),
            *(argument(name, f"The topic to use for {topic}.") for name, topic in TOPICS.items()),
            *(argument(name, setting.effect) for name, setting in SETTINGS.items()),
            OpaqueFunction(function=nodes),
        ]
    )

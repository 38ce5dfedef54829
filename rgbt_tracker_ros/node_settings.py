"""The settings that only a live node has. They are here so that its parameter file reads without ROS."""

from __future__ import annotations

from dataclasses import dataclass

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.topics import TRANSPORTS
from rgbt_tracker_ros.core.settings import setting
from rgbt_tracker_ros.pipeline import PipelineSettings
from rgbt_tracker_ros.registry import TRACKERS, setting_groups

FORMS = ("auto", *TRANSPORTS)
POLICIES = ("auto", "best_effort", "reliable")


@dataclass(frozen=True)
class StartupSettings:
    """Fixed once the node runs."""

    tracker: str = setting(
        "", "The tracker; empty for the one that the executable is named after.", choices=("", *TRACKERS)
    )
    autostart: bool = setting(True, "Configure and activate at once, without a lifecycle manager.")
    threads: int = setting(
        0,
        "The most threads that the tracker computes on; 0 means 1, or 2 for dfnet-paper.",
        low=0,
        high=256,
    )


@dataclass(frozen=True)
class NodeSettings(StartupSettings):
    visible_transport: str = setting(
        "auto",
        "The visible topic's form; auto takes raw images, or else compressed ones, or else video.",
        choices=FORMS,
    )
    thermal_transport: str = setting("auto", "The same for the thermal topic.", choices=FORMS)
    reliability: str = setting(
        "auto",
        "The QoS of the inputs; auto follows each publisher's.",
        choices=POLICIES,
    )
    initial_box: tuple[float, ...] = setting(
        (), "x, y, width and height of a target, to start on the first frame or when this is set.", "px"
    )
    initial_camera: str = setting(
        "visible", "The image that initial_box, ~/init_detections and ~/init_point are in.", choices=CAMERAS
    )
    stale_time: float = setting(
        0.5,
        "Targets are LOST on an image older than this, and after this long (or three frames) without one.",
        "s",
        low=0.05,
    )
    target_height: float = setting(0.0, "The target's real height, for ~/pose; 0 for no pose.", "m", low=0)
    horizontal_fov: float = setting(
        0.0,
        "Stands in for the visible camera's CameraInfo in ~/bearing and ~/pose.",
        "deg",
        low=0,
        high=170,
    )
    debug_rate: float = setting(15.0, "The highest rate of ~/debug_image.", "Hz", low=0.1)

    def __post_init__(self) -> None:
        box = self.initial_box
        if box and (len(box) != 4 or min(box[2:]) <= 0):
            raise ValueError(
                f"initial_box must be [x, y, width, height] with a size above 0, not {list(box)}"
            )


@dataclass(frozen=True)
class GroundStationSettings:
    camera: str = setting("both", "The cameras to show and to draw on.", choices=("both", *CAMERAS))
    transport: str = setting(
        "auto", "The topic's form; auto takes compressed images, or else raw ones.", choices=FORMS
    )
    reliability: str = setting(
        "auto", "The QoS of the images; best_effort suits a poor link.", choices=POLICIES
    )


@dataclass(frozen=True)
class PanTiltSettings:
    gain: float = setting(
        4.0, "The rate of turn for each unit of error; at most 0.5 divided by the loop's delay.", "1/s", low=0
    )
    max_rate: float = setting(90.0, "The highest rate of each axis.", "deg/s", low=0)
    timeout: float = setting(0.3, "The gimbal stops after this long without a bearing.", "s", low=0.01)


def setting_groups_of_node(tracker: str) -> tuple[type, ...]:
    """The dataclasses whose fields are the parameters of a node that runs this tracker."""
    return NodeSettings, PipelineSettings, *setting_groups(tracker)

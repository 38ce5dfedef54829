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
        "", "The tracker to run. If empty, the executable's name decides.", choices=("", *TRACKERS)
    )
    autostart: bool = setting(True, "Configure and activate at once, without a lifecycle manager.")
    threads: int = setting(
        0,
        "The most threads that the tracker may use. 0 means 1, or 2 for dfnet-paper.",
        low=0,
        high=256,
    )


@dataclass(frozen=True)
class NodeSettings(StartupSettings):
    visible_transport: str = setting(
        "auto",
        "The visible topic's image transport. With auto, raw is preferred, then compressed, then video.",
        choices=FORMS,
    )
    thermal_transport: str = setting("auto", "The thermal topic's image transport.", choices=FORMS)
    reliability: str = setting(
        "auto",
        "The QoS reliability of the inputs. With auto, it matches each publisher's.",
        choices=POLICIES,
    )
    initial_box: tuple[float, ...] = setting(
        (),
        "A target's x, y, width and height. Its track starts on the first frame, or when this is set.",
        "px",
    )
    initial_camera: str = setting(
        "visible", "The image that initial_box, ~/init_detections and ~/init_point are in.", choices=CAMERAS
    )
    stale_time: float = setting(
        0.5,
        "Targets are LOST if an image is older than this, or none comes for this long and three frames.",
        "s",
        low=0.05,
    )
    target_height: float = setting(
        0.0, "The target's real height, which ~/pose needs. 0 means no pose.", "m", low=0
    )
    horizontal_fov: float = setting(
        0.0,
        "The visible camera's field of view, for ~/bearing and ~/pose if it has no CameraInfo.",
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
        "auto", "The image transport. With auto, compressed is preferred to raw.", choices=FORMS
    )
    reliability: str = setting(
        "auto", "The QoS reliability of the images. Use best_effort on a poor link.", choices=POLICIES
    )


@dataclass(frozen=True)
class PanTiltSettings:
    gain: float = setting(
        4.0, "The proportional gain. Keep it below 0.5 divided by the loop's delay.", "1/s", low=0
    )
    max_rate: float = setting(90.0, "The highest rate of each axis.", "deg/s", low=0)
    timeout: float = setting(0.3, "The gimbal stops after this long without a bearing.", "s", low=0.01)


def setting_groups_of_node(tracker: str) -> tuple[type, ...]:
    """The dataclasses whose fields are the parameters of a node that runs this tracker."""
    return NodeSettings, PipelineSettings, *setting_groups(tracker)

"""Which camera's image a box is in. Nothing else decides that."""

from __future__ import annotations

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE, camera_index
from rgbt_tracker_ros.cameras.pairing import Pair
from rgbt_tracker_ros.core.faults import Advice, Fault, Problem
from rgbt_tracker_ros.pipeline.intake import Intake

START_UP = 2.0  # seconds that the visible camera may take to appear after the thermal one
OR_THERMAL = "for a box in the thermal image, give thermal as its camera"


class BoxCamera:
    """A box is the visible camera's unless it says otherwise, or the robot has a thermal camera alone."""

    def __init__(self, intake: Intake) -> None:
        # A live node keeps these three current.
        self.visible_published = False
        self.visible_unsure = False  # whether its publisher may be sending images that never get here
        self.visible_unread = ""  # why a visible camera that is there cannot be read
        self._intake = intake
        self._moved = False

    @property
    def faults(self) -> Advice:
        if not self._moved:
            return {}
        return {
            Fault(Problem.BOX_IN_THERMAL): "the last box was taken in the THERMAL image, as none had arrived "
            f"on {self._intake.topics[VISIBLE]}; if that was meant, give thermal as the box's camera"
        }

    def choose(self, named: str | None, frame_id: str = "", unattended_on: Pair | None = None) -> str:
        """The camera, or a ValueError while the box may belong to a visible camera that has sent nothing.

        A detector copies its image's `frame_id`. `unattended_on` is the pair for a box whose sender hears no
        answer, and so would not learn that it had gone to the thermal image.
        """
        visible_id, thermal_id = self._intake.frame_ids
        framed_thermal = bool(frame_id) and frame_id == thermal_id != visible_id
        if camera_index(named or "visible") == THERMAL or framed_thermal:
            self._moved = False
            return "thermal"
        if visible_id is not None:
            self._moved = False
            return "visible"
        absence = f"no image has arrived on {self._intake.topics[VISIBLE]}"
        if self.visible_unread:
            raise ValueError(f"the box is in the visible image, but {self.visible_unread}")
        if self._intake.infos[VISIBLE] is not None:
            raise ValueError(f"{absence}, though its CameraInfo has; {OR_THERMAL}")
        if self.visible_unsure:
            raise ValueError(f"{absence}, though it has a publisher, whose images may be lost; {OR_THERMAL}")
        if frame_id and thermal_id:
            raise ValueError(f"it is in {frame_id!r}, and {absence}")
        if unattended_on and (self.visible_published or unattended_on.time < START_UP):
            raise ValueError(f"{absence} yet; {OR_THERMAL}")
        self._moved = unattended_on is not None
        return "thermal"

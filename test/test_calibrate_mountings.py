import cv2
import numpy as np
import pytest
from recorded import command
from scenes import Scene

from rgbt_tracker_ros import Box, State, create_tracker
from rgbt_tracker_ros.cameras.calibration import Calibration
from rgbt_tracker_ros.cameras.images import warped
from rgbt_tracker_ros.core.geometry import iou

TARGET = Box(200, 150, 40, 60)


@pytest.mark.parametrize(("degrees", "mirror"), [(90, 1), (-90, 1), (90, -1), (-96, -1)])
def test_a_thermal_camera_on_its_side_is_calibrated_and_tracks_in_the_dark(tmp_path, degrees, mirror):
    scene, mapping = Scene(), np.eye(3)
    mapping[:2, :2] = cv2.getRotationMatrix2D((0, 0), degrees, 0.55)[:, :2] * (mirror, 1)
    mapping[:2, 2] = (120, 160) - mapping[:2, :2] @ (320, 240)

    def render(box):
        visible, thermal = scene.render(box)
        return visible, warped(thermal, np.linalg.inv(mapping), (240, 320))

    for name, image in zip(("visible", "infrared"), render(TARGET), strict=True):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "0.png"), image)
    assert command("calibrate", tmp_path, "--output", tmp_path / "c.json") == 0
    found = Calibration.load(tmp_path / "c.json").visible_to_thermal
    assert np.allclose(TARGET.mapped(found), TARGET.mapped(mapping), atol=1.5)

    tracker, dark = create_tracker("bit", calibration=tmp_path / "c.json"), np.zeros((480, 640, 3), np.uint8)
    tracker.init(dark, render(TARGET)[1], TARGET)
    for step in range(1, 7):
        box = TARGET.moved((4 * step, 0))
        result = tracker.update(dark, render(box)[1])
    assert result.state == State.TRACKING and iou(result.box, box) > 0.7

"""Whether two cameras plainly fail to line up, when no mapping between them could be found.

Darkness and smoke also defeat the search, and then the thermal camera matters most. So it is given up only if
the visible one shows the target well, and nothing at all suggests that it sees the same thing there.
"""

from __future__ import annotations

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.alignment import Thumbnail, finish, weigh
from rgbt_tracker_ros.cameras.view import View
from rgbt_tracker_ros.core.geometry import IDENTITY, Box

SIDE = 48  # of a patch three times the target's width and height
CLEAR_DETAIL = 15.0  # deviation in 8-bit levels; smoke and dusk leave less
STANDS_OUT = 2.5  # deviations of its surroundings
NEAR_EVIDENCE, FAR_EVIDENCE = 3.2, 4.5  # that chance seldom gives around the target, and in the whole picture


def mismatched(visible: View, thermal: View, target: Box) -> bool:
    window = Box.around(target.centre, 3 * target.size)
    patches = [view.grey(window, (SIDE, SIDE)).astype(np.float32) for view in (visible, thermal)]
    light, heat = (cv2.GaussianBlur(patch, (0, 0), 1) for patch in patches)
    from_centre = np.abs(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2).max(0) / (SIDE / 6)  # 1 on the box's edge
    inside, around = heat[from_centre < 0.75], heat[(from_centre > 1.1) & (from_centre < 2)]
    if light[from_centre < 1.5].std() < CLEAR_DETAIL:
        return False
    if np.sqrt(np.mean((inside - around.mean()) ** 2)) > STANDS_OUT * (around.std() + 1):
        return False
    near = Thumbnail(patches[0], (SIDE, SIDE)), Thumbnail(patches[1], (SIDE, SIDE))
    if finish(weigh([near], IDENTITY)).evidence > NEAR_EVIDENCE:
        return False
    mapping = thermal.from_reference @ np.linalg.inv(visible.from_reference)
    return finish(weigh([(Thumbnail.of(visible), Thumbnail.of(thermal))], mapping)).evidence < FAR_EVIDENCE

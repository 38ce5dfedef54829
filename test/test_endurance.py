import resource

import pytest
from scenes import Scene, make_tracker, walk

from rgbt_tracker_ros.core.geometry import iou


@pytest.mark.parametrize("name", ["bit", "dfnet"])
def test_track_after_track_is_held_and_lost_in_level_memory(name):
    tracker, memory = make_tracker(name), []
    for seed in range(3):
        scene = Scene(seed=seed)
        tracker.init(*scene.render(walk(0)), walk(0))
        for frame in range(1, 40):
            assert iou(tracker.update(*scene.render(walk(frame))).box, walk(frame)) > 0.6
        for _ in range(30):
            tracker.update(*scene.render())
        memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    assert memory[-1] < 1.05 * memory[1]

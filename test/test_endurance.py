from pathlib import Path

import pytest

from rgbt_tracker_ros import create_tracker


@pytest.mark.parametrize("name", ["bit", "dfnet"])
def test_short_endurance_run_holds_each_target_in_level_memory(name, monkeypatch):
    if name == "dfnet":
        pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from endurance import endure

    overlaps, memory = zip(*endure(create_tracker(name), updates=210, tracks=3), strict=True)
    assert min(overlaps) > 0.7
    assert memory[-1] < 1.05 * memory[1]

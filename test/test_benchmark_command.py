import json
import subprocess
import sys

import pytest

from rgbt_tracker_ros.cli.main import main


def test_it_times_what_is_installed_without_torch(tmp_path):
    program = "import sys; sys.modules['torch'] = None\n"
    program += "from rgbt_tracker_ros.cli.main import main; sys.exit(main())"
    file = tmp_path / "speed.json"
    subprocess.run([sys.executable, "-c", program, "benchmark", "--frames", "2", "--json", file], check=True)
    speeds = json.loads(file.read_text())["speed"]
    assert "bit" in speeds and "dfnet" not in speeds and {"csrt", "mil"} & speeds.keys()
    assert all(0 < row["median_ms"] <= row["p99_ms"] for row in speeds.values())


def test_it_prints_table_4_with_dfnet(capsys):
    pytest.importorskip("torch")
    assert main(["benchmark", "--tracker", "dfnet", "--frames", "2"]) == 0
    assert "1,376,899,786   100.02%" in capsys.readouterr().out

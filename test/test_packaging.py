"""What has to agree between the code and the files around it."""

import configparser
import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from rgbt_tracker_ros.core.settings import build, describe
from rgbt_tracker_ros.node_settings import setting_groups_of_node
from rgbt_tracker_ros.registry import TRACKERS

ROOT = Path(__file__).parents[1]


def parameters(text):
    values = yaml.safe_load(text)["/**"]["ros__parameters"]
    values.pop("use_sim_time", None)
    return values


def test_the_generated_files_are_current():
    script = runpy.run_path(ROOT / "scripts" / "write_settings.py")
    for path, make in script["FILES"].items():
        assert path.read_text() == make(), f"run: {script['COMMAND']}"


@pytest.mark.parametrize("tracker", TRACKERS)
def test_uncommenting_the_parameter_file_gives_the_defaults(tracker):
    values = parameters(
        re.sub(r"# (\w+: )", r"\1", (ROOT / "config/tracker.yaml").read_text().replace("## ", "##"))
    )
    for name, setting in describe(*setting_groups_of_node(tracker)).items():
        assert setting.convert(name, values[name]) == setting.default


@pytest.mark.parametrize("preset", ["ugv", "drone", "replay"])
@pytest.mark.parametrize("tracker", TRACKERS)
def test_each_preset_suits_each_tracker(preset, tracker):
    values = parameters((ROOT / "config" / f"{preset}.yaml").read_text())
    node, *_ = build(values, *setting_groups_of_node(tracker))
    assert (node.target_height > 0) == (preset == "ugv")


def test_pip_and_colcon_agree_on_the_version():
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "setup.cfg")
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == metadata["metadata"]["version"]

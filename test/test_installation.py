"""The robot's installation: its commands, what they bring, and what the build puts in place."""

import configparser
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from packaging.requirements import Requirement

from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.core import code_cache
from rgbt_tracker_ros.core.peaks import top_near

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "rgbt_tracker_ros"
GENERATED = {"__pycache__", "machine_code"}
# rosdep's keys that give a recent enough package on Ubuntu 22.04, 24.04 and 26.04 alike, with pip's names.
IN_EVERY_UBUNTU = {
    "python3-jinja2": "jinja2",
    "python3-matplotlib": "matplotlib",
    "python3-numpy": "numpy",
    "python3-opencv": "opencv-python-headless",
    "python3-pil": "pillow",
    "python3-scipy": "scipy",
    "python3-tk": None,
    "python3-tqdm": "tqdm",
    "python3-venv": None,
    "python3-yaml": "PyYAML",
}
# As on Lyrical, the generated Python package is installed by ament_package().
DEFERRING_AMENT = """
set(PYTHON_INSTALL_DIR python)
macro(rosidl_generate_interfaces)
endmacro()
macro(ament_export_dependencies)
endmacro()
macro(ament_package)
  file(WRITE "${CMAKE_BINARY_DIR}/generated/__init__.py" "")
  install(DIRECTORY "${CMAKE_BINARY_DIR}/generated/" DESTINATION python/${PROJECT_NAME})
endmacro()
"""


def requirements(text):
    return {r.name: r for r in map(Requirement, re.findall(r"^\w[^#\n]*", text, re.MULTILINE))}


def commands(page, containing):
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    (block,) = (block for block in blocks if containing in block)
    return block.splitlines()


FROM_PIP = requirements((ROOT / "requirements.txt").read_text())


def test_the_readme_the_manual_and_the_workflow_give_the_same_commands():
    route, dfnet = (commands("docs/installation.md", words) for words in ("rosdep install", "install torch"))
    assert commands("README.md", "rosdep install")[: len(route)] == route
    job = yaml.safe_load((ROOT / ".github/workflows/ci.yaml").read_text())["jobs"]["colcon"]
    steps = [re.findall(r"^[^#\n].*", step.get("run", ""), re.MULTILINE) for step in job["steps"]]
    assert route in steps and dfnet in steps
    assert job["strategy"]["matrix"]["distro"] == ["humble", "jazzy", "kilted", "lyrical"]


def test_the_dockerfile_follows_the_manual():
    recipe = (ROOT / "Dockerfile").read_text()
    places = [recipe.index(command) for command in commands("docs/installation.md", "rosdep install")]
    assert places == sorted(places)


def test_each_requirement_comes_from_either_rosdep_or_pip():
    keys = {key.text for key in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    assert {key for key in keys if key.startswith("python3-")} == set(IN_EVERY_UBUNTU)
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "setup.cfg")
    for name, needed in requirements(metadata["options"]["install_requires"]).items():
        assert FROM_PIP.get(name) == (None if name in IN_EVERY_UBUNTU.values() else needed)
    assert "torch" not in FROM_PIP


@pytest.mark.parametrize(
    ("name", "version"), [("coverage", "7.4.4"), ("packaging", "21.3"), ("numba", "0.58.0")]
)
def test_the_versions_that_break_numba_or_colcon_are_ruled_out(name, version):
    assert version not in FROM_PIP[name].specifier


def test_the_ros2_command_can_import_the_package_without_the_virtual_environment():
    """It runs on the system's Python, and imports this package for the messages and the launch file."""
    imports = re.findall(r"^from rgbt_tracker_ros.*", (ROOT / "launch/tracker.launch.py").read_text(), re.M)
    hide = f"import sys; sys.modules.update(dict.fromkeys({[*FROM_PIP.keys() - {'packaging'}, 'torch']}))"
    done = subprocess.run([sys.executable, "-c", "\n".join([hide, *imports])], capture_output=True, text=True)
    assert imports and done.returncode == 0, done.stderr


def test_pip_s_build_compiles_into_the_package(tmp_path):
    """All functions but one are there already, which saves half a minute."""
    assert main(["compile"]) == 0
    built, pattern = tmp_path / "rgbt_tracker_ros/machine_code", f"*.{top_near.function.__name__}.*"
    for folder in filter(Path.exists, code_cache.folders()):
        shutil.copytree(folder, built, ignore=shutil.ignore_patterns(pattern, ".*"), dirs_exist_ok=True)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "elsewhere")}
    command = [sys.executable, "setup.py", "--quiet", "build_py", "--build-lib", tmp_path]
    subprocess.run(command, cwd=ROOT, env=variables, check=True)
    assert list(built.glob(pattern))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with `venv`, which is empty, and `install`, which was built with it."""
    if not shutil.which("cmake"):
        pytest.skip("needs CMake")
    folder = tmp_path_factory.mktemp("workspace")
    venv.create(folder / "venv", symlinks=True)
    options = [f"-DPython3_EXECUTABLE={folder}/venv/bin/python3", f"-DCMAKE_INSTALL_PREFIX={folder}/install"]
    for name in re.findall(r"find_package\((\w+)", (ROOT / "CMakeLists.txt").read_text()):
        (folder / f"{name}Config.cmake").write_text(DEFERRING_AMENT)
        options.append(f"-D{name}_DIR={folder}")
    for arguments in (["-S", ROOT, "-B", folder / "build", *options], ["--install", folder / "build"]):
        subprocess.run(["cmake", *arguments], check=True)
    return folder


def test_every_source_is_installed_even_where_ament_installs_its_own_last(installed):
    files = [file for file in PACKAGE.rglob("*") if file.is_file() and not GENERATED & set(file.parts)]
    assert PACKAGE / "__init__.py" in files
    for file in files:
        assert (installed / "install/python" / file.relative_to(ROOT)).read_bytes() == file.read_bytes()


def test_an_executable_keeps_its_environment_and_names_what_that_lacks(installed):
    done = subprocess.run([installed / "install/bin/rgbt-tracker"], env={}, capture_output=True, text=True)
    assert done.returncode == 1 and f"{installed}/venv/bin/python3 lacks av, numba" in done.stderr

"""The cache of compiled code. Importing a module afresh stands for a new start."""

import importlib
import subprocess
import sys

import pytest

from rgbt_tracker_ros.core import code_cache, compiled

HEADER = "from rgbt_tracker_ros.core.compiled import compiled\n"
CALLEE = HEADER + "OFFSET = {offset}\n@compiled\ndef scaled(x):\n    return x * {factor}\n"
CALLER = HEADER + "{imports}\n@compiled\ndef run(x):\n    return {expression}\n"
FIRST_RUN = """
import contextlib, importlib.util
from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.core.code_cache import CodeCache
from rgbt_tracker_ros.demo.scene import DemoScene

def read_only(image):  # as from a bag
    image = image.copy()
    image.flags.writeable = False
    return image

main(["compile"])
load = CodeCache.load_overload
CodeCache.load_overload = lambda cache, *call: print(cache._name, call[0]) or load(cache, *call)
scene = DemoScene()
frames, box = [scene[number][2:] for number in (*range(8), 90, 90, 90)], scene.labels().boxes[0, 0]
forms = (
    lambda visible, thermal: (visible, thermal),
    lambda visible, thermal: (read_only(visible), read_only(thermal)),
    lambda visible, thermal: (read_only(visible[..., 0]), None),
    lambda visible, thermal: (visible[:, :-3, 0], thermal.astype("f4")),
    lambda visible, thermal: (visible.astype("u2") * 200, read_only(visible[..., 0])),
)
for name in ["bit", "bit-paper", *["dfnet"] * bool(importlib.util.find_spec("torch"))]:
    tracker = create_tracker(name)
    for form in forms if name == "bit" else forms[:1]:
        tracker.init(*form(*frames[0]), box)
        with contextlib.suppress(ValueError):
            tracker.box_at(*box[:2] + box[2:] / 2)
        for images in frames[1:]:
            tracker.watch(*form(*images))
            tracker.propose()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives run(10), and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr(code_cache, "INSTALLED", tmp_path / "installed")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))

    def start(imports="", expression="x + 1", factor=2, offset=0):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor, offset=offset))
        (tmp_path / "caller.py").write_text(CALLER.format(imports=imports, expression=expression))
        importlib.invalidate_caches()
        compiled._source_stamp.cache_clear()
        run = importlib.import_module("caller").run
        result = run(10)
        for name in ("caller", "callee"):
            sys.modules.pop(name, None)
        return result, bool(run.dispatcher.stats.cache_hits)

    return start


def with_a_hole(data):
    """Zeros in the machine code leave the pickle around it whole."""
    at = data.find(b"\x7fELF") + 100
    return data[:at] + bytes(64) + data[at + 64 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "hole": with_a_hole,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path, damage):
    assert start() == (11, False)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start(), start()] == [(11, False), (11, True)]


def test_old_code_is_deleted_and_is_not_run_under_a_new_name(start, tmp_path):
    start()
    (file,) = tmp_path.rglob("*.nbc")
    old = file.read_bytes()
    start(expression="x + 2")
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(old)
    assert start(expression="x + 2") == (12, False)


def test_installed_code_is_found_after_a_move_and_beside_another_cache(start, tmp_path, monkeypatch):
    start()
    monkeypatch.setattr(code_cache, "INSTALLED", code_cache.INSTALLED.rename(tmp_path / "moved"))
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "chosen"))
    assert start() == (11, True) and not (tmp_path / "chosen").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("numba.__version__", "0.1"),
        ("sysconfig.get_config_var", lambda _: ".cpython-39.so"),
        ("numba.core.codegen.JITCPUCodegen.magic_tuple", lambda _: ("aarch64", "cortex-a72", "+neon")),
    ],
)
def test_code_for_another_computer_is_kept_but_not_run(start, monkeypatch, name, value):
    start()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(name, value)
        assert [start(), start()] == [(11, False), (11, True)]
    assert start() == (11, True)


def test_the_home_folder_stands_in_for_an_installation_that_cannot_be_written(start, tmp_path):
    code_cache.INSTALLED.touch()
    assert [start(), start()] == [(11, False), (11, True)]
    assert list((tmp_path / "home").rglob("*.nbc"))


def test_a_cache_that_cannot_be_written_is_a_warning(start, tmp_path, caplog):
    code_cache.INSTALLED.touch()
    (tmp_path / "home").touch()
    code_cache._warn_once.cache_clear()
    assert start() == (11, False) and "NUMBA_CACHE_DIR" in caplog.text


@pytest.mark.parametrize(
    ("imports", "expression", "change"),
    [
        ("from callee import scaled", "scaled(x)", {"factor": 3}),
        ("import callee", "callee.scaled(x)", {"factor": 3}),
        ("from callee import OFFSET", "2 * x + OFFSET", {"offset": 10}),
    ],
)
def test_a_change_in_another_file_is_noticed(start, imports, expression, change):
    assert [start(imports, expression) for _ in range(2)] == [(20, False), (20, True)]
    assert start(imports, expression, **change) == (30, False)


def test_compiling_leaves_nothing_for_a_first_run():
    """In a new process, since this one may have loaded anything."""
    done = subprocess.run([sys.executable, "-c", FIRST_RUN], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not done.stdout, f"Tracker.warm_up does not reach:\n{done.stdout}"

"""The cache of compiled code. Importing a module afresh stands for a new start."""

import importlib
import sys

import pytest

from rgbt_tracker_ros.core import code_cache, compiled

HEADER = "from rgbt_tracker_ros.core.compiled import compiled\n"
CALLEE = HEADER + "OFFSET = {offset}\n@compiled\ndef scaled(x):\n    return x * {factor}\n"
CALLER = HEADER + "{imports}\n@compiled\ndef run(x):\n    return {expression}\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives run(10), and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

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


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path, suffix, damage):
    assert start() == (11, False)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start(), start()] == [(11, False), (11, True)]


def test_old_code_under_a_new_index_is_not_run(start, tmp_path):
    start()
    (file,) = tmp_path.rglob("*.nbc")
    old = file.read_bytes()
    start(expression="x + 2")
    file.write_bytes(old)
    assert start(expression="x + 2") == (12, False)


def test_a_cache_that_cannot_be_written_is_a_warning(start, tmp_path, caplog):
    start()
    (file,) = tmp_path.rglob("*.nbc")
    file.unlink()
    file.mkdir()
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

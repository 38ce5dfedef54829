"""Machine code on disk, which an installation can bring along.

Numba's own cache reads only folders that it can write, and loads a damaged file. Here a file's name holds
all that its code depends on, so code for another processor, Python or Numba is simply not found.
"""

from __future__ import annotations

import hashlib
import logging
import pickle
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from rgbt_tracker_ros.core.files import atomic_path

INSTALLED = Path(__file__).parents[1] / "machine_code"
CHECKSUM_BYTES = 32


def folders() -> list[Path]:
    """All are read. New code goes into the first that can be written."""
    own = f"rgbt_tracker_ros-{_digest(INSTALLED)}"
    if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
        return [Path(chosen, own), INSTALLED]
    return [INSTALLED, Path(user_cache_dir("numba"), own)]


class CodeCache(NullCache):
    """Of one function. `stamp` changes with its source."""

    def __init__(self, function: Callable[..., Any], stamp: str) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._edition = f"{self._name}.{_digest(stamp)}"
        self._identity = function.__qualname__, [dumps(c.cell_contents) for c in function.__closure__ or ()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context.codegen())
        for folder in folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, code = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
                if checksum == _checksum(name, code):  # code that a power cut has damaged would crash
                    target_context.refresh()
                    return CompileResult._rebuild(target_context, *pickle.loads(code))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        name, code = self._file_name(sig, cres.codegen), dumps(cres._reduce())
        for folder in folders():
            with suppress(OSError):  # a robot's disk may be read-only or full
                with atomic_path(folder / name) as scratch:
                    scratch.write_bytes(_checksum(name, code) + code)
                for file in folder.glob(f"{self._name}.*"):
                    if not file.name.startswith(self._edition):
                        file.unlink(missing_ok=True)
                return
        _warn_once()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        compiler = numba.__version__, llvmlite.__version__, numba.config.USING_SVML  # type: ignore[attr-defined]
        python = sysconfig.get_config_var("EXT_SUFFIX")  # its version and ABI
        processor = codegen.magic_tuple()
        return f"{self._edition}.{_digest((self._identity, signature, compiler, python, processor))}.nbc"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(
        "compiled code cannot be cached, so every start is slow; "
        "set NUMBA_CACHE_DIR to a writable folder with free space"
    )

"""The one way in which this package compiles a function."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Without the GIL, so that a node keeps receiving; cached on disk, so that only installing pays."""
    return cast(Function, CompiledFunction(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., None]:
    """`numba.extending.intrinsic`, for compiled functions to call."""
    return Intrinsic(definition)


class CompiledFunction:
    """Numba is imported by the first call.

    That takes a second, and `ros2` imports this package for its messages on a Python that has no Numba.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._stamp = function, _source_stamp(function.__module__)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.dispatcher(*arguments, **keywords)

    @cached_property
    def dispatcher(self) -> Any:
        from numba import njit

        from rgbt_tracker_ros.core.code_cache import CodeCache

        # No reordering of arithmetic: with it, fresh and cached code round differently and tracks diverge.
        dispatcher: Any = njit(fastmath={"nnan", "ninf", "nsz"}, nogil=True, error_model="numpy")(
            self.function
        )
        dispatcher._cache = CodeCache(self.function, self._stamp)  # cache=True takes no other class
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Lets one compiled function call another."""
        return self.dispatcher._numba_type_


class Intrinsic(CompiledFunction):
    @cached_property
    def dispatcher(self) -> Any:
        from numba import extending, njit

        emitted = extending.intrinsic(self.function)
        return njit(lambda *arguments: emitted(*arguments))


@cache
def _source_stamp(name: str) -> str:
    """Numba builds called functions and imported numbers into the code, but watches only its own file."""
    module = sys.modules[name]
    parts: list[object] = [Path(str(file)).read_bytes() for file in (__file__, module.__file__)]
    for key, value in vars(module).items():
        members = vars(value).values() if isinstance(value, ModuleType) else [value]
        sources = {member.function.__module__ for member in members if type(member) is CompiledFunction}
        parts += map(_source_stamp, sorted(sources))
        if key.isupper() and isinstance(value, int | float):
            parts.append(value)
    return hashlib.sha256(repr(parts).encode()).hexdigest()

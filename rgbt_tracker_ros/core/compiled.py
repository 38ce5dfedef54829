"""The one way in which this package compiles a function."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Without the GIL, so that a node keeps receiving; cached on disk, so that only the first start pays."""
    # `ros2` and other nodes import this package for its messages and settings, on a Python without Numba.
    if find_spec("numba") is None:
        return cast(Function, _needs_numba)
    from numba import njit

    from rgbt_tracker_ros.core.code_cache import enable_caching

    # No reordering of arithmetic: with it, fresh and cached code round differently and tracks diverge.
    dispatcher = njit(fastmath={"nnan", "ninf", "nsz"}, nogil=True, error_model="numpy")(function)
    enable_caching(dispatcher, function)
    return cast(Function, dispatcher)


def _needs_numba(*_: object) -> None:
    raise ModuleNotFoundError(
        "tracking needs Numba: activate the virtual environment of docs/installation.md", name="numba"
    )

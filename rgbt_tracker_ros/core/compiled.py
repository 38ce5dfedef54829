"""The one way in which this package compiles a function."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Without the GIL, so that a node keeps receiving; cached on disk, so that only the first start pays."""
    # No reordering of arithmetic: with it, fresh and cached code round differently and tracks diverge.
    options: dict[str, Any] = {"fastmath": {"nnan", "ninf", "nsz"}, "nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # a robot's installation and home folder may both be read-only
        _warn_once()
        return njit(**options)(function)


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(
        "compiled code cannot be cached, so every start is slow; set NUMBA_CACHE_DIR to a writable folder"
    )

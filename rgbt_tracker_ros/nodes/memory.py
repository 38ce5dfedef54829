"""Keep the process's resident memory near what it really holds."""

from __future__ import annotations

import ctypes
import gc
import platform
import sys

M_ARENA_MAX = -8  # from glibc's malloc.h
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Call before threads start. Otherwise each camera's thread keeps a freed buffer's worth to itself.

    A low M_MMAP_THRESHOLD would do too, but the tracker would then fault in every large array anew.
    """
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Return freed pages to the system. By itself glibc returns only those at the heap's end."""
    if _glibc:
        _glibc.malloc_trim(0)


def release_memory() -> None:
    """Give back what a tracker that is no longer referred to has held."""
    gc.unfreeze()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()

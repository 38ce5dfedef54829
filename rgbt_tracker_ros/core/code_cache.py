"""Numba's cache on disk, made to notice damaged files."""

from __future__ import annotations

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps


def enable_caching(dispatcher: Any, function: Callable[..., Any], stamp: str) -> None:
    try:
        dispatcher._cache = CheckedCache(function, stamp)  # what cache=True does, which takes no other class
    except RuntimeError:  # a robot's installation and home folder may both be read-only
        _warn_once()


class CheckedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], stamp: str) -> None:
        super().__init__(function)
        self._cache_file = CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:  # a full disk must not stop a start
            _warn_once()


class CheckedFiles(IndexDataCacheFile):
    """Files that a power cut has damaged count as missing. Damaged machine code would load and then crash."""

    def save(self, key: Any, data: Any) -> None:
        code = dumps(data)
        super().save(key, (self._checksum(key, code), code))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            if (entry := super().load(key)) is None:
                return None
            checksum, code = entry
            if checksum == self._checksum(key, code):
                return pickle.loads(code)
        with suppress(OSError):
            self.flush()
        return None

    def _checksum(self, key: Any, code: bytes) -> bytes:
        """It covers the source and the signature too, since a new index may name an old file."""
        return hashlib.sha256(repr((self._source_stamp, key)).encode() + code).digest()


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(
        "compiled code cannot be cached, so every start is slow; "
        "set NUMBA_CACHE_DIR to a writable folder with free space"
    )

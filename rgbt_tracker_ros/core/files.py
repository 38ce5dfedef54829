"""Write a file or a folder so that it is either whole or untouched."""

from __future__ import annotations

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


class WriteError(OSError):
    """An output could not be written. The message names it and the cause."""


@contextmanager
def writing(path: str | os.PathLike[str], causes: set[int] | None = None) -> Iterator[None]:
    """Blame this output for the block's OSErrors, or for those whose number is in `causes`."""
    try:
        yield
    except OSError as error:
        if not error.errno or (causes and error.errno not in causes):
            raise
        remedy = "; make room or choose another disk" if error.errno in NO_ROOM else ""
        raise WriteError(f"cannot write {path}: {os.strerror(error.errno)}{remedy}") from error


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path with the same name, which takes the place of `path` if the block ends well."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it exists and is not a plain file; choose another name")
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent)
    with partial as folder:
        scratch = Path(folder, target.name)
        with writing(path, NO_ROOM):  # the block may read files too
            yield scratch
        with writing(path):
            # Some file systems report a full disk only now, and a power cut must not leave an empty file.
            for file in filter(Path.is_file, Path(folder).rglob("*")):
                _sync(file)
            scratch.replace(target)
    with suppress(OSError):  # not every file system can sync a folder
        _sync(target.parent)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(readable(text), encoding="utf-8")


def readable(text: str) -> str:
    r"""Valid Unicode: the bytes of a file's name that are not UTF-8 are spelt out, as in caf\xe9."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

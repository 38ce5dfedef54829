"""Small learned models on disk: named arrays in NumPy's .npz, which loads without running any code."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array

from rgbt_tracker_ros.core.files import atomic_path

MAX_BYTES = 16_000_000  # unpacked


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def load_arrays(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """The arrays with these names as float32, or a ValueError if one is missing or has another shape."""
    try:
        with zipfile.ZipFile(path.expanduser()) as file:
            if sum(entry.file_size for entry in file.infolist()) > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES} bytes")
            arrays = {
                name: np.ascontiguousarray(read_array(file.open(f"{name}.npy")), np.float32)
                for name in shapes
            }
        for name, array in arrays.items():
            if array.shape != shapes[name] or not np.isfinite(array).all():
                raise ValueError(f"{name} must be finite numbers in the shape {shapes[name]}")
    except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot use {path}: {error}; `rgbt-tracker train` writes such a file") from error
    return arrays

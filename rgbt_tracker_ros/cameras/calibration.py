"""The calibration file: where each visible pixel lies in the thermal image."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.cameras.images import Size, check_size, scaling
from rgbt_tracker_ros.core.files import write_text

FORMAT = 1
MAX_BYTES = 65_536


@dataclass(frozen=True)
class Calibration:
    visible_size: Size
    thermal_size: Size
    visible_to_thermal: np.ndarray  # 3x3

    def for_sizes(self, visible: Size, thermal: Size) -> np.ndarray:
        """The mapping for the same two views at other resolutions."""
        return (
            scaling(self.thermal_size, thermal)
            @ self.visible_to_thermal
            @ scaling(visible, self.visible_size)
        )

    def save(self, path: Path) -> None:
        fields = {
            "format": FORMAT,
            "visible_size": self.visible_size,
            "thermal_size": self.thermal_size,
            "visible_to_thermal": self.visible_to_thermal[:2].round(6).tolist(),
        }
        lines = ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in fields.items())
        write_text(path, f"{{\n{lines}\n}}\n")

    @classmethod
    def load(cls, path: Path) -> Calibration:
        try:
            with path.expanduser().open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES} bytes")
            return cls._parse(json.loads(content))
        except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"cannot use the calibration {path}: {cause}; `rgbt-tracker calibrate` writes one"
            ) from error

    @classmethod
    def _parse(cls, fields: dict) -> Calibration:
        if fields["format"] != FORMAT:
            raise ValueError(f"its format is {fields['format']!r}, and this version reads {FORMAT}")
        sizes = []
        for name in ("visible_size", "thermal_size"):
            if np.shape(fields[name]) != (2,):
                raise ValueError(f"{name} must be [width, height]")
            sizes.append((int(fields[name][0]), int(fields[name][1])))
            check_size(*sizes[-1])
        rows = np.array(fields["visible_to_thermal"], float)
        if rows.shape != (2, 3) or not np.isfinite(rows).all():
            raise ValueError("visible_to_thermal must be two rows of three numbers")
        zooms = np.linalg.svd(rows[:, :2], compute_uv=False)
        if zooms.min() < 1e-3 or zooms.max() > 1e3:
            raise ValueError("visible_to_thermal must magnify by 0.001 to 1000 in every direction")
        return cls(sizes[0], sizes[1], np.vstack([rows, [0, 0, 1]]))

"""Declare a setting once; keyword arguments, ROS parameters, flags and the reference all come from it."""

from __future__ import annotations

import dataclasses
import difflib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Setting:
    """A setting's description. Its type is its default's: bool, int, float, str, or a tuple."""

    default: Any
    effect: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    item: type = float  # of a tuple's elements

    def convert(self, name: str, value: Any) -> Any:
        """The value in this setting's type, or a ValueError that names the setting."""
        if not isinstance(self.default, tuple):
            return self._convert_one(name, value, type(self.default))
        if isinstance(value, str | bytes) or not isinstance(value, Iterable):
            raise ValueError(f"{name} must be a list, not {value!r}")
        return tuple(self._convert_one(name, element, self.item) for element in value)

    def _convert_one(self, name: str, value: Any, kind: type) -> Any:
        if kind is bool:
            if not isinstance(value, bool):
                raise ValueError(f"{name} must be true or false, not {value!r}")
            return value
        if kind is str:
            if not isinstance(value, str | os.PathLike):
                raise ValueError(f"{name} must be text, not {value!r}; put it in quotes")
            if self.choices and value not in self.choices:
                raise ValueError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
            return os.fspath(value)
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise ValueError(f"{name} must be a finite number, not {value!r}")
        if kind is int and value % 1:
            raise ValueError(f"{name} must be a whole number, not {value!r}")
        if not self.low <= float(value) <= self.high:
            raise ValueError(f"{name} must be from {self.low:g} to {self.high:g}, not {value!r}")
        return kind(value)


def setting(default: T, effect: str, unit: str = "", **limits: Any) -> T:
    """A dataclass field. `limits` are Setting's low, high, choices and item."""
    return dataclasses.field(default=default, metadata={"setting": Setting(default, effect, unit, **limits)})


def describe(*groups: type) -> dict[str, Setting]:
    """Every setting of these dataclasses, by name."""
    return {field.name: field.metadata["setting"] for group in groups for field in dataclasses.fields(group)}


def build(values: Mapping[str, Any], *groups: type) -> list[Any]:
    """One instance of each dataclass, from a flat mapping. Unknown names and bad values are refused."""
    known = describe(*groups)
    for name in values:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, 1)
            remedy = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(sorted(known))}"
            raise ValueError(f"unknown setting {name!r}; {remedy}")
    converted = {name: known[name].convert(name, value) for name, value in values.items()}
    return [group(**{n: v for n, v in converted.items() if n in describe(group)}) for group in groups]

"""A flag for each setting."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from rgbt_tracker_ros.core.settings import Setting
from rgbt_tracker_ros.evaluation.contenders import from_text


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_flags(
    parser: argparse._ActionsContainer, settings: Mapping[str, Setting], spaced: bool = False
) -> None:
    """A list is one word with commas, or with `spaced` any number of words."""
    for name, setting in settings.items():
        default, several = setting.default, isinstance(setting.default, tuple)
        shown = ",".join(map(str, default)) if several else f"{default} {setting.unit}".strip()
        parser.add_argument(
            flag_of(name),
            dest=f"setting.{name}",
            nargs="*" if several and spaced else None,
            metavar="|".join(setting.choices) or ("A,B" if several else type(default).__name__.upper()),
            help=(setting.effect + f" Default: {shown}." * bool(shown)).replace("%", "%%"),
        )


def read_flags(arguments: argparse.Namespace, settings: Mapping[str, Setting]) -> dict[str, Any]:
    """The settings whose flags were given. `build` checks the values."""
    given = {name: vars(arguments)[f"setting.{name}"] for name in settings}
    return {
        name: from_text(",".join(value) if isinstance(value, list) else value, settings[name])
        for name, value in given.items()
        if value is not None
    }

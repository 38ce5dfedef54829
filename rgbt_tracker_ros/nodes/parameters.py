"""Settings as ROS parameters."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from rgbt_tracker_ros.core.settings import Setting, build, describe
from rgbt_tracker_ros.node_settings import NodeSettings, StartupSettings, setting_groups_of_node

T = TypeVar("T")


class Configuration:
    """One valid set of values, sorted by who takes them."""

    def __init__(self, values: dict[str, Any], default_tracker: str) -> None:
        chosen = describe(NodeSettings)["tracker"].convert("tracker", values.get("tracker", ""))
        self.tracker_name = chosen or default_tracker
        groups = setting_groups_of_node(self.tracker_name)
        self.known = describe(*groups)
        # ROS reads an empty list as no value at all.
        lists = {name for name, setting in self.known.items() if isinstance(setting.default, tuple)}
        values = {name: () if value is None and name in lists else value for name, value in values.items()}
        self.node, self.pipeline, *tracker = build(values, *groups)
        self.tracker = {name: value for group in tracker for name, value in vars(group).items()}
        self.values = vars(self.node) | vars(self.pipeline) | self.tracker


def given_parameters(node: Node) -> dict[str, Any]:
    """What the command line and its files hold for this node.

    The only public way to list them is to have rclpy declare them all, which raises on a value of [].
    """
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


def declare_parameters(
    node: Node, default_tracker: str, apply: Callable[[Configuration, set[str]], None]
) -> Configuration:
    """Declare every setting. `apply` gets each later change with the names set, and may raise ValueError."""
    current = Configuration(_given_settings(node), default_tracker)
    _declare(node, current.known, current.values, fixed=describe(StartupSettings))

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal current
        changes = {p.name: p.value for p in parameters if p.name in current.known}
        try:
            if changes:
                changed = Configuration(current.values | changes, default_tracker)
                apply(changed, set(changes))
                current = changed
        except (ValueError, OSError, MemoryError) as error:
            return SetParametersResult(successful=False, reason=f"cannot set {', '.join(changes)}: {error}")
        return SetParametersResult(successful=True)

    def in_own_type(parameter: Parameter) -> Parameter:
        name, value = parameter.name, parameter.value
        with suppress(KeyError, ValueError):  # not a setting, or one that on_set will refuse
            return Parameter(name, value=_for_ros(current.known[name].convert(name, value)))
        return parameter

    node.add_on_set_parameters_callback(on_set)
    if hasattr(node, "add_pre_set_parameters_callback"):  # on Humble, a 1 set for a float reads back as 1
        node.add_pre_set_parameters_callback(lambda parameters: list(map(in_own_type, parameters)))
    return current


def declare_fixed(node: Node, group: type[T]) -> T:
    """Declare settings that never change while the node runs."""
    (settings,) = build(_given_settings(node), group)
    _declare(node, describe(group), vars(settings), fixed=describe(group))
    return settings


def _given_settings(node: Node) -> dict[str, Any]:
    given = given_parameters(node).items()
    return {
        n: value for n, value in given if not node.has_parameter(n) and not n.startswith("qos_overrides.")
    }


def _declare(node: Node, known: dict[str, Setting], values: dict[str, Any], fixed: Container[str]) -> None:
    for name, setting in known.items():
        descriptor = _descriptor(setting, read_only=name in fixed)
        node.declare_parameter(name, _for_ros(values[name]), descriptor, ignore_override=True)


def _for_ros(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _descriptor(setting: Setting, read_only: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=f"{setting.effect} [{setting.unit}]" if setting.unit else setting.effect,
        additional_constraints=", ".join(filter(None, setting.choices)),
        read_only=read_only,
        dynamic_typing=True,  # or ROS would refuse 1 for a float
    )
    if type(setting.default) is float:
        low, high = max(setting.low, -sys.float_info.max), min(setting.high, sys.float_info.max)
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    elif type(setting.default) is int:
        low, high = max(setting.low, -sys.maxsize), min(setting.high, sys.maxsize)
        descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
    return descriptor

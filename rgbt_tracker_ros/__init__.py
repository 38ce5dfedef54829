"""Follow one target through visible and thermal video."""

from rgbt_tracker_ros.geometry import Box
from rgbt_tracker_ros.registry import create_tracker
from rgbt_tracker_ros.result import Result, State, Weights
from rgbt_tracker_ros.tracker import Tracker

__all__ = ["Box", "Result", "State", "Tracker", "Weights", "create_tracker"]

"""Follow targets through visible and thermal video."""

import pkgutil

from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import Result, State, Weights
from rgbt_tracker_ros.registry import create_tracker
from rgbt_tracker_ros.tracker import Tracker
from rgbt_tracker_ros.tracking.proposals import Proposal

# The generated msg and srv packages are in the install space, which a checkout would hide.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = ["Box", "Proposal", "Result", "State", "Tracker", "Weights", "create_tracker"]

"""The settings that `bit` and `dfnet` share."""

from dataclasses import dataclass

from rgbt_tracker_ros.core.settings import setting


@dataclass(frozen=True)
class TrackingSettings:
    coast_time: float = setting(0.8, "How long a hidden target is predicted before it is LOST.", "s", low=0)
    give_up_time: float = setting(30.0, "How long a lost target is searched for.", "s", low=0)
    regressor: str = setting(
        "", "A box regressor from `rgbt-tracker train --regressor`. The default is built in."
    )
    verifier: str = setting("", "A verifier from `rgbt-tracker train --verifier`. The default is built in.")

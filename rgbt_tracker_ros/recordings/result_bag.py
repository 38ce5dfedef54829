"""A replay's results as the topics that a node publishes."""

from __future__ import annotations

from rgbt_tracker_ros.recordings.bag_writer import Write, messages
from rgbt_tracker_ros.recordings.replay import Step


def write_outputs(write: Write, step: Step) -> None:
    """Stamped like the image."""
    lead, primary = step.output.pair.lead, step.results.get(step.primary)
    source = getattr(lead.message, "header", None)
    header = messages.header(lead.stamp, source.frame_id if source else "")
    write("/rgbt_tracker/target", messages.target(header, step.primary, primary), lead.arrival)
    write("/rgbt_tracker/targets", messages.targets(header, step.results), lead.arrival)
    if primary:
        write("/rgbt_tracker/fusion_weights", messages.fusion_weights(header, primary.weights), lead.arrival)
    write("/rgbt_tracker/detections", messages.detections(header, step.results), lead.arrival)

"""Bags, benchmark folders, video pairs and the demo scene, as frames with optional labels."""

from rgbt_tracker_ros.recordings.labels import Labels
from rgbt_tracker_ros.recordings.layouts import open_recording
from rgbt_tracker_ros.recordings.recording import Images, Recording
from rgbt_tracker_ros.recordings.sequences import LabelledSequence, find_sequences

__all__ = ["Images", "LabelledSequence", "Labels", "Recording", "find_sequences", "open_recording"]

"""Run trackers over labelled recordings, score them and report."""

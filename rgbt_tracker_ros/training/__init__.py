"""Offline multi-domain training, behind `rgbt-tracker train`."""

"""Geometry, results, settings, faults and the helpers that every other part uses."""

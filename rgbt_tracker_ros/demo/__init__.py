"""The generated scene, and the harness that plays it to a node."""

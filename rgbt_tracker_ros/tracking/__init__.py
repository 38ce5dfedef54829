"""Tracks: their motion, their states, the verifier that judges them, and their re-detection."""

"""Frozen encoders, and the features that they make once of each slide or image."""

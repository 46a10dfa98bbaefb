"""Seeded synthetic cohorts, in the formats and layouts of the public datasets."""

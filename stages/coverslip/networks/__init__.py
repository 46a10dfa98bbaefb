"""Backbones, heads and U-Nets, and the preparation of their input."""

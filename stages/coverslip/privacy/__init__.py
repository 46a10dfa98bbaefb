"""Differential privacy with the patient as the unit: DP-SGD, and what it costs."""

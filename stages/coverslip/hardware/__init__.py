"""Devices, precision and the processes of one run."""

"""Metrics with their intervals, and each guarantee's verdict."""

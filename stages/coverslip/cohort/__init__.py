"""The table of cases and its facts."""

"""The figures that every task has, and their shared look."""

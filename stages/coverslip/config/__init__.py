"""The parameters of params.yaml, a section a module. None needs torch."""

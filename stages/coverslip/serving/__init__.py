"""The model folder, and running it on new files."""

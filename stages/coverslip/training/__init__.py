"""Augmentation, batches, checkpoints and the one training loop."""

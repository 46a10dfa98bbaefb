"""Networks, losses, augmentation and the one training loop."""

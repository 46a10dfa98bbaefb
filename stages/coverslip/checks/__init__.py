"""Every mistake that can be found before training."""

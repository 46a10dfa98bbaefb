"""Figures, the page and the model card."""

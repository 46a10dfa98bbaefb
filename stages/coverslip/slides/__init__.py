"""Whole-slide images: reading them, finding tissue, choosing tiles and drawing mosaics."""

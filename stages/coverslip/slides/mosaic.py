"""A slide's chosen tiles, packed into one picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coverslip.config.tiles import TileSettings
from coverslip.slides.reading import open_slide
from coverslip.slides.tiles import Corner


def draw_mosaic(path: Path, corners: Sequence[Corner], settings: TileSettings) -> np.ndarray:
    """RGB, with the tiles in reading order and white where there are too few."""
    px = settings.tile_px
    mosaic = np.full((settings.per_side * px, settings.per_side * px, 3), 255, np.uint8)
    with open_slide(path) as slide:
        scale = slide.tile_side(settings) / px
        # Neighbours are read in turn, so that what they share is decoded once.
        for place, (x, y) in sorted(enumerate(corners), key=lambda placed: placed[1]):
            row, column = divmod(place, settings.per_side)
            mosaic[row * px : (row + 1) * px, column * px : (column + 1) * px] = slide.read(x, y, px, px, scale)
    return mosaic

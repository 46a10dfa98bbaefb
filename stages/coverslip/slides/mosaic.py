"""Pictures of a slide's chosen tiles: packed into a mosaic, or outlined where they lie."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from coverslip.config.tiles import TileSettings
from coverslip.slides.reading import open_slide
from coverslip.slides.tiles import Corner

OUTLINE = (0, 110, 60)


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


def slide_overview(path: Path, corners: Sequence[Corner], settings: TileSettings, side: int = 768) -> np.ndarray:
    """The whole slide as RGB, `side` px along its longer edge, with the tiles outlined."""
    with open_slide(path) as slide:
        overview = slide.thumbnail(side)
        tile_side = slide.tile_side(settings)
        x0, y0, x1, y1 = slide.bounds
    scale = max(x1 - x0, y1 - y0) / side
    for x, y in np.reshape(corners, (-1, 2)) - (x0, y0):
        left, top, right, bottom = (round(edge / scale) for edge in (x, y, x + tile_side, y + tile_side))
        cv2.rectangle(overview, (left, top), (right, bottom), OUTLINE, thickness=max(1, side // 384))
    return overview

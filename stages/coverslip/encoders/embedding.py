"""From a slide or an image to its file of features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.encoders.encoder import Encoder
from coverslip.formats.features import write_bag
from coverslip.slides.grid import read_tiles, tissue_tiles
from coverslip.slides.reading import open_slide


def embed_slide(slide_file: Path, resolution: TileSettings, encoder: Encoder, out: Path) -> None:
    """Every tile with tissue, a batch at a time. Of `resolution`, only what it says of the slide's own counts."""
    settings = encoder.settings
    if encoder.blank.ndim > 1:
        raise CoverslipError("a slide's tiles need one vector each, and this encoder gives maps; remove encoder.layers")
    grid = resolution.model_copy(update={"microns_per_pixel": settings.microns_per_pixel, "tile_px": settings.pixels})
    with open_slide(slide_file) as slide:
        corners = tissue_tiles(slide, grid, settings.least_tissue)
        side = slide.tile_side(grid)
        tiles = read_tiles(slide, corners, side, settings.pixels, settings.batch)
        batches = -(-len(corners) // settings.batch)
        shown = tqdm(tiles, slide_file.name, batches, leave=False, delay=5, disable=None)
        write_bag(out, map(encoder, shown), corners, side, encoder.kind, slide_file.stem)


def embed_images(images: Sequence[np.ndarray], encoder: Encoder, outs: Sequence[Path]) -> None:
    """Images of the encoder's size. A map is saved as a bag of its places, in reading order."""
    kind = encoder.kind  # which names any mistake in its settings
    for features, out in zip(encoder(np.stack(images)), outs, strict=True):
        rows, columns = features.shape[:-1] or (1, 1)
        side = encoder.settings.pixels // columns
        corners = side * np.mgrid[:rows, :columns].reshape(2, -1)[::-1].T
        write_bag(out, [features.reshape(rows * columns, -1)], corners, side, kind, out.stem)

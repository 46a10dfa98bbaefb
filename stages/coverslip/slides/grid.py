"""All of a slide's tissue tiles: where they lie, and their pixels a batch at a time."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from coverslip.config.tiles import TileSettings
from coverslip.core.parallel import thread_map
from coverslip.slides.reading import Slide
from coverslip.slides.tiles import TooLittleTissue, strips, survey_of, tile_sums

BAND = 16  # rows of tiles


def tissue_tiles(slide: Slide, settings: TileSettings, least_share: float) -> np.ndarray:
    """The level-0 corners [tiles, 2] of the tiles with that much tissue, or of the fullest where none has.

    They run down the columns of one band after another, so that neighbours find the stored tiles that they share
    still decoded.
    """
    survey = survey_of(slide, settings.model_copy(update={"tissue": "texture", "grey_below": None}))
    counts = np.concatenate([tile_sums(weights > 0, survey.judged_px) for _, weights in strips(slide, survey)])
    if not counts.any():
        raise TooLittleTissue(
            f"{slide.path} shows no tissue: nothing has its texture. Check the scan, or leave it out."
        )
    rows, columns = np.nonzero(counts >= np.clip(least_share * survey.judged_px**2, 1, counts.max()))
    order = np.lexsort([rows, columns, rows // BAND])
    return np.column_stack([columns, rows])[order] * survey.side + survey.box[:2]


def read_tiles(slide: Slide, corners: np.ndarray, side: int, px: int, batch: int) -> Iterator[np.ndarray]:
    """RGB [batch, px, px, 3] for tiles that are `side` long on the slide. Threads read a few batches ahead."""

    def read(some: tuple[list[int], ...]) -> np.ndarray:
        return np.stack([slide.read(x, y, px, px, side / px) for x, y in some])

    return thread_map(read, list(batched(corners.tolist(), batch)))

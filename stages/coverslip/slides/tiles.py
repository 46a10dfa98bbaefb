"""Lay a grid over a slide and choose the tiles with the most tissue."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import cv2
import numpy as np

from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.slides.reading import Slide, open_slide
from coverslip.slides.tissue import darker_than, stained, textured

SURVEY_PX = 16  # a tile is judged at this side, so that a small level serves
GRAIN_MICRONS = 16  # a coarser pixel averages the texture of tissue away
LEAST_SHARE = 0.02  # of a tile; less is dust
STRIP_PIXELS = 2**24  # judged at once
SOUGHT = {"texture": "its texture", "hue": "the colour of H&E"}

Corner = tuple[int, int]


class TooLittleTissue(CoverslipError):
    """The slide is sound, but has nothing to grade."""


@dataclass(frozen=True)
class Survey:
    """A grid of tiles over part of a slide, and how they are judged. Lengths are in pixels of level 0."""

    box: tuple[int, int, int, int]  # left, top, right, bottom
    side: int
    judged_px: int
    rule: Callable[[np.ndarray], np.ndarray]
    least_share: float


def choose_tiles(path: Path, settings: TileSettings) -> list[Corner]:
    """The level-0 corners (x, y) of at most per_side x per_side tiles with tissue, best first."""
    wanted = settings.per_side**2
    with open_slide(path) as slide:
        corners = _best(slide, survey_of(slide, settings), wanted)
    if not corners and slide.bits > 8:
        raise CoverslipError(f"{path} has {slide.bits} bits a colour, of which OpenSlide reads 8. Export it with 8.")
    if not corners:
        sought = f"a grey below {settings.grey_below}" if settings.grey_below else SOUGHT[settings.tissue]
        raise TooLittleTissue(f"{path} shows no tissue: nothing has {sought}. Check the scan, or leave it out.")
    if settings.drop_short and len(corners) < wanted:
        raise TooLittleTissue(
            f"{path} has tissue in only {len(corners)} of {wanted} tiles. Set drop_short to false to pad with white."
        )
    return corners


def survey_of(slide: Slide, settings: TileSettings) -> Survey:
    side = slide.tile_side(settings)
    by_hue = settings.tissue == "hue"
    box = (0, 0, slide.width, slide.height) if by_hue else slide.bounds  # hue keeps the grid of format 1
    if settings.grey_below is None and by_hue:
        return Survey(box, side, SURVEY_PX, stained, LEAST_SHARE)
    if settings.grey_below is None:
        showing_grain = ceil(settings.tile_px * settings.microns_per_pixel / GRAIN_MICRONS)
        return Survey(box, side, max(SURVEY_PX, showing_grain), textured, LEAST_SHARE)
    # The published rule finds mostly nuclei, which a small level averages away.
    survey = Survey(box, side, settings.tile_px, partial(darker_than, settings.grey_below), least_share=0)
    return replace(survey, box=_tissue_box(slide, survey))


def strips(slide: Slide, survey: Survey) -> Iterator[tuple[int, np.ndarray]]:
    """The grid, a few rows of tiles at a time: each strip's top, and its tissue weights."""
    left, top, right, bottom = survey.box
    side = survey.side
    px = survey.judged_px
    columns = ceil((right - left) / side)
    rows_at_once = ceil(STRIP_PIXELS / (max(1, columns) * px**2))
    for y in range(top, bottom, rows_at_once * side):
        rows = min(rows_at_once, ceil((bottom - y) / side))
        yield y, survey.rule(slide.read(left, y, columns * px, rows * px, side / px))


def tile_sums(weights: np.ndarray, px: int) -> np.ndarray:
    """A strip's weights, added up within each tile of side `px`."""
    rows = weights.reshape(-1, px, weights.shape[1]).sum(axis=1, dtype=np.uint32)
    return rows.reshape(len(rows), -1, px).sum(axis=2)


def _tissue_box(slide: Slide, survey: Survey) -> tuple[int, int, int, int]:
    scale = survey.side / survey.judged_px
    boxes = []
    for top, weights in strips(slide, survey):
        x, y, width, height = (round(length * scale) for length in cv2.boundingRect(weights))
        if weights.any():
            boxes.append((survey.box[0] + x, top + y, survey.box[0] + x + width, top + y + height))
    lefts, tops, rights, bottoms = zip(*boxes or [(0, 0, 0, 0)], strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _best(slide: Slide, survey: Survey, wanted: int) -> list[Corner]:
    """Equal tiles are taken in reading order."""
    px = survey.judged_px
    ranked = []
    for top, weights in strips(slide, survey):
        shares = tile_sums(weights, px) / (255 * px**2)
        for index in np.argsort(-shares, axis=None, kind="stable")[:wanted].tolist():
            row, column = divmod(index, shares.shape[1])
            if shares[row, column] > survey.least_share:
                ranked.append((-shares[row, column], top + row * survey.side, survey.box[0] + column * survey.side))
    return [(x, y) for _, y, x in sorted(ranked)[:wanted]]

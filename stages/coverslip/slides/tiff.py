"""Slides stored as TIFF: whether the file is whole, and its JPEG tiles decoded without OpenSlide's compositing."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import product
from math import prod
from operator import add

import numpy as np
import simplejpeg
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

SHRINKS = (1, 2, 4, 8)  # a JPEG decodes to these fractions of its side, and faster than in full
MAX_STORED_PX = 4096  # side of a stored tile; scanners write 240 to 1,024
CACHED_PIXELS = MAX_STORED_PX**2
START_OF_IMAGE = b"\xff\xd8"
# A TIFF states its colour space in a tag. This marker, with one more byte, states it to a JPEG decoder.
ADOBE_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
COLOUR_TRANSFORMS = {PHOTOMETRIC.RGB: b"\x00", PHOTOMETRIC.YCBCR: b"\x01"}


class JpegLevel:
    """One level of a pyramid. Unshrunk, it gives exactly OpenSlide's pixels."""

    def __init__(self, page: TiffPage) -> None:
        self._page = page
        page.parent.filehandle.set_lock(True)  # several threads read one slide
        tables = (page.jpegtables or b"")[2:-2]
        header = START_OF_IMAGE + ADOBE_MARKER + COLOUR_TRANSFORMS[PHOTOMETRIC(page.photometric)] + tables
        # Cached by content, because a slide's blank tiles are usually the same bytes.
        self._decoded = lru_cache(CACHED_PIXELS // (page.tilewidth * page.tilelength))(partial(_decoded, header))

    def read(self, left: int, top: int, width: int, height: int, shrink: int) -> np.ndarray:
        """RGB from the level as it looks at 1 / `shrink` of its side, and white beyond its edge."""
        page = self._page
        tile_height, tile_width = page.tilelength // shrink, page.tilewidth // shrink
        rows = _spans(top, min(top + height, page.imagelength // shrink), tile_height)
        columns = _spans(left, min(left + width, page.imagewidth // shrink), tile_width)
        pixels = np.full((height, width, 3), 255, np.uint8)
        for (row, tile_rows, box_rows), (column, tile_columns, box_columns) in product(rows, columns):
            tile = self._decoded(self._stored(row, column), tile_height, tile_width)
            pixels[box_rows, box_columns] = tile[tile_rows, tile_columns]
        return pixels

    def _stored(self, row: int, column: int) -> bytes:
        page = self._page
        file = self._page.parent.filehandle
        index = row * page.chunked[1] + column
        with file.lock:
            file.seek(page.dataoffsets[index])
            return file.read(page.databytecounts[index])


def checked_pages(tiff: TiffFile) -> list[TiffPage]:
    """Every page, or a ValueError that says what is wrong with one. No pixels are read."""
    try:
        pages = [page.aspage() for page in tiff.pages]
        for page in pages:
            _check(page)
    except (TypeError, ZeroDivisionError):  # how tifffile meets a garbled tag
        raise ValueError("its header is garbled") from None
    return pages


def _check(page: TiffPage) -> None:
    if max(page.tilewidth, page.tilelength) > MAX_STORED_PX:
        raise ValueError(f"its tiles are above the limit of {MAX_STORED_PX} px")
    if min(len(page.dataoffsets), len(page.databytecounts)) < prod(page.chunked):
        raise ValueError("it lists too few tiles")
    if max(map(add, page.dataoffsets, page.databytecounts), default=0) > page.parent.filehandle.size:
        raise ValueError("it ends before its last tile")


def jpeg_levels(pages: Sequence[TiffPage]) -> dict[tuple[int, int], JpegLevel]:
    """By width and height, the first page made of colour JPEG tiles with none missing."""
    return {(page.imagewidth, page.imagelength): JpegLevel(page) for page in reversed(pages) if _is_plain_jpeg(page)}


def _is_plain_jpeg(page: TiffPage) -> bool:
    return (
        page.is_tiled
        and page.tilewidth % max(SHRINKS) == page.tilelength % max(SHRINKS) == 0
        and page.compression == COMPRESSION.JPEG
        and page.photometric in COLOUR_TRANSFORMS
        and (page.samplesperpixel, page.bitspersample, page.planarconfig) == (3, 8, PLANARCONFIG.CONTIG)
        and all(page.databytecounts)
    )


def _decoded(header: bytes, stored: bytes, height: int, width: int) -> np.ndarray:
    """A tile that is damaged, or not of this shape, is a ValueError. Most decoders would fill it in silently."""
    tile = np.empty((height, width, 3), np.uint8)
    jpeg = header + stored.removeprefix(START_OF_IMAGE)
    return simplejpeg.decode_jpeg(jpeg, min_height=height, min_width=width, buffer=tile).reshape(tile.shape)


def _spans(start: int, stop: int, tile: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each tile that start:stop meets: its number, and the overlap within it and within the range."""
    spans = []
    for edge in range(start - start % tile, stop, tile):
        low, high = max(start, edge), min(stop, edge + tile)
        if low < high:
            spans.append((edge // tile, slice(low - edge, high - edge), slice(low - start, high - start)))
    return spans

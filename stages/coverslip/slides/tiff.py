"""Slides stored as TIFF: whether the file is whole, and its JPEG tiles decoded without OpenSlide's compositing."""

from functools import lru_cache
from itertools import product
from operator import add

import numpy as np
import simplejpeg
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

CACHED_PIXELS = 2**24
START_OF_IMAGE = b"\xff\xd8"
# A TIFF states its colour space in a tag. This marker, with one more byte, states it to a JPEG decoder.
ADOBE_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
COLOUR_TRANSFORMS = {PHOTOMETRIC.RGB: b"\x00", PHOTOMETRIC.YCBCR: b"\x01"}


def is_cut_short(tiff: TiffFile) -> bool:
    ends = (max(map(add, page.dataoffsets, page.databytecounts), default=0) for page in tiff.pages)
    return max(ends) > tiff.filehandle.size


def jpeg_levels(tiff: TiffFile) -> dict[tuple[int, int], "JpegLevel"]:
    """The pages made of colour JPEG tiles with none missing, by width and height."""
    pages = [page.aspage() for page in tiff.pages]
    return {(page.imagewidth, page.imagelength): JpegLevel(page) for page in reversed(pages) if _is_plain_jpeg(page)}


def _is_plain_jpeg(page: TiffPage) -> bool:
    return (
        0 < page.tilewidth * page.tilelength <= CACHED_PIXELS
        and page.compression == COMPRESSION.JPEG
        and page.photometric in COLOUR_TRANSFORMS
        and (page.samplesperpixel, page.bitspersample, page.planarconfig) == (3, 8, PLANARCONFIG.CONTIG)
        and all(page.databytecounts)
    )


class JpegLevel:
    """One level of a pyramid. It gives OpenSlide's pixels, several times faster."""

    def __init__(self, page: TiffPage) -> None:
        self.page = page
        tables = (page.jpegtables or b"")[2:-2]
        header = START_OF_IMAGE + ADOBE_MARKER + COLOUR_TRANSFORMS[PHOTOMETRIC(page.photometric)] + tables
        shape = (page.tilelength, page.tilewidth, 3)

        # Cached by content, because a slide's blank tiles are usually the same bytes.
        @lru_cache(CACHED_PIXELS // (page.tilewidth * page.tilelength))
        def decode(stored: bytes) -> np.ndarray:
            return simplejpeg.decode_jpeg(header + stored[2:], buffer=np.empty(shape, np.uint8)).reshape(shape)

        self._decode = decode

    def read(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """The RGB pixels in a box, white beyond the level's edge."""
        pixels = np.full((bottom - top, right - left, 3), 255, np.uint8)
        rows = _spans(top, min(bottom, self.page.imagelength), self.page.tilelength)
        columns = _spans(left, min(right, self.page.imagewidth), self.page.tilewidth)
        for (row, tile_rows, box_rows), (column, tile_columns, box_columns) in product(rows, columns):
            pixels[box_rows, box_columns] = self._tile(row, column)[tile_rows, tile_columns]
        return pixels

    def _tile(self, row: int, column: int) -> np.ndarray:
        index = row * -(-self.page.imagewidth // self.page.tilewidth) + column
        file = self.page.parent.filehandle
        file.seek(self.page.dataoffsets[index])
        return self._decode(file.read(self.page.databytecounts[index]))


def _spans(start: int, stop: int, tile: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each tile that start:stop meets: its number, and the overlap within it and within the range."""
    spans = []
    for edge in range(start - start % tile, stop, tile):
        low, high = max(start, edge), min(stop, edge + tile)
        if low < high:
            spans.append((edge // tile, slice(low - edge, high - edge), slice(low - start, high - start)))
    return spans

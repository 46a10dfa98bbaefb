"""Any part of any slide that OpenSlide opens, or of a flat TIFF, at any scale, in bounded memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from openslide import AbstractSlide, OpenSlide, OpenSlideError, OpenSlideUnsupportedFormatError
from PIL import Image
from tifffile import TiffFile, TiffPage

from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.files import flat_tiff_side, is_slide
from coverslip.slides.flat import flat_properties, flat_slide
from coverslip.slides.resolution import microns_of, stated_microns
from coverslip.slides.tiff import SHRINKS, checked_pages, jpeg_levels

MAX_PIXELS = 50 * 10**9  # a whole glass slide at 0.25 um/px has 30 billion
LEVEL_SLACK = 1.1  # a level slightly too coarse is enlarged, as the next one costs 4 to 16 times as much
BLOCK_PX = 2048  # side of the largest piece of a level that is held at once
GRID_VENDORS = {"generic-tiff", "aperio"}  # a level is one TIFF page, whose tiles do not overlap
TIFF_VENDORS = GRID_VENDORS | {"leica", "philips", "trestle", "ventana"}


class Slide:
    """An open slide. Positions and lengths are in pixels of level 0."""

    def __init__(
        self, path: Path, source: AbstractSlide, properties: Mapping[str, str], pages: Sequence[TiffPage] = ()
    ) -> None:
        self.path = path
        self._source = source
        self._properties = properties
        self._direct = jpeg_levels(pages) if properties.get("openslide.vendor") in GRID_VENDORS else {}
        self._levels = list(zip(source.level_downsamples, source.level_dimensions, strict=True))
        self.bits = max((page.bitspersample for page in pages), default=8)
        self.width, self.height = source.dimensions

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of what was scanned. MIRAX and Leica place that on the whole glass."""
        whole = {"x": 0, "y": 0, "width": self.width, "height": self.height}
        x, y, width, height = (int(self._properties.get(f"openslide.bounds-{key}", whole[key])) for key in whole)
        return x, y, x + width, y + height

    def tile_side(self, settings: TileSettings) -> int:
        """The length on the slide that one tile of the mosaic covers."""
        microns = microns_of(self.path, self._properties, settings)
        return max(1, round(settings.tile_px * settings.microns_per_pixel / microns))

    def thumbnail(self, side: int) -> np.ndarray:
        left, top, right, bottom = self.bounds
        scale = max(right - left, bottom - top) / side
        columns, rows = (max(1, round(length / scale)) for length in (right - left, bottom - top))
        return self.read(left, top, columns, rows, scale)

    def read(self, x: int, y: int, columns: int, rows: int, scale: float) -> np.ndarray:
        """RGB (rows, columns, 3) from the corner (x, y), with one pixel for every `scale` of the slide's."""
        downsample, read_level = self._level_for(scale)
        step = max(1, int(BLOCK_PX * downsample / scale))
        pixels = np.empty((rows, columns, 3), np.uint8)
        for row, column in product(range(0, rows, step), range(0, columns, step)):
            block = pixels[row : row + step, column : column + step]
            left, top = round((x + column * scale) / downsample), round((y + row * scale) / downsample)
            height, width = (max(1, round(length * scale / downsample)) for length in block.shape[:2])
            block[:] = _resized(read_level(left, top, width, height), *block.shape[:2])
        return pixels

    def _level_for(self, scale: float) -> tuple[float, Callable[[int, int, int, int], np.ndarray]]:
        """The cheapest pixels that are fine enough: their downsample, and a reader of (left, top, width, height)."""
        coarsest = scale * LEVEL_SLACK
        level = self._source.get_best_level_for_downsample(coarsest)
        downsample, dimensions = self._levels[level]
        if dimensions not in self._direct:
            return downsample, partial(self._read_on_white, level)
        shrink = max((shrink for shrink in SHRINKS if downsample * shrink <= coarsest), default=1)
        return downsample * shrink, partial(self._direct[dimensions].read, shrink=shrink)

    def _read_on_white(self, level: int, left: int, top: int, width: int, height: int) -> np.ndarray:
        downsample, _ = self._levels[level]
        region = self._source.read_region((round(left * downsample), round(top * downsample)), level, (width, height))
        on_white = Image.new("RGB", region.size, "white")
        on_white.paste(region, mask=region)
        return np.asarray(on_white)


@contextmanager
def open_slide(path: Path) -> Iterator[Slide]:
    """A checked slide. Damage met while reading it is a CoverslipError too."""
    if not path.is_file():
        raise CoverslipError(f"{path} is missing.")
    try:
        with ExitStack() as files:
            yield _checked_slide(path, files)
    except CoverslipError:
        raise
    except OpenSlideUnsupportedFormatError:
        raise CoverslipError(
            f"{path} is cut short, or is not a slide that OpenSlide opens. Copy it again, or save it as a tiled TIFF."
        ) from None
    except (OpenSlideError, ValueError) as error:  # the TIFF checks and the JPEG decoder raise ValueError
        if "unsupported" in str(error).lower():
            raise CoverslipError(
                f"{path} is in an encoding that OpenSlide does not read ({error}). Export it with JPEG tiles."
            ) from None
        raise CoverslipError(f"{path} is damaged or cut short ({error}). Copy or export it again.") from None


def slide_thumbnail(path: Path, side: int = 256) -> np.ndarray:
    """The whole slide as RGB, `side` px along its longer edge."""
    with open_slide(path) as slide:
        return slide.thumbnail(side)


def slide_microns(path: Path) -> float | None:
    """The resolution that it states, with no pixel read. None too where opening it will say what is wrong."""
    try:
        if not is_slide(path) and flat_tiff_side(path):
            return stated_microns(path, flat_properties(path))
        with OpenSlide(path) as source:
            return stated_microns(path, source.properties)
    except (OpenSlideError, CoverslipError):
        return None


def _checked_slide(path: Path, files: ExitStack) -> Slide:
    if not is_slide(path) and flat_tiff_side(path):
        return Slide(path, flat_slide(path), flat_properties(path))
    source = files.enter_context(OpenSlide(path))
    width, height = source.dimensions
    if width * height > MAX_PIXELS:
        raise CoverslipError(
            f"{path} has {width:,} x {height:,} pixels, above the limit of {MAX_PIXELS:,}. Crop it to the tissue."
        )
    properties = source.properties
    is_tiff = properties["openslide.vendor"] in TIFF_VENDORS
    return Slide(path, source, properties, checked_pages(files.enter_context(TiffFile(path))) if is_tiff else ())


def _resized(pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Halving step by step averages like INTER_AREA, which is several times slower at fractional scales."""
    while pixels.shape[:2] != (rows, columns):
        pixels = cv2.resize(pixels, (max(columns, pixels.shape[1] // 2), max(rows, pixels.shape[0] // 2)))
    return pixels

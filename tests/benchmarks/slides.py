"""Slide to mosaic: 36 tiles from the 4x level of slides with PANDA's size, shape and compression.

Everyone gets the same threads, one slide each. The usual OpenSlide recipe reads the whole 4x level. Each peer is
timed both that way and ours (choose on the 16x level, read only the tiles), and its faster time counts. LazySlide is
left out: it brings some 70 packages and an older pandas, and took over four times as long as we do.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import openslide
import tifffile

from coverslip.config.tiles import TileSettings
from coverslip.core.parallel import CORES
from coverslip.phantoms.drawing import field
from coverslip.phantoms.staining import ABSORBANCE, nuclei, stained
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.tiles import choose_tiles

PEERS = ["pyvips==3.2.0", "pyvips-binary==8.18.7", "tiffslide==3.0.1"]
PEERS += ["zarr==3.1.6", "donfig==0.8.1.post1", "google-crc32c==1.9.1", "numcodecs==0.16.6"]
OUTLINES = Path(__file__).parents[3] / "shared/data/grading/outlines"
STORED_PX, QUALITY, MICRONS = 512, 70, 0.5
PER_SIDE, TISSUE_GREY, REPEATS = 6, 220, 3


def outlines(rng):
    """Tissue masks at the 4x level."""
    if OUTLINES.is_dir():
        return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 0 for path in sorted(OUTLINES.glob("*.png"))]
    cores = [np.column_stack([np.linspace(400, 6600, 8), rng.uniform(400, 1400, 8)]).astype(int) for _ in range(12)]
    return [cv2.polylines(np.zeros((1792, 7040), np.uint8), [core], False, 1, 400) > 0 for core in cores]


def texture(rng, side=1500):
    """Tissue with gaps and uneven density. A stored tile of it takes about as many bytes as one of PANDA's."""
    shape = (side, side)
    solid = field(rng, shape, 12) + 0.5 * field(rng, shape, 200) < 1.4
    cells = nuclei(rng, 0.008 * np.exp(0.7 * field(rng, shape, 150)), 3)
    return stained(0.7 * cells * solid, solid * (0.55 + 0.2 * field(rng, shape, 1.3)), ABSORBANCE)


def encoded(tile):
    return imagecodecs.jpeg8_encode(tile, QUALITY, colorspace="RGB", outcolorspace="RGB", optimize=False)


def write_slide(path, outline, tissue):
    height, width = outline.shape
    level = np.pad(tissue, [(0, max(0, length - len(tissue))) for length in outline.shape] + [(0, 0)], "wrap")
    level = np.where(outline[..., None], level[:height, :width], np.uint8(255))
    # Nobody reads level 0, so only its table of tiles needs to be of real size.
    blank = encoded(np.full((STORED_PX, STORED_PX, 3), 255, np.uint8))
    levels = {1: (blank for _ in product(range(0, 4 * height, STORED_PX), range(0, 4 * width, STORED_PX)))}
    levels[4] = stored_tiles(level)
    levels[16] = stored_tiles(cv2.resize(level, (width // 4, height // 4), interpolation=cv2.INTER_AREA))
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample, tiles in levels.items():
            write_level(tiff, tiles, (4 * height, 4 * width), downsample, STORED_PX, MICRONS)


def write_level(tiff, tiles, full_shape, downsample, stored_px, microns):
    """From tiles that are JPEG already."""
    tiff.write(
        tiles,
        shape=(*(length // downsample for length in full_shape), 3),
        dtype=np.uint8,
        tile=(stored_px, stored_px),
        compression="jpeg",
        compressionargs={"outcolorspace": "RGB"},
        subsampling=(1, 1),
        photometric="rgb",
        resolution=(1e4 / microns / downsample,) * 2,
        resolutionunit="CENTIMETER",
        subfiletype=int(downsample > 1),
        metadata=None,
    )


def stored_tiles(level):
    for y, x in product(range(0, level.shape[0], STORED_PX), range(0, level.shape[1], STORED_PX)):
        yield encoded(padded(level[y : y + STORED_PX, x : x + STORED_PX], STORED_PX))


def padded(pixels, px):
    """With white, up to a multiple of `px`."""
    below, right = (-length % px for length in pixels.shape[:2])
    return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(255,) * 3)


# A reader opens a slide and gives two functions: a whole level, and a tile of the 4x level.


@contextmanager
def with_openslide(path):
    def read(x, y, level, dimensions):
        rgba = np.asarray(slide.read_region((4 * x, 4 * y), level, dimensions))
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)

    def tile(x, y, px):
        width, height = slide.level_dimensions[1]
        return read(x, y, 1, (min(px, width - x), min(px, height - y)))

    with openslide.OpenSlide(path) as slide:
        yield lambda level: read(0, 0, level, slide.level_dimensions[level]), tile


@contextmanager
def with_tifffile(path):
    import zarr

    with tifffile.TiffFile(path) as tiff:
        lazy = cache(lambda: zarr.open(tiff.pages[1].aszarr(), mode="r"))
        yield lambda level: tiff.pages[level].asarray(maxworkers=1), lambda x, y, px: lazy()[y : y + px, x : x + px]


@contextmanager
def with_pyvips(path):
    import pyvips

    def tile(x, y, px):
        width, height = min(px, page(1).width - x), min(px, page(1).height - y)
        return np.frombuffer(region().fetch(x, y, width, height), np.uint8).reshape(height, width, 3)

    pyvips.cache_set_max(0)  # or a repeat would find its pixels already decoded
    page = cache(lambda level: pyvips.Image.tiffload(str(path), page=level))
    region = cache(lambda: pyvips.Region.new(page(1)))
    yield lambda level: page(level).numpy(), tile


@contextmanager
def with_tiffslide(path):
    import tiffslide

    with tiffslide.TiffSlide(path) as slide:
        yield (
            lambda level: slide.read_region((0, 0), level, slide.level_dimensions[level], as_array=True),
            lambda x, y, px: slide.read_region((4 * x, 4 * y), 1, (px, px), as_array=True, padding=False),
        )


def fullest(level, px):
    """The column and row of each tile with the most tissue."""
    _, tissue = cv2.threshold(cv2.cvtColor(level, cv2.COLOR_RGB2GRAY), TISSUE_GREY, 255, cv2.THRESH_BINARY)
    glass = cv2.resize(padded(tissue, px), None, fx=1 / px, fy=1 / px, interpolation=cv2.INTER_AREA)
    rows, columns = np.unravel_index(np.argsort(glass, axis=None)[: PER_SIDE**2], glass.shape)
    return [(int(column), int(row)) for row, column in zip(rows, columns, strict=True) if glass[row, column] < 255]


def packed(tiles, px):
    mosaic = np.full((PER_SIDE * px, PER_SIDE * px, 3), 255, np.uint8)
    for place, tile in enumerate(tiles):
        row, column = divmod(place, PER_SIDE)
        mosaic[row * px :, column * px :][: tile.shape[0], : tile.shape[1]] = tile
    return mosaic


def whole_level(reader, px, path):
    with reader(path) as (read_level, _):
        level = read_level(1)
    return packed([level[y * px :, x * px :][:px, :px] for x, y in fullest(level, px)], px)


def small_level_first(reader, px, path):
    with reader(path) as (read_level, read_tile):
        return packed([read_tile(x * px, y * px, px) for x, y in sorted(fullest(read_level(2), px // 4))], px)


def ours(px, path):
    settings = TileSettings(microns_per_pixel=4 * MICRONS, tile_px=px, per_side=PER_SIDE)
    return draw_mosaic(path, choose_tiles(path, settings), settings)


def timed(name, recipe, slides):
    """Seconds a slide, at best."""
    runs = []
    with ThreadPoolExecutor(CORES) as pool:
        for _ in range(REPEATS):
            start, cpu_start = time.perf_counter(), time.process_time()
            mosaics = list(pool.map(recipe, slides))
            runs.append((time.perf_counter() - start, time.process_time() - cpu_start))
    seconds, cpu = np.min(runs, axis=0) / len(slides)
    tissue = np.mean([(cv2.cvtColor(mosaic, cv2.COLOR_RGB2GRAY) <= TISSUE_GREY).mean() for mosaic in mosaics])
    print(f"{name:<40}{1000 * seconds:6.1f} ms a slide, {1000 * cpu:6.1f} ms of CPU, {tissue:.1%} tissue")
    return float(seconds)


def measure(scratch: Path) -> Iterator[tuple[str, float, str, float]]:
    rng = np.random.default_rng(0)
    tissue, slides = texture(rng), []
    for number, outline in enumerate(outlines(rng)):
        slides.append(scratch / f"{number}.tiff")
        write_slide(slides[-1], outline, tissue)
    for px in (128, 256):
        work = f"slide to mosaic, 36 tiles of {px} px"
        our_seconds = timed(work, partial(ours, px), slides)
        usual = "the usual OpenSlide recipe"
        yield work, our_seconds, usual, timed(usual, partial(whole_level, with_openslide, px), slides)
        for peer, reader in {"tifffile": with_tifffile, "pyvips": with_pyvips, "tiffslide": with_tiffslide}.items():
            ways = (whole_level, small_level_first)
            seconds = min(timed(f"{peer}, {way.__name__}", partial(way, reader, px), slides) for way in ways)
            yield work, our_seconds, peer, seconds

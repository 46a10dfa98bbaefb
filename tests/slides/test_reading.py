import tracemalloc

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile

from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json
from coverslip.formats.images import read_image
from coverslip.slides import reading
from coverslip.slides.reading import open_slide, slide_thumbnail
from coverslip.slides.tiff import jpeg_levels
from coverslip.slides.tiles import choose_tiles
from coverslip.slides.where import GEOJSON, OUTLINE, TILES, Looked, save_where

JPEG = {"compression": "jpeg"}
RGB_JPEG = JPEG | {"compressionargs": {"outcolorspace": "RGB"}, "subsampling": (1, 1)}


def assert_direct_pixels_are_openslides(path):
    with openslide.OpenSlide(path) as slide, tifffile.TiffFile(path) as tiff:
        levels = jpeg_levels(list(tiff.pages))
        for level, (width, height) in enumerate(slide.level_dimensions):
            expected = np.array(slide.read_region((0, 0), level, (min(width + 9, 2500), min(height + 9, 2500))))
            expected[expected[..., 3] == 0] = 255
            expected = expected[5:, 7:, :3]
            assert np.array_equal(levels[width, height].read(7, 5, *expected.shape[1::-1], shrink=1), expected)


@pytest.mark.parametrize("options", [JPEG, RGB_JPEG, JPEG | {"tile": (64, 256)}])
def test_direct_decoding_gives_openslides_pixels(save_slide, mottled, options):
    assert_direct_pixels_are_openslides(save_slide(mottled, **options))


def test_direct_decoding_gives_openslides_pixels_on_real_slides(public_data):
    paths = [*public_data.glob("grading/panda/train_images/*"), *public_data.glob("grading/other-scanner/*.svs")]
    assert len(paths) == 3
    for path in paths:
        assert_direct_pixels_are_openslides(path)


@pytest.mark.parametrize("scale", [1, 2, 3, 4, 6, 8, 12])
@pytest.mark.parametrize("options", [{}, JPEG, {"downsamples": [1]}, JPEG | {"downsamples": [1]}])
def test_any_scale_shows_the_same_place(save_slide, mottled, monkeypatch, scale, options):
    monkeypatch.setattr(reading, "BLOCK_PX", 48)
    with open_slide(save_slide(mottled, **options)) as slide:
        pixels = slide.read(96, 48, 960 // scale, 720 // scale, scale)
    expected = cv2.resize(mottled[48:768, 96:1056], pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(pixels, expected).mean() < 2.5


def test_a_thumbnail_keeps_its_proportions_and_needs_no_resolution(save_slide, glass):
    thumbnail = slide_thumbnail(save_slide(glass, unit="NONE"), side=300)
    assert (thumbnail.shape, thumbnail.dtype) == ((200, 300, 3), np.uint8)


def test_transparent_areas_are_white(save_slide):
    pixels = np.zeros((256, 256, 4), np.uint8)
    pixels[:, :128] = (200, 100, 150, 255)
    thumbnail = slide_thumbnail(save_slide(pixels, [1], extrasamples=["unassalpha"]))
    assert (thumbnail[:, :128] == (200, 100, 150)).all()
    assert (thumbnail[:, 128:] == 255).all()


def write_grey_tiles(path, side, present):
    tile = imagecodecs.jpeg8_encode(np.full((512, 512, 3), 100, np.uint8))
    tiles = (tile if present(index) else b"" for index in range((side // 512) ** 2))
    tifffile.imwrite(path, tiles, shape=(side, side, 3), dtype=np.uint8, tile=(512, 512), **JPEG)
    return path


def test_missing_tiles_are_white(tmp_path):
    thumbnail = slide_thumbnail(write_grey_tiles(tmp_path / "gaps.tiff", 1024, lambda index: index < 2))
    assert (thumbnail[:128] == 100).all()
    assert (thumbnail[128:] == 255).all()


def test_a_single_level_is_never_held_whole(tmp_path):
    path = write_grey_tiles(tmp_path / "flat.tiff", 32_768, lambda _: True)  # 3 GB of pixels
    tracemalloc.start()
    thumbnail = slide_thumbnail(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (thumbnail == 100).all()
    assert peak < 40e6


def test_too_many_pixels_are_refused(tmp_path):
    with pytest.raises(CoverslipError, match="above the limit"):
        slide_thumbnail(write_grey_tiles(tmp_path / "vast.tiff", 512 * 440, lambda index: index == 0))


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.9, 0.999])
@pytest.mark.parametrize("options", [{}, JPEG, JPEG | {"downsamples": [1]}])
def test_a_file_cut_short_is_refused_on_opening(save_slide, mottled, kept, options):
    path = save_slide(mottled, **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(CoverslipError, match=f"{path.name}.*cut short"), open_slide(path):
        pass


@pytest.mark.parametrize(("compression", "intact"), [("jpeg", 0.75), ("jpeg", 0), ("zlib", 0)])
def test_a_damaged_tile_is_refused(save_slide, mottled, compression, intact):
    path = save_slide(mottled, compression=compression)
    with tifffile.TiffFile(path) as tiff:
        start, length = tiff.pages[0].dataoffsets[3], tiff.pages[0].databytecounts[3]
    with path.open("r+b") as file:
        file.seek(start + int(intact * length))
        file.write(bytes(length // 4))
    with pytest.raises(CoverslipError, match="damaged"), open_slide(path) as slide:
        slide.read(0, 0, 1000, 100, 1)


@pytest.mark.parametrize(("tag", "value"), [("ImageWidth", 60_000), ("TileLength", 60_000), ("TileLength", 0)])
def test_a_garbled_header_is_refused(save_slide, mottled, tag, value):
    path = save_slide(mottled, **JPEG)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[1].tags[tag].overwrite(value)
    with pytest.raises(CoverslipError, match="cut short"), open_slide(path):
        pass


def test_other_files_are_refused(tmp_path, glass):
    with pytest.raises(CoverslipError, match="missing"):
        slide_thumbnail(tmp_path / "photo.png")
    cv2.imwrite(str(tmp_path / "photo.png"), glass)
    with pytest.raises(CoverslipError, match="not a slide"):
        slide_thumbnail(tmp_path / "photo.png")


def tile_side(path, given=None):
    with open_slide(path) as slide:
        return slide.tile_side(TileSettings(microns_per_pixel=2, tile_px=64, per_side=2, slide_microns_per_pixel=given))


@pytest.mark.parametrize(("per_unit", "unit"), [(40_000, "CENTIMETER"), (101_600, "INCH")])
def test_a_stated_resolution_wins_over_the_parameter(save_slide, glass, per_unit, unit):
    assert tile_side(save_slide(glass, resolution=(per_unit, per_unit), unit=unit), given=1) == 512


@pytest.mark.parametrize(("per_unit", "unit"), [(72, "INCH"), (300, "INCH"), (1, "NONE"), (20_000, "NONE")])
def test_a_meaningless_resolution_is_none(save_slide, glass, per_unit, unit):
    path = save_slide(glass, resolution=(per_unit, per_unit), unit=unit)
    assert tile_side(path, given=1) == 128
    with pytest.raises(CoverslipError, match="slide_microns_per_pixel"):
        tile_side(path)


def test_oblong_pixels_are_refused(save_slide, glass):
    with pytest.raises(CoverslipError, match="square pixels"):
        tile_side(save_slide(glass, resolution=(20_000, 40_000)))


@pytest.mark.parametrize("per_centimetre", [2_000, 200_000])
def test_a_stated_resolution_far_from_the_parameter_is_refused(save_slide, glass, per_centimetre):
    with pytest.raises(CoverslipError, match=r"far from slide_microns_per_pixel \(0.5\)"):
        tile_side(save_slide(glass, resolution=(per_centimetre,) * 2), given=0.5)


@pytest.mark.parametrize(("per_unit", "unit"), [(40_000, "CENTIMETER"), (101_600, "INCH")])
def test_a_flat_tiff_reads_as_a_tiled_one_does(save_slide, mottled, per_unit, unit):
    options = {"downsamples": [1], "resolution": (per_unit, per_unit), "unit": unit}
    flat, tiled = save_slide(mottled, tile=None, **options), save_slide(mottled, **options)
    assert tile_side(flat) == tile_side(tiled) == 512
    np.testing.assert_array_equal(slide_thumbnail(flat), slide_thumbnail(tiled))


def test_an_unsupported_encoding_is_not_called_damage(save_slide, mottled):
    with pytest.raises(CoverslipError, match="in an encoding that OpenSlide does not read"):
        slide_thumbnail(save_slide(mottled, compression="jpegxl"))


def test_only_the_scanned_part_of_the_glass_is_looked_at(save_slide, glass, monkeypatch):
    glass[:] = np.random.default_rng(0).integers(60, 200, (64, 96, 3)).repeat(16, 0).repeat(16, 1)
    path = save_slide(glass)
    bounds = {"x": "304", "y": "208", "width": "512", "height": "256"}
    stated = dict(openslide.OpenSlide(path).properties) | {f"openslide.bounds-{key}": bounds[key] for key in bounds}
    monkeypatch.setattr(openslide.OpenSlide, "properties", stated)
    np.testing.assert_array_equal(slide_thumbnail(path, 512), glass[208:464, 304:816])
    settings = TileSettings(microns_per_pixel=2, tile_px=64, per_side=2)
    assert sorted(choose_tiles(path, settings)) == [(304, 208), (560, 208)]
    save_where(Looked(path, np.array([(304, 208)]), 256), path.parent)
    assert (read_image(path.parent / TILES)[0, :384] == OUTLINE).all()
    (tile,) = read_json(path.parent / GEOJSON)["features"]
    assert tile["geometry"]["coordinates"] == [[[0, 0], [256, 0], [256, 256], [0, 256], [0, 0]]]  # as QuPath counts

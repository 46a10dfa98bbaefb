import cv2
import numpy as np
import pytest

from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.slides import tiles
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.reading import open_slide
from coverslip.slides.tiles import choose_tiles
from coverslip.slides.where import OUTLINE, outlined

PINK, PALE, PURPLE = (230, 150, 190), (246, 226, 238), (110, 60, 150)
NOT_TISSUE = {
    "glass": (240, 238, 241),
    "yellowed glass": (240, 236, 220),
    "shadow": (150, 148, 150),
    "unscanned": (0, 0, 0),
    "black pen": (42, 36, 44),
    "blue pen": (40, 60, 170),
    "green pen": (40, 130, 90),
    "red pen": (215, 35, 50),
}
SMOOTH = NOT_TISSUE | {"thin black": (84, 79, 88), "deep blue": (50, 35, 165), "violet": (150, 60, 170), "tint": PALE}


def tiling(**changes):
    """Tiles of 256 px at level 0, chosen by hue, so that flat colours can stand for tissue."""
    return TileSettings(**{"microns_per_pixel": 2, "tile_px": 64, "per_side": 2, "tissue": "hue"} | changes)


def by_texture(path, **changes):
    return choose_tiles(path, TileSettings(**{"microns_per_pixel": 2, "tile_px": 64, "per_side": 2} | changes))


def grained(pixels):
    """Whatever is not white gets a grain of 8 um."""
    grain = np.random.default_rng(0).integers(-20, 21, (64, 96)).repeat(16, 0).repeat(16, 1)[..., None]
    return np.where((pixels < 255).any(axis=2, keepdims=True), (pixels + grain).clip(0, 255), 255).astype(np.uint8)


@pytest.fixture
def biopsy(glass):
    glass[768:1024, 256:512] = PURPLE
    glass[0:256, 1024:1280] = PALE
    glass[256:384, 512:768] = PINK
    return glass


@pytest.mark.parametrize("options", [{}, {"compression": "jpeg"}, {"downsamples": [1]}])
@pytest.mark.parametrize("strip_pixels", [1, 2**24])
def test_the_fullest_tiles_come_first(save_slide, biopsy, monkeypatch, options, strip_pixels):
    monkeypatch.setattr(tiles, "STRIP_PIXELS", strip_pixels)
    assert choose_tiles(save_slide(biopsy, **options), tiling())[:3] == [(256, 768), (1024, 0), (512, 256)]


@pytest.mark.parametrize("colour", NOT_TISSUE.values(), ids=NOT_TISSUE)
def test_background_and_pen_are_not_tissue(save_slide, glass, colour):
    glass[100:900, 100:700] = colour
    with pytest.raises(CoverslipError, match="no tissue"):
        choose_tiles(save_slide(glass, compression="jpeg"), tiling())
    glass[256:512, 1024:1280] = PALE
    assert choose_tiles(save_slide(glass, compression="jpeg"), tiling())[0] == (1024, 256)


@pytest.mark.parametrize("options", [{}, {"compression": "jpeg"}, {"downsamples": [1]}])
@pytest.mark.parametrize("strip_pixels", [1, 2**24])
def test_the_fullest_textured_tiles_come_first(save_slide, biopsy, monkeypatch, options, strip_pixels):
    monkeypatch.setattr(tiles, "STRIP_PIXELS", strip_pixels)
    biopsy[0:256, 1024:1280] = (240, 200, 225)
    biopsy[384:448, 512:768] = PINK
    assert by_texture(save_slide(grained(biopsy), **options))[:3] == [(256, 768), (1024, 0), (512, 256)]


@pytest.mark.parametrize("colour", SMOOTH.values(), ids=SMOOTH)
@pytest.mark.parametrize("width", [40, 400])
def test_nothing_smooth_is_tissue(save_slide, glass, colour, width):
    marked = cv2.ellipse(glass.copy(), (400, 500), (200, 300), 20, 0, 300, colour, width, cv2.LINE_AA)
    with pytest.raises(CoverslipError, match="no tissue"):
        by_texture(save_slide(marked, compression="jpeg"))
    glass[256:512, 1024:1280] = PALE
    assert by_texture(save_slide(np.minimum(marked, grained(glass)), compression="jpeg"))[0] == (1024, 256)


def test_an_empty_slide_of_tinted_and_noisy_glass_is_not_graded(save_slide, glass):
    noisy = np.random.default_rng(0).normal((243, 225, 238), 4, glass.shape).clip(0, 255).astype(np.uint8)
    with pytest.raises(CoverslipError, match="no tissue"):
        by_texture(save_slide(noisy, compression="jpeg"))


@pytest.mark.parametrize("stain", [(150, 105, 70), (170, 180, 215), (80, 150, 140), (140, 140, 140)])
def test_tissue_is_found_in_any_stain(save_slide, glass, stain):
    glass[256:512, 1024:1280] = stain
    assert by_texture(save_slide(grained(glass), compression="jpeg"))[0] == (1024, 256)


def test_twelve_bits_are_not_taken_for_a_lack_of_tissue(save_slide, biopsy):
    with pytest.raises(CoverslipError, match="has 16 bits a colour"):
        by_texture(save_slide(grained(biopsy).astype(np.uint16) * 16))


def test_the_mosaic_holds_the_tiles_in_order_and_pads_with_white(save_slide, biopsy):
    path = save_slide(biopsy)
    expected = np.full((128, 128, 3), 255, np.uint8)
    expected[:64, :64], expected[:64, 64:], expected[64:96, :64] = PURPLE, PALE, PINK
    assert np.array_equal(draw_mosaic(path, choose_tiles(path, tiling()), tiling()), expected)


def test_a_short_slide_can_be_refused(save_slide, biopsy):
    path = save_slide(biopsy)
    assert len(choose_tiles(path, tiling(drop_short=True, per_side=1))) == 1
    with pytest.raises(CoverslipError, match="only 3 of 4"):
        choose_tiles(path, tiling(drop_short=True))


def test_scans_at_two_resolutions_give_one_mosaic(save_slide, biopsy):
    finer = cv2.resize(biopsy, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_NEAREST)
    paths = save_slide(biopsy), save_slide(finer, resolution=(30_000, 30_000))
    assert np.array_equal(*(draw_mosaic(path, choose_tiles(path, tiling()), tiling()) for path in paths))


@pytest.mark.parametrize("strip_pixels", [1, 2**24])
def test_the_published_rule_crops_to_dark_tissue(save_slide, glass, monkeypatch, strip_pixels):
    monkeypatch.setattr(tiles, "STRIP_PIXELS", strip_pixels)
    glass[:256, :256] = PALE
    with pytest.raises(CoverslipError, match="grey below 150"):
        choose_tiles(save_slide(glass), tiling(grey_below=150))
    glass[400:720, 600:984] = PURPLE
    assert choose_tiles(save_slide(glass), tiling(grey_below=150)) == [(600, 400), (856, 400), (600, 656), (856, 656)]


def test_a_vast_mosaic_is_refused():
    with pytest.raises(CoverslipError, match="at most 8192"):
        TileSettings.parse({"microns_per_pixel": 2, "tile_px": 1024, "per_side": 9}, "tiles")


def test_the_overview_outlines_the_tiles(save_slide, biopsy):
    with open_slide(save_slide(biopsy)) as slide:
        overview = outlined(slide, np.array([(1024, 256)]), 256)
    rows, columns = np.nonzero((overview == OUTLINE).all(axis=2))
    assert overview.shape == (512, 768, 3)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (511, 127, 641, 257)


@pytest.mark.parametrize("tissue", ["texture", "hue"])
def test_real_mosaics_are_full_of_tissue(public_data, tissue):
    paths = [*public_data.glob("grading/panda/train_images/*"), *public_data.glob("grading/other-scanner/*.svs")]
    assert len(paths) == 3
    for path in paths:
        mosaic = draw_mosaic(path, choose_tiles(path, tiling(per_side=3, tissue=tissue)), tiling(per_side=3))
        assert (cv2.cvtColor(mosaic, cv2.COLOR_RGB2GRAY) < 220).mean() > 0.9

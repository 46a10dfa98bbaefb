import pytest

from coverslip.config.tiles import TileSettings
from coverslip.inputs.mosaic import MosaicInput
from coverslip.slides.tiles import choose_tiles


@pytest.mark.parametrize(("tile_px", "microns"), [(16, 1), (32, 2), (48, 0.5), (64, 2), (64, 8), (256, 4)])
def test_the_probe_has_tissue_in_every_tile_of_any_size(tmp_path, tile_px, microns):
    tiles = TileSettings(microns_per_pixel=microns, tile_px=tile_px, per_side=2)
    MosaicInput(None, tiles).draw_probe(tmp_path / "probe.tiff")
    assert len(choose_tiles(tmp_path / "probe.tiff", tiles)) == 4

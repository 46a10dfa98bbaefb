"""A slide, of which the network sees a mosaic of the tiles with most tissue."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import tifffile

from coverslip.cohort.cases import Cohort
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.files import flat_tiff_side, is_slide
from coverslip.formats.raster import AS_STATED, Reading
from coverslip.inputs.image import ImageInput, blotches
from coverslip.inputs.sample import Sample
from coverslip.inputs.slides import tiled, with_mosaics
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.reading import open_slide
from coverslip.slides.resolution import with_resolution
from coverslip.slides.tiles import SURVEY_PX, Corner, choose_tiles
from coverslip.slides.where import Looked


@dataclass(frozen=True)
class MosaicInput(ImageInput):
    tiles: TileSettings
    suffix = ".tiff"

    def picture(self, file: Path, reading: Reading = AS_STATED) -> np.ndarray:
        return draw_mosaic(file, *self._chosen(file, reading))

    def sample(self, file: Path, reading: Reading = AS_STATED) -> Sample:
        corners, tiles = self._chosen(file, reading)
        return Sample(draw_mosaic(file, corners, tiles), looked=mosaic_tiles(file, corners, tiles))

    def _chosen(self, file: Path, reading: Reading) -> tuple[list[Corner], TileSettings]:
        if file.is_file() and not (is_slide(file) or flat_tiff_side(file)):
            raise CoverslipError(f"{file} is not a slide that OpenSlide opens, and this model was trained on slides")
        tiles = with_resolution(self.tiles, reading.microns_per_pixel)
        return choose_tiles(file, tiles), tiles

    def prepared_cohort(self, cohort: Cohort, folder: Path, leave_out_bad: bool) -> Cohort:
        if not cohort.facts.slides:
            raise CoverslipError("this model was trained on slides, and the cohort holds none")
        with_tiles = tiled(cohort, self.tiles, leave_out_bad)
        with_tiles.facts.tell(since=cohort.facts)
        return with_mosaics(with_tiles, folder)

    def draw_probe(self, file: Path) -> None:
        """A row of tiles with less and less tissue, so that their order cannot rest on rounding."""
        side = 2 * self.tiles.tile_px
        count = min(self.tiles.per_side**2, 4)
        grain = np.random.default_rng(0).integers(30, size=(SURVEY_PX, count * SURVEY_PX), dtype=np.uint8)
        coarse = cv2.resize(grain, (count * side, side), interpolation=cv2.INTER_NEAREST)  # so that a survey sees it
        pixels = blotches(side, count * side) - coarse[..., None]
        for index in range(1, count):
            pixels[: index * side // 5, index * side : (index + 1) * side] = 245
        a_centimetre = 2e4 / self.tiles.microns_per_pixel
        resolution: dict[str, Any] = {"resolution": (a_centimetre, a_centimetre), "resolutionunit": "CENTIMETER"}
        tifffile.imwrite(file, pixels, tile=(256, 256), compression="jpeg", metadata=None, **resolution)

    def for_probe(self) -> Self:
        return replace(self, tiles=self.tiles.model_copy(update={"drop_short": False, "usual_microns_per_pixel": None}))


def mosaic_tiles(file: Path, corners: list[Corner], settings: TileSettings) -> Looked:
    with open_slide(file) as slide:
        return Looked(file, np.array(corners), slide.tile_side(settings))

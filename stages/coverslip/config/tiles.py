"""How a slide becomes a mosaic."""

from typing import Literal, Self

from pydantic import Field, model_validator

from coverslip.core.settings import Settings

MAX_MOSAIC_PX = 8192


class TileSettings(Settings):
    microns_per_pixel: float = Field(ge=0.05, le=100)  # of the mosaic
    tile_px: int = Field(ge=16, le=2048)  # side of a tile in the mosaic
    per_side: int = Field(ge=1, le=32)  # the mosaic is per_side x per_side tiles
    slide_microns_per_pixel: float | None = Field(default=None, ge=0.05, le=100)  # for slides that state none
    trust_stated_resolution: bool = True  # false gives every slide slide_microns_per_pixel
    usual_microns_per_pixel: float | None = Field(default=None, gt=0)  # by default the median of those stated
    tissue: Literal["texture", "hue"] = "texture"  # models of format 1 were calibrated with hue
    grey_below: int | None = Field(default=None, ge=1, le=255)  # the published rule, in place of `tissue`
    drop_short: bool = False  # refuse a slide with too few tiles, instead of padding with white

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.per_side * self.tile_px > MAX_MOSAIC_PX:
            raise ValueError(f"per_side x tile_px must be at most {MAX_MOSAIC_PX}")
        return self

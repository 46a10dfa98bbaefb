"""How a case's file reaches a network: as an image, or as a slide's mosaic."""

from coverslip.cohort.cases import ModelFacts
from coverslip.config.tiles import TileSettings
from coverslip.inputs.image import ImageInput
from coverslip.inputs.mosaic import MosaicInput


def input_for(facts: ModelFacts, slide_microns_per_pixel: float | None = None) -> ImageInput:
    """The input of a model, for new files."""
    if not facts.tiles:
        return ImageInput(facts.white_level)
    # The resolution that stood in for the training slides' says nothing about new ones.
    tiles = dict(facts.tiles) | {"slide_microns_per_pixel": slide_microns_per_pixel, "trust_stated_resolution": True}
    return MosaicInput(facts.white_level, TileSettings.parse(tiles, "tiles"))

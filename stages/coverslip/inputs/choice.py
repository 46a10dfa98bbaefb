"""The input that a model's facts describe, for new files."""

from coverslip.cohort.cases import ModelFacts
from coverslip.config.tiles import TileSettings
from coverslip.encoders.encoder import Encoder
from coverslip.inputs.bag import BagInput, EncodedInput
from coverslip.inputs.image import ImageInput
from coverslip.inputs.mosaic import MosaicInput

Input = ImageInput | BagInput


def input_for(facts: ModelFacts, slide_microns_per_pixel: float | None = None, encoder: Encoder | None = None) -> Input:
    """An `encoder` takes the place of the one that the facts name."""
    if not facts.features:
        return _pictures(facts, slide_microns_per_pixel)
    if not facts.encoder:
        return BagInput(facts.features)
    return EncodedInput(facts.features, _pictures(facts, slide_microns_per_pixel), encoder or Encoder(facts.encoder))


def _pictures(facts: ModelFacts, slide_microns_per_pixel: float | None) -> ImageInput:
    if not facts.tiles:
        return ImageInput(facts.white_level)
    # The resolution that stood in for the training slides' says nothing about new ones.
    tiles = dict(facts.tiles) | {"slide_microns_per_pixel": slide_microns_per_pixel, "trust_stated_resolution": True}
    return MosaicInput(facts.white_level, TileSettings.parse(tiles, "tiles"))

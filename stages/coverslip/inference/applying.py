"""A model folder, brought to life for raw files."""

from pathlib import Path

import numpy as np

from coverslip.cohort.images import is_slide, read_image
from coverslip.core.errors import CoverslipError
from coverslip.inference.folder import Model
from coverslip.inference.running import Runner
from coverslip.learning.networks import Network
from coverslip.learning.settings import NetworkSettings
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.settings import TileSettings
from coverslip.slides.tiles import choose_tiles


class Applied:
    def __init__(self, model: Model, code: Path | None = None, slide_microns_per_pixel: float | None = None) -> None:
        own_code = NetworkSettings.parse(model.network["settings"]["network"], "network").code
        if own_code and not code:
            raise CoverslipError(f"a model folder holds no code: give this network's {own_code} with --network-code")
        self.runner = Runner(Network.described(model.network, code if own_code else None).load(model.weights))
        self.tiles = None
        if tiles := model.facts.get("tiles"):
            # The resolution that stood in for the training slides' says nothing about new ones.
            self.tiles = TileSettings.parse(tiles | {"slide_microns_per_pixel": slide_microns_per_pixel}, "tiles")

    def picture(self, file: Path) -> np.ndarray:
        """What the network looks at: a slide's mosaic, or the image itself."""
        if not self.tiles:
            return read_image(file)
        if file.is_file() and not is_slide(file):
            raise CoverslipError(f"{file} is not a slide that OpenSlide opens, and this model was trained on slides")
        return draw_mosaic(file, choose_tiles(file, self.tiles), self.tiles)

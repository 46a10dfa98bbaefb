"""A model folder, brought to life for raw files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from coverslip.cohort.images import is_slide, is_whole_slide, read_image
from coverslip.core.errors import CoverslipError
from coverslip.inference.running import Runner
from coverslip.learning.networks import Network
from coverslip.learning.settings import NetworkSettings
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.settings import TileSettings
from coverslip.slides.tiles import choose_tiles


@dataclass(frozen=True)
class Applied:
    runner: Runner
    tiles: TileSettings | None = None

    @classmethod
    def of(cls, runner: Runner, facts: dict[str, Any], slide_microns_per_pixel: float | None = None) -> Self:
        if not (tiles := facts.get("tiles")):
            return cls(runner)
        # The resolution that stood in for the training slides' says nothing about new ones.
        return cls(runner, TileSettings.parse(tiles | {"slide_microns_per_pixel": slide_microns_per_pixel}, "tiles"))

    def picture(self, file: Path) -> np.ndarray:
        """What the network looks at: a slide's mosaic, or the image itself."""
        if not self.tiles:
            if is_whole_slide(file):
                raise CoverslipError(f"{file} is a whole slide, and this model was trained on patches or plain images")
            return read_image(file)
        if file.is_file() and not is_slide(file):
            raise CoverslipError(f"{file} is not a slide that OpenSlide opens, and this model was trained on slides")
        return draw_mosaic(file, choose_tiles(file, self.tiles), self.tiles)


def runner_for(description: dict[str, Any], weights: dict[str, np.ndarray], code: Path | None) -> Runner:
    own_code = NetworkSettings.parse(description["settings"]["network"], "network").code
    if own_code and not code:
        raise CoverslipError(f"a model folder holds no code: give this network's {own_code} with --network-code")
    return Runner(Network.described(description, code if own_code else None).load(weights))

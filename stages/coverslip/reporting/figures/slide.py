"""A slide beside what the network sees of it."""

import json
from pathlib import Path

import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.config.tiles import TileSettings
from coverslip.formats.images import read_image
from coverslip.reporting.figures.canvas import Drawn, panels, show
from coverslip.slides.mosaic import slide_overview
from coverslip.slides.resolution import with_resolution


def slide_and_mosaic(cohort: Cohort, tiles: TileSettings) -> Drawn:
    case = cohort.cases.iloc[0]
    corners = json.loads(case["corners"])
    tiles = with_resolution(tiles, case.get("microns_per_pixel", ""))
    figure, (slide, mosaic) = panels(2, height=3.6)
    show(slide, slide_overview(Path(case["slide_file"]), corners, tiles), "slide")
    show(mosaic, read_image(case["image"]), "mosaic")
    caption = "A slide with its chosen tiles, and the mosaic that the network sees."
    return Drawn("mosaic", caption, figure, pd.DataFrame(corners, columns=["x", "y"]))

"""For a few test slides, the tiles that the answer came from."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from coverslip.core.files import read_json
from coverslip.core.paths import WHERE
from coverslip.formats.images import read_image
from coverslip.reporting.figures.canvas import Drawn, panels, show
from coverslip.slides.where import GEOJSON, HEAT_MAP, NOT_AN_OUTLINE, TILES, TOP_TILES
from coverslip.tasks.base.figures import Figures

OF_A_MOSAIC = {TILES: "tiles looked at", TOP_TILES: "the fullest tiles"}
OF_A_BAG = {TILES: "tiles looked at", HEAT_MAP: "attention", TOP_TILES: "most attended tiles"}


def where(figures: Figures) -> Iterator[Drawn]:
    model = figures.model
    if not model.outputs.folder:
        return
    for number, folder in enumerate(sorted(model.outputs.folder.glob(f"{WHERE}/*")), 1):
        case = model.test.loc[int(folder.name.partition("-")[2])]
        lines = " ".join(f"{name}: {text}." for name, text in figures.describe(case).items())
        answer = f"The slide {case['case']}. {lines}"
        yield _drawn(f"where-{number}", folder, answer)


def _drawn(name: str, folder: Path, answer: str) -> Drawn:
    attends = (folder / HEAT_MAP).exists()
    titles = OF_A_BAG if attends else OF_A_MOSAIC
    figure, axes = panels(len(titles), len(titles), 2.3)
    for axis, (file, title) in zip(axes, titles.items(), strict=True):
        show(axis, read_image(folder / file), title, pixels=400)
    key = f"Yellow is the slide's highest attention. {NOT_AN_OUTLINE}" if attends else "The network sees no other tile."
    caption = f"{answer} {key} QuPath opens the GeoJSON on the slide."
    return Drawn(name, caption, figure, _tiles(folder / GEOJSON), {"geojson": (folder / GEOJSON).read_bytes()})


def _tiles(geojson: Path) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip("xy", tile["geometry"]["coordinates"][0][0], strict=True)) | tile["properties"]["measurements"]
        for tile in read_json(geojson)["features"]
    )

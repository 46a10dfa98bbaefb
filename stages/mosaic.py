"""Pack each slide's tiles into one image, which stands for the slide from here on. Plain images pass through."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from coverslip.cohort.cases import Cohort
from coverslip.config.tiles import TileSettings
from coverslip.core.files import sha256
from coverslip.core.parallel import thread_map
from coverslip.core.stage import Stage, run
from coverslip.formats.images import write_image
from coverslip.formats.raster import Reading
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.resolution import with_resolution


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder("tiles"))
    folder = stage.folder("mosaic")

    def pack(case: Any, settings: TileSettings) -> tuple[str, str]:
        file = folder / f"{case.Index}.png"
        own = with_resolution(settings, Reading.of(case).microns_per_pixel)
        write_image(file, draw_mosaic(Path(case.image), json.loads(case.corners), own))
        return file.as_posix(), sha256(file)

    if tiles := cohort.facts.tiles:
        cases = cohort.cases
        cases["slide_file"] = cases["image"]
        cases[["image", "sha256"]] = list(
            thread_map(partial(pack, settings=tiles), list(cases.itertuples()), "packing mosaics")
        )
    cohort.save(folder)


if __name__ == "__main__":
    run(main)

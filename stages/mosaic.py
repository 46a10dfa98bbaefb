"""Pack each slide's tiles into one image, which stands for the slide from here on. Plain images pass through."""

import json
from pathlib import Path
from typing import Any

from coverslip.cohort.cases import Cohort
from coverslip.cohort.images import write_image
from coverslip.core.files import sha256
from coverslip.core.parallel import each
from coverslip.core.stage import Stage, run
from coverslip.slides.mosaic import draw_mosaic
from coverslip.slides.settings import TileSettings


def main(stage: Stage) -> None:
    cohort, folder = Cohort.load(stage.folder("tiles")), stage.folder("mosaic")

    def pack(case: Any) -> tuple[str, str]:
        file, settings = folder / f"{case.Index}.png", TileSettings(**cohort.facts["tiles"])
        write_image(file, draw_mosaic(Path(case.image), json.loads(case.corners), settings))
        return file.as_posix(), sha256(file)

    if cohort.facts["slides"]:
        cases = cohort.cases
        cases["slide_file"] = cases["image"]
        cases[["image", "sha256"]] = list(each(pack, list(cases.itertuples()), "packing mosaics"))
    cohort.save(folder)


if __name__ == "__main__":
    run(main)

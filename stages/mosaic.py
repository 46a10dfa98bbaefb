"""Pack each slide's tiles into one image, which stands for the slide from here on. Plain images pass through."""

from coverslip.cohort.cases import Cohort
from coverslip.core.stage import Stage, run
from coverslip.inputs.slides import with_mosaics


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder("tiles"))
    folder = stage.folder("mosaic")
    if tiles := cohort.facts.tiles:
        cohort = with_mosaics(cohort, tiles, folder)
    cohort.save(folder)


if __name__ == "__main__":
    run(main)

"""Pack each slide's tiles into one image, which stands for the slide from here on. Plain images pass through."""

from coverslip.cohort.cases import Cohort
from coverslip.core.stage import Stage, run
from coverslip.inputs.slides import with_mosaics


def main(stage: Stage) -> None:
    folder = stage.folder("mosaic")
    with_mosaics(Cohort.load(stage.folder("tiles")), folder).save(folder)


if __name__ == "__main__":
    run(main)

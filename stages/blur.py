"""Score each image's sharpness: the variance of its Laplacian."""

from coverslip.blur.sharpness import with_blur
from coverslip.cohort.cases import Cohort
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder("mosaic"))
    Cohort(with_blur(cohort.cases), cohort.facts).save(stage.folder("blur"))


if __name__ == "__main__":
    run(main)

"""Score each image's sharpness: the variance of its Laplacian."""

from coverslip.blur.sharpness import with_blur
from coverslip.cohort.cases import Cohort
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    with_blur(Cohort.load(stage.folder("mosaic"))).save(stage.folder("blur"))


if __name__ == "__main__":
    run(main)

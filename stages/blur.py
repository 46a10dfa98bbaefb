"""Score each image's sharpness: the variance of its Laplacian."""

from coverslip.cohort.blur import blur_score
from coverslip.cohort.cases import Cohort
from coverslip.cohort.images import read_image
from coverslip.core.parallel import each
from coverslip.core.stage import Stage, run

COMES_AFTER = {"grading": "mosaic", "cellularity": "ingest", "segmentation": "ingest"}


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder(COMES_AFTER[stage.study]))
    cohort.cases["blur"] = list(each(lambda file: blur_score(read_image(file)), cohort.cases["image"], "scoring blur"))
    cohort.save(stage.folder("blur"))


if __name__ == "__main__":
    run(main)

"""How sharp an image is: the variance of its Laplacian."""

import cv2
import numpy as np

from coverslip.cohort.cases import Cohort
from coverslip.core.parallel import thread_map
from coverslip.formats.images import case_image


def blur_score(rgb: np.ndarray) -> float:
    """Low for a blurry image. Rounded, so that a case's group is the same after a trip through a table."""
    laplacian = cv2.Laplacian(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return round(float(cv2.meanStdDev(laplacian)[1][0, 0]) ** 2, 3)


def with_blur(cohort: Cohort) -> Cohort:
    cases = cohort.cases
    if "bag" in cases:
        return Cohort(cases.assign(blur=np.nan), cohort.facts)
    scores = thread_map(lambda case: blur_score(case_image(case)), list(cases.itertuples()), "scoring blur")
    return Cohort(cases.assign(blur=list(scores)), cohort.facts)

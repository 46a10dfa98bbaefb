"""The filter of training cases, on made-up hashes."""

import numpy as np
import pandas as pd
import pytest

from coverslip.core.errors import CoverslipError
from coverslip.serving.seen import SeenFilter


def cases(generator, patients, images_each=1):
    units = np.repeat(generator.integers(2**60, size=patients), images_each)
    return pd.DataFrame({"unit": units, "pixels_sha256": generator.integers(2**60, size=len(units)).astype(str)})


def refused(seen, cohort):
    try:
        SeenFilter.from_text(seen.to_text()).require_unseen(cohort)
    except CoverslipError:
        return True
    return False


def test_a_match_identifies_nobody():
    generator = np.random.default_rng(0)
    seen = SeenFilter.of(cases(generator, 500, 3))
    assert len(seen.bits) < 7 * 500
    assert seen.matches(cases(generator, 20_000)["pixels_sha256"]).mean() == pytest.approx(0.05, abs=0.01)


def test_new_patients_are_refused_once_in_a_thousand_at_most():
    generator = np.random.default_rng(0)
    filters = [SeenFilter.of(cases(generator, patients)) for patients in (13, 50, 500)]
    assert sum(refused(seen, cases(generator, 30, 2)) for seen in filters for _ in range(400)) <= 3


@pytest.mark.parametrize(("patients", "images_each", "new"), [(13, 70, 0), (5, 1, 4), (30, 4, 100)])
def test_an_overlap_is_found_however_many_images_a_patient_has(patients, images_each, new):
    generator = np.random.default_rng(0)
    training = cases(generator, 60, images_each)
    cohort = pd.concat([training[: patients * images_each], cases(generator, new, images_each)])
    assert refused(SeenFilter.of(training), cohort)
    assert images_each > 4 or refused(SeenFilter.of(training), cohort.assign(unit=range(len(cohort))))

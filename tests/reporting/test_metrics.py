from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from coverslip.inference.outputs import Outputs
from coverslip.reporting.bootstrap import intervals, resampled_sums
from coverslip.reporting.masses import has_false_mass, missed_lesions
from coverslip.reporting.metrics import SCORING, mask_terms, pk

RANDOM = np.random.default_rng(0)


def scored(task, labels, **arrays):
    cases = pd.DataFrame({"label": labels})
    return SCORING[task].of(SCORING[task].terms(Outputs(cases, {}, arrays), cases, {}).sum())


def strip(*spans):
    mask = np.zeros((1, 100), bool)
    for start, stop in spans:
        mask[0, start:stop] = True
    return mask


def test_grades_and_scores_agree_with_scikit_learn():
    grades, truth = RANDOM.integers(6, size=300), RANDOM.random(300)
    probabilities, said = RANDOM.random((300, 6)) + 0.5 * np.eye(6)[grades], truth + RANDOM.normal(0, 0.1, 300)
    top = probabilities.argmax(axis=1)
    assert scored("grading", grades, probabilities=probabilities) == pytest.approx(
        {"accuracy": (grades == top).mean(), "qwk": metrics.cohen_kappa_score(grades, top, weights="quadratic")}
    )
    oracles = {"r2": metrics.r2_score, "mae": metrics.mean_absolute_error, "mse": metrics.mean_squared_error}
    assert scored("cellularity", truth, prediction=said) == pytest.approx(
        {k: f(truth, said) for k, f in oracles.items()}
    )


def test_an_undefined_metric_is_nan():
    assert np.isnan(scored("cellularity", [0.1] * 3, prediction=np.zeros(3))["r2"])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=20))
def test_pk_counts_pairs(rows):
    rows = [(0, 1), (1, 1), *rows]
    signs = [np.sign((a - b) * (p - q)) for (a, p), (b, q) in combinations(rows, 2) if a != b]
    assert pk(*np.array(rows).T) == pytest.approx((signs.count(1) + signs.count(0) / 2) / len(signs))


def test_mask_metrics_by_hand():
    pairs = [(strip((0, 10)), strip((0, 30))), (strip(), strip((0, 10))), (strip((0, 5)), strip()), (strip(), strip())]
    found = SCORING["segmentation"].of(pd.DataFrame([mask_terms(*pair) for pair in pairs]).sum())
    assert found == pytest.approx(
        {
            "dice": (0.5 + 0) / 2,
            "pooled_dice": 20 / 55,
            "accuracy": 365 / 400,
            "iou": 10 / 45,
            "two_class_iou": (10 / 45 + 355 / 390) / 2,
            "recall": 10 / 40,
            "false_mass": 1 / 4,
            "false_mass_lesion_free": 1 / 2,
            "missed_mass": 1 / 4,
            "missed_lesions": 1 / 2,
        }
    )


def test_a_model_that_finds_nothing_misses_every_lesion():
    truths = [strip((0, 10), (50, 60)), strip((0, 10)), strip(), strip(), strip()]
    found = SCORING["segmentation"].of(pd.DataFrame([mask_terms(strip(), truth) for truth in truths]).sum())
    assert (found["missed_lesions"], found["missed_mass"]) == (1, 0.4)


@pytest.mark.parametrize(
    ("predicted", "false", "missed"),
    [
        (strip((18, 42)), False, False),
        (strip((20, 40), (70, 72)), True, False),  # apart
        (strip((20, 60)), True, False),  # beside it, and as large
        (strip((20, 59)), False, False),
        (strip((20, 21)), False, True),  # barely touched
        (strip((20, 22)), False, False),
        (strip(), False, True),
    ],
)
def test_false_and_missed_masses(predicted, false, missed):
    assert (has_false_mass(predicted, strip((20, 40))), *missed_lesions(predicted, strip((20, 40)))) == (false, missed)


def test_the_bootstrap_resamples_patients_not_rows():
    values = RANDOM.normal(size=400)
    patients = pd.Series(np.repeat(np.arange(400), 9))
    low, high = intervals(resampled_sums(pd.DataFrame({"mean": values[patients] / 3600}), patients))["mean"]
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from scipy.stats import beta
from sklearn.linear_model import LinearRegression, LogisticRegression

from conformal.simulated import errors, lesions
from coverslip.conformal import METHODS, Method, Rows, calibrate, patients_needed
from coverslip.conformal.threshold import plain_percentile, threshold
from coverslip.core.errors import CoverslipError


def rank(count, alpha, delta=None):
    return calibrate(errors(np.arange(count, 0, -1)), METHODS["icp"]).thresholds(alpha, delta)["all"]


@pytest.mark.parametrize(
    ("count", "alpha", "expected"),
    [
        (1, 0.1, np.inf),
        (8, 0.1, np.inf),
        (9, 0.1, 9),
        (19, 0.1, 18),
        (99, 0.1, 90),
        (900, 0.1, 811),
        (18, 0.05, np.inf),
        (19, 0.05, 19),
        (149, 0.18, 123),
    ],
)
def test_exact_ranks(count, alpha, expected):
    assert rank(count, alpha) == expected


@given(st.lists(st.lists(st.integers(0, 20), min_size=1, max_size=7), min_size=1, max_size=30), st.integers(1, 99))
def test_weighted_threshold_equals_exact_arithmetic(patients, percent):
    weighted = sorted((score, Fraction(1, len(own))) for own in patients for score in own)
    needed = (1 - Fraction(percent, 100)) * (len(patients) + 1)
    reached = np.cumsum([weight for _, weight in weighted]) >= needed
    expected = weighted[reached.argmax()][0] if reached.any() else np.inf
    rows = errors(np.concatenate(patients), patients=[name for name, own in enumerate(patients) for _ in own])
    assert calibrate(rows, METHODS["icp"]).thresholds(percent / 100) == {"all": expected}


@given(st.lists(st.integers(1, 60), min_size=9, max_size=9))
def test_nine_patients_suffice_and_eight_do_not_however_many_rows_they_have(counts):
    patients = np.repeat(range(9), counts)
    rows = errors(np.random.default_rng(0).random(len(patients)), patients=patients)
    assert calibrate(rows, METHODS["icp"]).thresholds(0.1)["all"] == rows.labels.max()
    assert calibrate(rows[patients > 0], METHODS["icp"]).thresholds(0.1)["all"] == np.inf


def test_weights_are_unchanged_within_a_group():
    rows = errors(np.arange(34), patients=np.arange(34) // 2, groups={"blur": ["sharp", "blurry"] * 17})
    answers = calibrate(rows, METHODS["mondrian_blur"]).predict(rows[:1], 0.1)
    assert "(8.5, and 9 are needed)" in answers.reasons[0]


@pytest.mark.parametrize("rule", [threshold, plain_percentile])
def test_a_batch_of_weights_gives_what_each_gives_alone(rule):
    generator = np.random.default_rng(0)
    scores, weights = np.sort(generator.random(40)), generator.choice([0, 0.5, 1], (2, 3, 40))
    weights[0, 0] = 0
    alone = [[rule(scores[own > 0], own[own > 0], 0.2) for own in batch] for batch in weights]
    assert np.array_equal(rule(scores, weights, 0.2), alone)


@given(st.integers(1, 50), st.floats(0.01, 0.99))
def test_published_percentile_is_numpys(count, alpha):
    residuals = np.random.default_rng(count).random(count)
    found = calibrate(errors(residuals), Method("icp", percentile=True)).thresholds(alpha)["all"]
    assert found == pytest.approx(np.percentile(residuals, 100 * (1 - alpha)))


@pytest.mark.parametrize(("count", "expected"), [(28, np.inf), (29, 29), (900, 826)])
def test_ranks_with_confidence(count, expected):
    assert rank(count, 0.1, 0.05) == expected


@pytest.mark.parametrize("count", [29, 61, 333])
def test_confident_rank_is_the_lowest_whose_beta_law_is_safe(count):
    found = rank(count, 0.1, 0.05)
    assert beta.cdf(0.9, found, count + 1 - found) <= 0.05 < beta.cdf(0.9, found - 1, count + 2 - found)


def test_delta_bounds_the_share_of_unlucky_calibration_sets():
    draws = np.random.default_rng(0).random((1000, 61))  # uniform scores: a threshold is its own coverage
    calibrations = [calibrate(errors(draw), METHODS["icp"]) for draw in draws]
    unlucky = np.mean(
        [[each.thresholds(0.1, delta)["all"] < 0.9 for delta in (None, 0.05)] for each in calibrations], 0
    )
    assert unlucky[0] > 0.3
    assert unlucky[1] == pytest.approx(0.049, abs=0.02)


@pytest.mark.parametrize(("alpha", "delta"), [(0.1, None), (0.05, None), (0.3, None), (0.1, 0.05), (0.2, 0.9)])
def test_patients_needed_is_where_the_threshold_turns_finite(alpha, delta):
    needed = patients_needed(alpha, delta)
    assert rank(needed - 1, alpha, delta) == np.inf > rank(needed, alpha, delta)


@pytest.mark.parametrize(
    ("rows", "method", "alpha", "delta", "cause"),
    [
        (errors([1, 2], patients=["a", "a"]), Method("icp"), 0.1, 0.05, "one row a patient"),
        (lesions([1]), Method("risk"), 0.1, 0.05, "masks"),
        (errors([1]), Method("icp", percentile=True), 0.1, 0.05, "percentile"),
        (errors([1]), Method("icp"), 10, None, "alpha"),
        (errors([1]), Method("icp"), np.nan, None, "alpha"),
        (errors([1]), Method("icp"), 0.1, 0, "delta"),
    ],
)
def test_refused_levels(rows, method, alpha, delta, cause):
    with pytest.raises(CoverslipError, match=cause):
        calibrate(rows, method).thresholds(alpha, delta)


@pytest.mark.parametrize("count", [30, 99, 900])
def test_intervals_agree_with_mapie(count):
    generator = np.random.default_rng(count)
    features = generator.normal(size=(count, 2))
    labels = features.sum(axis=1) + generator.normal(size=count)
    model = LinearRegression().fit(features, labels)
    _, expected = SplitConformalRegressor(model, 0.9).conformalize(features, labels).predict_interval(features)
    rows = Rows(prediction=model.predict(features), labels=labels)
    answers = calibrate(rows, METHODS["icp"]).predict(rows, 0.1)
    assert np.allclose([answers.lower, answers.upper], expected[..., 0].T)


@pytest.mark.parametrize("count", [30, 99, 900])
def test_set_thresholds_agree_with_mapie(count):
    generator = np.random.default_rng(count)
    features = generator.normal(size=(count, 3))
    labels = (features + generator.normal(size=(count, 3))).argmax(axis=1)
    model = LogisticRegression().fit(features, labels)
    peer = SplitConformalClassifier(model, 0.9, "lac").conformalize(features, labels)
    peer.predict_set(features)
    calibration = calibrate(Rows(probabilities=model.predict_proba(features), labels=labels), METHODS["icp"])
    assert calibration.thresholds(0.1)["all"] == pytest.approx(peer._mapie_classifier.quantiles_[0])

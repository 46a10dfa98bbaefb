"""Cross-conformal answers, for 33 simulated patients whose rows err together."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from conformal.simulated import errors, lesions, patient_ids
from coverslip.conformal import METHODS, Method, Rows, calibrate
from coverslip.conformal.assessment import assess
from coverslip.conformal.cross import CrossCalibration, cross_calibrate
from coverslip.conformal.resplits import Outcomes
from coverslip.conformal.threshold import threshold
from coverslip.core.errors import CoverslipError

FOLDS, FEATURES = 5, 24


def patients(generator, count):
    """Features and a linear truth. Each patient has features and an error of their own."""
    owners = patient_ids(generator, count)
    features = generator.normal(size=(count, FEATURES))[owners] + 0.3 * generator.normal(size=(len(owners), FEATURES))
    noise = generator.normal(size=count)[owners] + 0.3 * generator.normal(size=len(owners))
    return features, features[:, :4].sum(axis=1) + noise, owners


def outputs(kind, said, truth=None, **known):
    """A regression's predictions as each kind of network would give them."""
    if kind == "intervals":
        return Rows(prediction=said, quantile_low=said - 1, quantile_high=said + 1, labels=truth, **known)
    if kind == "masks":
        return lesions(np.minimum(3 * abs(said - (said if truth is None else truth)), 25), **known)
    labels = None if truth is None else np.digitize(truth, [-1.5, 0, 1.5])
    return Rows(
        probabilities=softmax(-((said[:, None] - [-2.2, -0.7, 0.7, 2.2]) ** 2) / 2, axis=1), labels=labels, **known
    )


def experiment(generator, kind, count=33, new=150, honest=True):
    """Out-of-fold rows, and new patients' rows. Where it is not `honest`, each fold's network has seen that fold."""
    features, truth, owners = patients(generator, count)
    folds = generator.permutation(count)[owners] % FOLDS
    trains = [(folds != fold) | (not honest) for fold in range(FOLDS)]
    fits = np.array([np.linalg.lstsq(features[rows], truth[rows])[0] for rows in trains])
    known = outputs(kind, (features * fits[folds]).sum(axis=1), truth, patients=owners, folds=folds)
    features, truth, owners = patients(generator, new)
    said = fits @ features.T
    return known, outputs(
        kind, said.mean(axis=0), truth, patients=owners, by_fold=tuple(outputs(kind, own) for own in said)
    )


def coverage(method, known, new):
    answers = CrossCalibration.from_dict(cross_calibrate(known, method).to_dict()).predict(new, 0.1)
    return Outcomes.of(answers, method.view(new)).coverage


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("intervals", METHODS["icp"]),
        ("intervals", METHODS["cqr"]),
        ("sets", METHODS["ordinal"]),
        ("sets", METHODS["aps"]),
        ("sets", Method("rule_out", positive=("1", "2", "3"))),
        ("masks", Method("risk")),
    ],
    ids=lambda value: getattr(value, "score", value),
)
def test_the_stated_rate_is_reached_and_would_not_be_by_networks_that_saw_their_fold(kind, method):
    generator = np.random.default_rng(0)
    honest, leaky = (
        np.mean([coverage(method, *experiment(generator, kind, honest=honest)) for _ in range(runs)])
        for honest, runs in ((True, 60), (False, 20))
    )
    assert leaky < 0.89
    assert 0.9 <= honest < 0.99


def test_an_interval_runs_between_the_weighted_quantiles():
    known, new = experiment(np.random.default_rng(0), "intervals", new=3)
    answers = cross_calibrate(known, METHODS["icp"]).predict(new, 0.1)
    residuals = abs(known.labels - known.prediction)
    for row in range(len(new)):
        said = np.array([fold.prediction[row] for fold in new.by_fold])[known.folds]
        for sign, end in ((1, answers.upper), (-1, answers.lower)):
            order = np.argsort(ends := sign * said + residuals)
            assert end[row] == pytest.approx(sign * threshold(ends[order], known.weights[order], 0.1))


@pytest.mark.parametrize("name", ["icp", "ordinal", "mondrian_class", "mondrian_site"])
def test_with_like_networks_the_sets_are_those_of_one_calibration(name):
    known, new = (
        replace(rows, groups={"site": np.minimum(rows.patients.astype(int) % 20, 2)})
        for rows in experiment(np.random.default_rng(0), "sets", count=100)
    )
    alike = replace(new, by_fold=(replace(new, by_fold=()),) * FOLDS)
    expected = calibrate(known, METHODS[name]).predict(new, 0.1).sets
    assert (cross_calibrate(known, METHODS[name]).predict(alike, 0.1).sets == expected).all()


def test_no_out_of_fold_case_sets_its_own_threshold_and_there_is_no_verdict():
    folds = np.arange(40) % 2
    known = errors(np.where(folds, 5.0, 1.0), folds=folds)
    calibration = cross_calibrate(known, METHODS["icp"])
    assert calibration.predict(known, 0.1).upper == pytest.approx(np.where(folds, 1, 5))
    report = assess({"": calibration}, known, {"": 0.1})[""]
    assert (report["coverage"], report["verdict"]) == (0.5, None)
    with pytest.raises(CoverslipError, match="delta does not apply"):
        calibration.predict(known, 0.1, 0.05)


@pytest.mark.parametrize("most_rows", [1, 6])
def test_from_a_calibration_alone_broken_is_seldom_false_and_a_shift_is_found(most_rows):
    generator = np.random.default_rng(0)

    def rows(count, spread=1.0):
        owners = patient_ids(generator, count, most_rows)
        return errors(
            spread * generator.normal(size=count)[owners] + 0.1 * generator.normal(size=len(owners)), patients=owners
        )

    def broken(spread):
        return (
            assess({"": calibrate(rows(40), METHODS["icp"])}, rows(200, spread), {"": 0.1})[""]["verdict"] == "broken"
        )

    assert 0 < np.mean([broken(1) for _ in range(500)]) <= 0.06
    assert np.mean([broken(2) for _ in range(40)]) > 0.9

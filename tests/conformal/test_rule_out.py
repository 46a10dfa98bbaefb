"""At most alpha of positive patients are cleared."""

import numpy as np
import pandas as pd
import pytest

from conformal.simulated import lesions
from coverslip.conformal import Calibration, Method, Rows, audit, calibrate, rehearse
from coverslip.core.errors import CoverslipError

METHOD = Method("rule_out", positive=("cancer",))


def biopsies(generator, patients, prevalence=0.3, ease=2.0, first=0):
    """Easy cancers have many rows and hard ones few, so a threshold by row would clear too many patients."""
    sick, difficulty = generator.random(patients) < prevalence, generator.normal(size=patients)
    owners = np.repeat(np.arange(patients), np.where(difficulty > 0.5, 1, 6))
    labels = sick[owners] & ((generator.random(len(owners)) < 0.5) | (np.diff(owners, prepend=-1) > 0))
    benign = 1 / (1 + np.exp(ease * labels - 1 - difficulty[owners] + generator.normal(0, 0.3, len(owners))))
    probabilities = np.column_stack([benign, 1 - benign])
    return Rows(probabilities=probabilities, classes=("benign", "cancer"), labels=labels, patients=first + owners)


def missed(calibration, rows, alpha):
    cleared = pd.Series(calibration.predict(rows, alpha).cleared)
    return cleared[rows.labels == 1].groupby(rows.patients[rows.labels == 1]).mean().mean()


@pytest.mark.parametrize("alpha", [0.02, 0.1])
def test_the_promise_holds_by_patient_and_would_not_by_row(alpha):
    generator = np.random.default_rng(0)
    new, draws = biopsies(generator, 20_000), [biopsies(generator, 500) for _ in range(100)]
    by_patient = np.mean([missed(calibrate(known, METHOD), new, alpha) for known in draws[:60]])
    as_rows = [Rows(probabilities=known.probabilities, classes=known.classes, labels=known.labels) for known in draws]
    assert 0.6 * alpha < by_patient <= 1.05 * alpha
    assert np.mean([missed(calibrate(known, METHOD), new, alpha) for known in as_rows[:10]]) > 1.5 * alpha


def test_another_prevalence_keeps_the_promise_and_harder_cancers_break_it():
    generator = np.random.default_rng(1)
    known = biopsies(generator, 3000)
    reports = [
        audit(known, biopsies(generator, 1500, first=3000, **change), {"": METHOD}, 0.05, resplits=100)[""]
        for change in ({"prevalence": 0.8}, {"ease": 1.0})
    ]
    assert [report["verdict"] for report in reports] == ["kept", "broken"]


def test_figures_by_hand():
    def rows(benign, labels, patients=None):
        probabilities = np.column_stack([benign, 1 - np.array(benign)])
        return Rows(probabilities=probabilities, classes=("benign", "cancer"), labels=labels, patients=patients)

    known = rows([0.5] * 9 + [0.99] * 50, [1] * 9 + [0] * 50)
    test = rows([0.5, 0.6, 0.2, 0.9, 0.9, 0.1], [1, 1, 1, 0, 0, 0], list("aabbbc"))
    saved = Calibration.from_dict(calibrate(known, METHOD).to_dict())
    assert saved.predict(test, 0.1).cleared.tolist() == [False, True, False, True, True, False]
    report = audit(known, test, {"": METHOD}, 0.1)[""]
    assert (report["missed_positive"], report["cleared_negative"]) == (0.25, 0.5)
    assert report["patients"] == {"calibration": 9, "test": 2}
    few = saved.predict(test, 0.05)
    assert not few.cleared.any()
    assert few.reasons[0] == "too few positive calibration patients (9, and 19 are needed), so no case is cleared"


def test_images_are_cleared_by_their_probability_of_no_lesion():
    rows = lesions(np.ones(30), negative=np.arange(30) / 30, labels=np.arange(30) < 19)
    assert calibrate(rows, Method("rule_out")).predict(rows, 0.1).cleared.tolist() == [False] * 18 + [True] * 12


@pytest.mark.parametrize("positive", [(), ("benign", "cancer"), ("tumour",)])
def test_some_classes_must_be_positive(positive):
    with pytest.raises(CoverslipError, match="some, but not all"):
        calibrate(biopsies(np.random.default_rng(0), 10), Method("rule_out", positive=positive))


@pytest.mark.parametrize(
    ("alpha", "missed", "cleared"), [(0.01, 0.012, 0.68), (0.02, 0.019, 0.81), (0.05, 0.052, 0.97)]
)
def test_real_predictions(public_data, alpha, missed, cleared):
    """The reference figures are one split's, and must lie among ours."""
    table = pd.read_csv(public_data / "grading/panda_predictions.csv")
    rows = Rows(probabilities=table.filter(like="prob_"), labels=table.isup_grade_x)
    method, found = Method("rule_out", positive=tuple("12345")), []
    for seed in range(60):
        order = np.random.default_rng(seed).permutation(len(rows))
        test = method.view(rows[order[5000:]])
        clears = calibrate(method.view(rows[order[:5000]]), method).predict(test, alpha).cleared
        found.append([clears[test.labels].mean(), clears[~test.labels].mean()])
    low, high = np.quantile(found, [0.025, 0.975], axis=0)
    assert (low - 0.0005 <= (missed, cleared)).all()
    assert (high + 0.0005 >= (missed, cleared)).all()
    report = rehearse(rows, {"": method}, alpha, resplits=60)[""]
    assert [report["missed_positive"], report["cleared_negative"]] == pytest.approx(np.mean(found, axis=0), rel=0.07)

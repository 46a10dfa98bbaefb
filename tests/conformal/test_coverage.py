"""Each guarantee, simulated. With 19 calibration patients, one rank too many or too few moves coverage by 0.05."""

from dataclasses import replace

import numpy as np
import pytest

from conformal.simulated import errors, grades, lesions, patient_ids, values
from coverslip.conformal import METHODS, Method, Rows, audit, calibrate, label_scores


def over_resplits(rows, method, calibrating=19, alpha=0.1, resplits=1500):
    return audit(rows[:calibrating], rows[calibrating:], {"": method}, alpha, resplits=resplits)[""]["resplit"]


def coverage(calibration, rows, alpha=0.1):
    return np.average(calibration.predict(rows, alpha).covered(rows), weights=rows.weights)


@pytest.mark.parametrize("name", ["icp", "aps", "aps_randomised", "ordinal"])
def test_sets_cover_exactly(name):
    rows = grades(np.random.default_rng(0), 400, classes=8)
    rows = rows[rows.labels != rows.probabilities.argmax(axis=1)]  # where the top label's free pass cannot add coverage
    assert over_resplits(rows, METHODS[name])["coverage"] == pytest.approx(0.9, abs=0.008)


def test_inclusive_aps_covers_exactly_by_its_score_and_its_sets_hold_one_label_more():
    rows, method = grades(np.random.default_rng(0), 400, classes=8), METHODS["aps_inclusive"]
    calibration, scores = calibrate(rows[:19], method), label_scores(rows, method)
    threshold = calibration.thresholds(0.1)["all"]
    assert threshold == np.sort(scores[np.arange(19), rows.labels[:19]])[17]
    assert np.array_equal(calibration.predict(rows[19:], 0.1).sizes(rows[19:]), (scores[19:] < threshold).sum(1) + 1)
    assert over_resplits(rows, method)["coverage"] > 0.92


@pytest.mark.parametrize("score", ["icp", "cqr", "cqr_floored"])
def test_intervals_cover_exactly(score):
    found = over_resplits(values(np.random.default_rng(0), 300), Method(score))
    assert found["coverage"] == pytest.approx(0.9, abs=0.008)


def test_the_published_percentile_falls_short():
    assert over_resplits(values(np.random.default_rng(0), 300), Method("icp", percentile=True))["coverage"] < 0.87


@pytest.mark.parametrize("name", ["mondrian_site", "mondrian_blur"])
def test_mondrian_covers_an_easy_and_a_hard_group_exactly(name):
    generator, method = np.random.default_rng(0), METHODS[name]

    def draw(each):
        noise = np.repeat([1, 5], each)
        return errors(noise * generator.normal(size=2 * each), groups={method.group: noise})

    test = draw(2000)
    covered = np.mean([calibrate(draw(19), method).predict(test, 0.1).covered(test) for _ in range(300)], axis=0)
    assert covered.reshape(2, -1).mean(axis=1) == pytest.approx([0.9, 0.9], abs=0.02)


def test_mondrian_by_class_covers_a_class_that_the_model_underrates_exactly():
    generator = np.random.default_rng(0)

    def draw(each):
        second = np.concatenate([generator.uniform(0, 0.4, each), generator.uniform(0.1, 0.5, each)])
        return Rows(probabilities=np.c_[1 - second, second], labels=np.repeat([0, 1], each))

    underrated = draw(2000)[2000:]
    by_class, pooled = (
        np.mean([coverage(calibrate(draw(19), METHODS[name]), underrated) for _ in range(300)])
        for name in ("mondrian_class", "icp")
    )
    assert by_class == pytest.approx(0.9, abs=0.02)
    assert pooled < 0.87


def test_patients_whose_rows_err_together_count_once():
    generator = np.random.default_rng(0)

    def draw(count):
        hard = generator.random(count) < 0.3
        patients = np.repeat(np.arange(count), np.where(hard, 1, 8))  # counting rows would drown the hard ones
        residuals = ((1 + 3 * hard) * generator.normal(size=count))[patients]
        return errors(residuals + 0.1 * generator.normal(size=len(patients)), patients=patients)

    test, draws = draw(3000), [draw(19) for _ in range(300)]
    by_patient = np.mean([coverage(calibrate(rows, METHODS["icp"]), test) for rows in draws])
    by_row = np.mean([coverage(calibrate(replace(rows, patients=None), METHODS["icp"]), test) for rows in draws])
    assert by_patient == pytest.approx(0.9, abs=0.02)
    assert by_row < 0.84


def test_a_group_that_varies_within_patients_is_covered():
    generator = np.random.default_rng(0)

    def draw(count):
        patients, shaky = np.repeat(np.arange(count), 8), np.repeat(generator.random(count) < 0.25, 8)
        blurry = np.where(shaky, True, np.arange(8 * count) % 8 == 0)  # renormalising would overweigh the steady
        residuals = (1 + 3 * shaky) * np.repeat(generator.normal(size=count), 8)
        return errors(residuals, patients=patients, groups={"blur": blurry})

    test = draw(2000)
    blurry = test.groups["blur"] == "True"
    calibrations = [calibrate(draw(80), METHODS["mondrian_blur"]) for _ in range(150)]
    covered = np.mean([each.predict(test, 0.1).covered(test) for each in calibrations], axis=0)
    assert 0.89 < covered[blurry].mean() < 0.94
    assert 0.89 < covered[~blurry].mean() < 0.94


def hospitals(generator, each, depths=(3, 7, 12)):
    sites = np.repeat(np.arange(len(depths)), each)
    patients = patient_ids(generator, len(sites), most=3)
    depth = np.take(depths, sites) + generator.uniform(-3, 3, len(sites))
    return lesions(depth[patients], patients=patients, groups={"site": sites[patients]})


def test_each_site_misses_its_share():
    generator = np.random.default_rng(0)
    test = hospitals(generator, 600)
    calibrations = [calibrate(hospitals(generator, 24), METHODS["risk_site"]) for _ in range(200)]
    missed = 1 - np.mean([each.predict(test, 0.2).covered(test) for each in calibrations], axis=0)
    for site in "012":
        assert 0.15 < np.average(missed, weights=test.weights * (test.groups["site"] == site)) < 0.205


def test_the_pooled_cut_bounds_the_mixture_of_sites_but_not_each_site():
    generator = np.random.default_rng(0)
    test = hospitals(generator, 600)
    calibrations = [calibrate(hospitals(generator, 19), METHODS["risk_federated"]) for _ in range(200)]
    missed = 1 - np.mean([each.predict(test, 0.1).covered(test) for each in calibrations], axis=0)
    assert 0.04 < np.average(missed, weights=test.weights) < 0.1
    assert np.average(missed, weights=test.weights * (test.groups["site"] == "2")) > 0.13

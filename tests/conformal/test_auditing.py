import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from conformal.simulated import errors, grades, lesions, patient_ids, values
from coverslip.conformal import METHODS, Method, Rows, audit, calibrate, rehearse, sweep
from coverslip.conformal.resplits import Resplits
from coverslip.conformal.verdict import holm
from coverslip.core.errors import CoverslipError

ICP = {"icp": METHODS["icp"]}
INTERVALS = {name: METHODS[name] for name in ("icp", "cqr")}
BUILT_IN = [replace(method, positive=("1", "2")) if method.rules_out else method for method in METHODS.values()]
OTHERS = [Method("ordinal", "class"), Method("icp", "blur", percentile=True, pool_small_groups=True)]


def cohorts(method):
    generator = np.random.default_rng(0)
    patients = patient_ids(generator, 80, most=3)
    count = len(patients)
    fields = {"patients": patients, "groups": {"site": patients % 2, "blur": generator.random(count) < 0.1}}
    masks = lesions(generator.uniform(0, 9, count), labels=generator.random(count) < 0.8, **fields)
    return filter(method.fits, [grades(generator, count, **fields), values(generator, count, **fields), masks])


@pytest.mark.parametrize("method", [*BUILT_IN, *OTHERS], ids=str)
def test_batched_resplits_equal_calibrating_one_at_a_time(method):
    for every in cohorts(method):
        seen = method.view(every)
        rows = seen[seen.weights + seen.size_weights > 0]
        first = rows.patient_codes < 40
        draws = Resplits.like(rows[first], rows[~first], method, repeats=6, seed=0)
        alone = []
        for calibrates in np.concatenate(list(draws.draws())):
            assert len(set(rows.patients[calibrates])) == 40
            alone.append(np.ravel(sweep(rows[calibrates], rows[~calibrates], method, [0.2])))
        assert np.allclose(draws.by_split(method, 0.2, None)[:2], np.transpose(alone))


@pytest.mark.parametrize("method", BUILT_IN, ids=str)
@pytest.mark.parametrize("calibrating", [0, 3, 40, 80])
def test_reports_are_strict_json(method, calibrating):
    for rows in cohorts(method):
        first = rows.patient_codes < calibrating
        report = audit(rows[first], rows[~first], {"": method}, 0.1, resplits=20)[""]
        assert json.loads(json.dumps(report, allow_nan=False)) == report
        assert (report["coverage"] is None) == (calibrating == 80)


def test_figures_by_hand():
    known = Rows(probabilities=[[0.3, 0.7, 0]] * 9, labels=[0] * 9)  # a set is the labels with 0.3 or more
    test = Rows(
        probabilities=[[1, 0, 0], [1, 0, 0], [0.5, 0.5, 0], [0, 0, 1]],
        labels=[0, 1, 1, 2],
        patients=["a", "a", "b", "c"],
        groups={"site": ["x", "x", "x", "y"]},
    )
    report = audit(known, test, ICP, 0.1)["icp"]
    expected = {"coverage": 5 / 6, "mean_size": 4 / 3, "fsc": 0.75, "ssc": 0.75, "single_share": 2 / 3}
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert report["single_accuracy"] == 0.75
    assert report["by_group"]["site"]["x"].items() > {"coverage": 0.75, "mean_size": 1.5, "patients": 2}.items()
    assert (report["lowest_coverage"], report["lowest_group"]) == (pytest.approx(2 / 3), "class '1'")
    assert report["by_group"]["class"]["1"]["coverage"] == pytest.approx(2 / 3)
    assert report["patients"] == {"calibration": 9, "test": 3}
    assert report["verdict"] == "too few patients to tell"


def test_a_shift_is_called_broken_although_resplits_look_fine():
    generator = np.random.default_rng(0)
    for report in audit(values(generator, 200), values(generator, 200, noise=1.7), INTERVALS, 0.1).values():
        assert report["verdict"] == "broken"
        assert report["coverage"] < report["resplit"]["coverage_low"] < 0.9 < report["resplit"]["coverage_high"]


def test_deeper_lesions_break_the_mask_guarantee():
    generator = np.random.default_rng(0)
    known, test = (lesions(generator.uniform(0, deepest, 100)) for deepest in (6, 9))
    report = audit(known, test, {"": Method("risk")}, 0.1)[""]
    assert report["verdict"] == "broken"
    assert report["miss_rate"] == pytest.approx(1 - report["coverage"])


def test_false_alarms_stay_within_the_level_when_rows_err_together():
    generator = np.random.default_rng(0)

    def verdicts():
        patients = patient_ids(generator, 80)
        rows = replace(values(generator, 80)[patients], patients=patients)
        reports = audit(rows[patients < 40], rows[patients >= 40], INTERVALS, 0.1, resplits=119)
        return [report["verdict"] for report in reports.values()]

    assert 0 < np.mean(["broken" in verdicts() for _ in range(300)]) <= 0.05


def test_enough_patients_and_no_shift_is_kept():
    rows = errors(np.r_[np.arange(500), np.arange(500)])
    assert audit(rows[:500], rows[500:], ICP, 0.1)["icp"]["verdict"] == "kept"


@pytest.mark.parametrize(("count", "verdict"), [(13, "too few patients to tell"), (14, "kept")])
def test_a_few_perfect_answers_prove_nothing(count, verdict):
    assert audit(errors(np.zeros(50)), errors(np.zeros(count)), ICP, 0.1)["icp"]["verdict"] == verdict


def test_a_test_part_too_small_to_show_a_shortfall():
    rows = values(np.random.default_rng(0), 60)
    assert audit(rows[:30], rows[30:], ICP, 0.1)["icp"]["verdict"] == "too few patients to tell"


def test_a_promise_that_was_met_is_never_called_broken():
    test = np.r_[np.zeros(920), np.ones(80)]  # pooled, these ties would cover 0.96
    report = audit(errors(np.zeros(1000)), errors(test), ICP, 0.1)["icp"]
    assert report["p_value"] < 0.01
    assert report["verdict"] == "kept"


@pytest.mark.parametrize(
    ("p_values", "rejected"), [((0.016, 0.025, 0.05), "abc"), ((0.016, 0.03, 0.04), "a"), ((0.02, 0.02, 0.02), "")]
)
def test_holm(p_values, rejected):
    assert holm(dict(zip("abc", p_values, strict=True))) == set(rejected)


def test_a_patient_on_both_sides_is_refused():
    with pytest.raises(CoverslipError, match="patient 'b' is in both"):
        audit(errors([1, 2], patients=["a", "b"]), errors([1], patients=["b"]), ICP, 0.1)


def test_delta_reaches_the_resplits():
    rows = values(np.random.default_rng(0), 200)
    report = audit(rows[:61], rows[61:], ICP, 0.1, delta=0.05)["icp"]
    assert report["resplit"]["coverage"] == pytest.approx(59 / 62, abs=0.005)


def test_rehearsal_averages_by_group_and_gives_no_verdict():
    noise = np.tile([1, 4], 200)
    rows = errors(noise * np.random.default_rng(0).normal(size=400), groups={"site": noise})
    reports = rehearse(rows, ICP | {"site": METHODS["mondrian_site"]}, 0.1, resplits=200)
    assert reports["icp"]["fsc"] == pytest.approx(0.8, abs=0.01)
    assert reports["site"]["fsc"] == pytest.approx(0.9, abs=0.01)
    assert reports["icp"]["coverage"] == pytest.approx(reports["icp"]["resplit"]["coverage"])
    assert "verdict" not in reports["icp"]


def test_intervals_that_miss_the_highest_scores_show_it():
    scores = np.random.default_rng(0).random(2000)
    rows = Rows(prediction=np.minimum(scores, 0.8), labels=scores)
    report = audit(rows[:1000], rows[1000:], ICP, 0.1, resplits=20)["icp"]
    assert report["coverage"] > 0.87
    assert report["lowest_coverage"] < 0.2
    assert report["lowest_group"].startswith("true value 'over 0.")


def test_sweep():
    coverage, width = sweep(errors(np.arange(1, 10)), errors(np.arange(10) + 0.5), METHODS["icp"], [0.05, 0.1, 0.5])
    assert np.allclose([coverage, width], [[1, 0.9, 0.5], [np.inf, 18, 10]])


def test_memory_does_not_grow_with_the_resplits():
    rows = grades(np.random.default_rng(0), 10_000)
    tracemalloc.start()
    audit(rows[:5000], rows[5000:], ICP, 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # all at once, one array of weights would take 80 MB


@pytest.fixture(scope="module")
def panda(public_data):
    table = pd.read_csv(public_data / "grading/panda_predictions.csv")
    rows = Rows(
        probabilities=table.filter(like="prob_"), labels=table.isup_grade_x, groups={"site": table.data_provider}
    )
    orders = (np.random.default_rng(seed).permutation(len(rows)) for seed in range(100))
    return [(rows[order[:929]], rows[order[929:2654]]) for order in orders]


@pytest.mark.parametrize(
    ("name", "coverage", "size", "gaps"),
    [
        ("icp", 0.899, 1.55, 0.047),
        ("mondrian_site", 0.901, 1.59, 0.05),
        ("mondrian_class", 0.917, 1.78, 0.053),  # 0.902, 1.75 and 0.043 without the top label forced in
        ("aps", 0.9, 1.58, 0.062),
        ("aps_randomised", 0.914, 1.75, 0.075),
        ("aps_inclusive", 0.99, 3.18, 0.077),
        ("ordinal", 0.9, 1.58, 0),
    ],
)
def test_real_predictions(panda, name, coverage, size, gaps):
    answered = [(calibrate(known, METHODS[name]).predict(test, 0.1), test) for known, test in panda]
    sets = np.concatenate([answers.sets for answers, _ in answered])
    assert np.mean([answers.covered(test) for answers, test in answered]) == pytest.approx(coverage, abs=0.006)
    assert sets.sum(axis=1).mean() == pytest.approx(size, abs=0.02 if name == "ordinal" else 0.04)
    assert np.mean(np.diff(sets, prepend=False, append=False).sum(axis=1) > 2) == pytest.approx(gaps, rel=0.15)

"""How often each verdict is given, in seeded simulations where the truth is known."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from conformal.simulated import errors, lesions, patient_ids
from coverslip.conformal import METHODS, Method, Rows, audit, calibrate
from coverslip.conformal.assessment import audit_by_law
from coverslip.conformal.verdict import GroupTest, coverage_bounds, patients_to_tell

SCORES = {"sets": "icp", "intervals": "icp", "masks": "risk"}
SHARED = 0.8  # the chance that a row is as hard as its patient's others
WORLDS = [
    pytest.param(kind, rows, group, alpha, id=f"{kind}-{rows}-{group}-{alpha}")
    for kind in SCORES
    for rows in (1, 4)
    for group in (None, "site")
    for alpha in (0.1, 0.02)
]


def cohort(generator, patients, most_rows, sites):
    """Rows whose difficulty is uniform on 0 to 1, with `patients` at each site."""
    owners = patient_ids(generator, sites * patients, most_rows)
    own, shared = generator.random(len(owners)), generator.random(sites * patients)[owners]
    return np.where(generator.random(len(owners)) < SHARED, shared, own), owners, owners % sites


def rows_of(kind, difficulty, owners, sites, prefix):
    fields = {"patients": owners + prefix, "groups": {"site": sites}}
    if kind == "sets":
        true = 0.4 * (1 - difficulty)
        return Rows(probabilities=np.column_stack([true, 1 - true]), labels=np.zeros(len(true)), **fields)
    return errors(difficulty, **fields) if kind == "intervals" else lesions(1 + 25 * difficulty, **fields)


def verdict(generator, kind, most_rows, group, alpha, patients, twice_alpha=False):
    method, sites = Method(SCORES[kind], group), 2 if group else 1
    known = rows_of(kind, *cohort(generator, patients, most_rows, sites), prefix=0)
    difficulty, owners, site = cohort(generator, patients, most_rows, sites)
    if twice_alpha:  # whatever the threshold, the first site's rows are missed with just that chance
        difficulty = np.where(site == 0, difficulty > 1 - 2 * alpha, difficulty)
    test = rows_of(kind, difficulty, owners, site, prefix=10**6)
    return audit(known, test, {"": method}, alpha, resplits=1, seed=generator.integers(2**31))[""]["verdict"]


def no_more_than(share, happened):
    """The share may be exactly at the limit, so only an excess that chance does not explain fails."""
    return sum(happened) <= binom.ppf(0.99, len(happened), share)


@pytest.mark.parametrize(("kind", "most_rows", "group", "alpha"), WORLDS)
def test_twice_the_promised_error_is_seldom_kept(kind, most_rows, group, alpha, runs):
    generator = np.random.default_rng(0)
    found = [verdict(generator, kind, most_rows, group, alpha, round(10 / alpha), True) for _ in range(runs)]
    assert no_more_than(0.05, [each == "kept" for each in found])


@pytest.mark.parametrize(("kind", "most_rows", "group", "alpha"), WORLDS)
def test_a_sound_promise_is_mostly_kept_and_seldom_broken(kind, most_rows, group, alpha, runs):
    generator = np.random.default_rng(0)
    found = [verdict(generator, kind, most_rows, group, alpha, round(30 / alpha)) for _ in range(runs)]
    assert no_more_than(0.05, [each == "broken" for each in found])
    assert found.count("kept") >= 0.85 * runs


@pytest.mark.parametrize("kind", ["sets", "intervals"])
@pytest.mark.parametrize(("most_rows", "group"), [(1, None), (4, None), (4, "site")])
def test_the_law_for_large_tables_seldom_calls_a_sound_promise_broken_and_sees_a_shift(kind, most_rows, group, runs):
    generator = np.random.default_rng(0)

    def is_broken(harder):
        known = rows_of(kind, *cohort(generator, 1000, most_rows, 2), prefix=0)
        difficulty, *whose = cohort(generator, 1000, most_rows, 2)
        test = rows_of(kind, np.minimum(difficulty * harder, 1), *whose, prefix=10**6)
        return audit_by_law(known, test, {"": Method("icp", group)}, 0.1, None, 1)[""]["verdict"] == "broken"

    assert no_more_than(0.05, [is_broken(1) for _ in range(runs)])
    assert all(is_broken(1.1) for _ in range(5))


@pytest.fixture
def runs(pytestconfig):
    return pytestconfig.getoption("simulation_runs")


def spread_evenly(count, missed=0.0):
    """Errors that a threshold of 0.9 misses with just the share `missed`."""
    return np.where(np.arange(count) < missed * count, 2, 0.5)


@pytest.mark.parametrize("group", ["site", "class"])
def test_one_failing_group_is_named_although_the_pool_is_covered(group):
    def rows(difficulty, labels):
        true = 0.2 * (2 - difficulty)
        probabilities = np.column_stack([true, true, 1 - 2 * true])
        probabilities[:, 2] += probabilities[np.arange(len(labels)), 1 - labels]
        probabilities[np.arange(len(labels)), 1 - labels] = 0
        return Rows(probabilities=probabilities, labels=labels, groups={"site": labels})

    known = rows(np.tile(np.linspace(0, 1, 1000), 2), np.repeat([0, 1], 1000))
    test = rows(np.r_[spread_evenly(1500, 0.05), spread_evenly(359, 0.17)], np.repeat([0, 1], [1500, 359]))
    report = audit(known, test, {"": METHODS[f"mondrian_{group}"]}, 0.1)[""]
    assert report["coverage"] > 0.92
    assert (report["verdict"], report["verdict_group"]) == ("broken", f"{group} '1'")


def test_many_groups_get_enough_permutations_for_holms_rule():
    sites = np.repeat(np.arange(30), 50)
    known = errors(np.tile(np.linspace(0, 1, 50), 30), groups={"site": sites})
    test = errors(np.where(sites == 7, 2, 0.5), groups={"site": sites})
    assert audit(known, test, {"": METHODS["mondrian_site"]}, 0.1, resplits=200)[""]["verdict_group"] == "site '7'"


def test_a_site_that_is_rare_in_calibration_and_common_in_testing_raises_no_false_alarms():
    generator = np.random.default_rng(0)

    def broken():
        known, test = (errors(generator.random(320), groups={"site": np.arange(320) < rare}) for rare in (19, 300))
        return audit(known, test, {"": METHODS["mondrian_site"]}, 0.1, resplits=200)[""]["verdict"] == "broken"

    assert no_more_than(0.05, [broken() for _ in range(150)])


def test_a_group_that_gets_the_full_answer_needs_no_test_and_an_untested_one_does():
    sites = np.repeat(["large", "tiny"], [500, 3])
    known, method = errors(np.linspace(0, 1, 503), groups={"site": sites}), {"": METHODS["mondrian_site"]}
    test = errors(spread_evenly(503, 0.1), groups={"site": sites})
    assert audit(known, test, method, 0.1)[""]["verdict"] == "kept"
    report = audit(known, test[500:], method, 0.1)[""]
    assert (report["verdict"], report["verdict_group"]) == ("too few patients to tell", "site 'large'")


def test_a_group_is_judged_by_its_weight_and_not_its_heads():
    """Forty patients with a tenth of their rows in a group are four patients there."""
    fields = {"groups": {"site": np.arange(4000) % 10 == 0}}
    known = errors(np.linspace(0, 1, 4000), patients=np.arange(4000) // 10, **fields)
    test = errors(np.zeros(4000), patients=-1 - np.arange(4000) // 10, **fields)[:400]
    assert len(calibrate(known, METHODS["mondrian_site"]).promised(0.1)) == 2
    report = audit(known, test, {"": METHODS["mondrian_site"]}, 0.1, resplits=20)[""]
    assert (report["verdict"], report["verdict_group"]) == ("too few patients to tell", "site 'True'")


@pytest.mark.parametrize(("covered", "patients"), [(0, 10), (27, 30), (108, 120), (14, 14)])
def test_the_bounds_are_clopper_and_pearsons(covered, patients):
    assert coverage_bounds(covered, patients) == pytest.approx(binomtest(covered, patients).proportion_ci(0.9))


@pytest.mark.parametrize(("alpha", "coverage"), [(0.1, 0.9), (0.1, 0.86), (0.02, 0.98), (0.3, 0.7)])
def test_about_as_many_patients_as_are_asked_for_would_do(alpha, coverage):
    def chance_of_kept(count):
        shown = [GroupTest(count, covered, 1).shows_enough(alpha) for covered in range(count + 1)]
        return binom.pmf(np.arange(count + 1), count, coverage) @ shown

    needed = patients_to_tell(GroupTest(10, 10 * coverage, 1), alpha)
    assert chance_of_kept(needed) >= 0.8 > chance_of_kept(needed // 2)

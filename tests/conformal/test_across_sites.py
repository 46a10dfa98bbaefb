"""Sites that calibrate together from histograms."""

import json
from dataclasses import replace

import numpy as np
import pytest

from conformal.simulated import errors, grades, patient_ids, values
from coverslip.conformal import METHODS, Calibration, Method, Rows, calibrate
from coverslip.conformal.across_sites import ERROR_EDGES, PROBABILITY_EDGES, calibrate_across_sites, joined
from coverslip.core.errors import CoverslipError

LIMITS = (-8, 8)
RULE_OUT = Method("rule_out", positive=("2", "3"))
ON_GRADES = [METHODS[name] for name in ("icp", "aps", "aps_inclusive", "ordinal", "mondrian_class", "mondrian_blur")]
EVERY_KIND = [
    *((grades, method) for method in (*ON_GRADES, RULE_OUT)),
    *((values, METHODS[name]) for name in ("icp", "cqr", "mondrian_site")),
]


def sent(rows, method):
    return Calibration.from_dict(
        json.loads(json.dumps(calibrate_across_sites(rows, method).to_dict(), allow_nan=False))
    )


@pytest.mark.parametrize(("draw", "method"), EVERY_KIND)
def test_joining_the_sites_messages_gives_the_simulations_thresholds_and_none_below_the_exact_ones(draw, method):
    generator = np.random.default_rng(0)
    patients = patient_ids(generator, 300)
    sites = patients % 3
    blur = np.where(sites == 0, 0, generator.integers(2, size=len(sites)))  # one site lacks a group
    rows = draw(generator, len(sites), patients=patients, groups={"site": sites, "blur": blur}, limits=LIMITS)
    together = joined([sent(rows[sites == site], method) for site in range(3)])
    assert together.sites == (1 if method.group == "site" else 3)
    for alpha in (0.1, 0.3, 0.8):
        found, exact = together.thresholds(alpha), calibrate(rows, method).thresholds(alpha)
        assert found == calibrate_across_sites(rows, method).thresholds(alpha)
        assert all(exact[group] <= found[group] < np.inf for group in exact)


@pytest.mark.parametrize(("draw", "method"), EVERY_KIND)
def test_a_message_holds_only_the_grids_edges(draw, method):
    rows = draw(np.random.default_rng(0), 40, groups={"site": ["a"] * 40, "blur": ["sharp"] * 40}, limits=LIMITS)
    edges = PROBABILITY_EDGES if rows.classes else 16 * ERROR_EDGES
    histograms = sent(rows, method).evidence.values()
    assert all(np.isin(histogram.scores, edges).all() and histogram.weights.all() for histogram in histograms)
    assert sum(histogram.patients for histogram in histograms) == method.view(rows).weights.sum()


@pytest.mark.parametrize(("count", "rank"), [(26, None), (27, 27), (36, 36), (37, 36)])
def test_infinity_weighs_one_for_each_site(count, rank):
    residuals = ERROR_EDGES[-count:]
    rows = errors(residuals, groups={"site": np.arange(count) % 3}, limits=(0, 1))
    calibration = calibrate_across_sites(rows, METHODS["icp"])
    assert calibration.thresholds(0.1) == {"all": residuals[rank - 1] if rank else np.inf}
    assert ("(26, and 27 are needed)" in calibration.predict(rows, 0.1).reasons[0]) == (rank is None)


def test_a_band_that_is_too_wide_shrinks_and_one_far_outside_the_range_overflows():
    def calibration(low, high):
        band = {"quantile_low": np.full(20, low), "quantile_high": np.full(20, high)}
        rows = Rows(labels=np.full(20, 50), limits=(0, 100), **band)
        return sent(rows, METHODS["cqr"]), rows

    wide, _ = calibration(20, 80)
    assert -30 <= wide.thresholds(0.1)["all"] < -30 / 1.05
    astray, rows = calibration(300, 400)
    answers = astray.predict(rows, 0.1)
    assert (astray.patients, answers.lower[0], answers.upper[0]) == (20, 0, 100)
    assert "wider than the whole range" in answers.reasons[0]


def unlike_sites(generator, kind, sizes):
    """The model does worse at each site than at the last. A patient's two rows err together."""
    sites = np.repeat(np.arange(len(sizes)), 2 * sizes)
    own = np.repeat(generator.random(sizes.sum()), 2)
    badness = (sites + 0.9 * own + 0.1 * generator.random(len(own))) / len(sizes)
    known = {"groups": {"site": sites}, "patients": np.arange(len(sites)) // 2}
    if kind == "score":
        band = {"quantile_low": -np.ones(len(sites)), "quantile_high": np.zeros(len(sites))}
        return Rows(labels=badness, prediction=np.zeros(len(sites)), limits=(-1, 1), **band, **known)
    return Rows(probabilities=np.c_[0.5 + badness / 2, 0.5 - badness / 2], labels=np.ones(len(sites)), **known)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("score", METHODS["icp"]),
        ("score", METHODS["cqr"]),
        ("classes", METHODS["icp"]),
        ("classes", METHODS["mondrian_class"]),
        ("classes", Method("rule_out", positive=("1",))),
    ],
)
def test_the_promise_holds_for_unlike_sites_and_fails_if_they_count_as_one(kind, method):
    """Two large sites, and five small ones that are worse. Each weighs its calibration patients plus one."""
    generator = np.random.default_rng(0)
    sizes = np.array([40, 40, 2, 2, 2, 2, 2])
    test = unlike_sites(generator, kind, np.full(len(sizes), 200))
    mixture = (sizes + 1)[test.groups["site"].astype(int)]
    missed = []
    for _ in range(100):
        rows = unlike_sites(generator, kind, sizes)
        calibration = calibrate_across_sites(rows, method)
        as_one = calibrate(replace(rows, groups={}), method)
        covered = [each.predict(test, 0.1).covered(method.view(test)) for each in (calibration, as_one)]
        missed.append(1 - np.average(covered, axis=1, weights=mixture))
    ours, control = np.mean(missed, axis=0)
    assert 0.03 < ours <= 0.1
    assert control > 0.125


@pytest.mark.parametrize(
    ("method", "limits", "delta", "words"),
    [
        (METHODS["icp"], (0, np.inf), None, "needs its range"),
        (METHODS["icp"], LIMITS, 0.05, "delta does not apply"),
        (Method("icp", percentile=True), LIMITS, None, "shortcuts"),
    ],
)
def test_what_histograms_cannot_promise_is_refused(method, limits, delta, words):
    with pytest.raises(CoverslipError, match=words):
        calibrate_across_sites(errors(np.ones(40), limits=limits), method).thresholds(0.1, delta)

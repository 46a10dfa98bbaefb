"""Did the guarantee hold, and what did it cost?"""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.calibration import calibrate
from coverslip.conformal.coverage import count_patients, coverage_report, number, set_report
from coverslip.conformal.methods import Method
from coverslip.conformal.predictor import ConformalPredictor
from coverslip.conformal.report import Report
from coverslip.conformal.resplits import Outcomes, Resplits, Spread
from coverslip.conformal.rows import Rows, require_new_patients
from coverslip.conformal.verdict import LEVEL, ROUNDING, GroupTest, judge
from coverslip.core.errors import CoverslipError

PERMUTATIONS_A_TEST = 100  # with fewer, Holm's rule could reject nothing
NO_SPREAD = Spread(np.array([np.nan]), np.array([np.nan]), {})


def audit(
    calibration_rows: Rows,
    test_rows: Rows,
    methods: dict[str, Method],
    alpha: float | Mapping[str, float],
    delta: float | None = None,
    resplits: int = 1000,
    seed: int = 0,
) -> dict[str, Report]:
    """Each method's figures on the test rows, their spread over re-splits by patient, and the verdict.

    `alpha` is one error rate for all, or each method's own by name.
    """
    alphas = alpha if isinstance(alpha, Mapping) else dict.fromkeys(methods, alpha)
    require_new_patients(calibration_rows.patients, test_rows.patients)
    trials = {
        name: _Trial(calibration_rows, test_rows, method, alphas[name], delta) for name, method in methods.items()
    }
    enough = PERMUTATIONS_A_TEST * sum(len(trial.promised) for trial in trials.values())
    reports, tests = {}, {}
    for name, trial in trials.items():
        spread = trial.spread(resplits, seed)
        tests[name] = trial.group_tests(spread, enough, seed)
        reports[name] = trial.report(spread, tests[name])
    verdicts = judge(tests, alphas)
    return {name: cast(Report, report | verdicts[name]) for name, report in reports.items()}


class _Trial:
    """One method, calibrated on some patients and tested on others."""

    def __init__(self, known: Rows, test: Rows, method: Method, alpha: float, delta: float | None) -> None:
        self.known = method.view(known)
        self.test = method.view(test)
        self.method = method
        self.alpha = alpha
        self.delta = delta
        calibration = calibrate(known, method)
        self.answers = calibration.predict(test, alpha, delta)
        self.outcomes = Outcomes.of(self.answers, self.test)
        members = ConformalPredictor(test, method).promised_members
        nobody = np.zeros(0, np.intp)
        self.promised = {
            group: self.outcomes.among(members.get(group, nobody)) for group in calibration.promised(alpha, delta)
        }

    def spread(self, resplits: int, seed: int) -> Spread:
        if not count_patients(self.test):
            return NO_SPREAD
        draws = Resplits.like(self.known, self.test, self.method, resplits, seed)
        return draws.by_split(self.method, self.alpha, self.delta)

    def group_tests(self, spread: Spread, enough: int, seed: int) -> dict[str, GroupTest]:
        """A permutation test for each promised group: where does its coverage fall among the re-splits'?"""
        tests = {group: self._test(group, spread) for group in self.promised}
        # Further re-splits cost time, and matter only where a p-value is near the least that these can give.
        near_floor = LEVEL * PERMUTATIONS_A_TEST / (1 + len(spread.coverage))
        doubtful = [name for name, test in tests.items() if test.p_value <= near_floor and test.falls_short(self.alpha)]
        if doubtful and enough > len(spread.coverage):
            finer = self.spread(enough, seed)
            tests |= {group: self._test(group, finer) for group in doubtful}
        return {self.method.group_name(group): test for group, test in tests.items()}

    def _test(self, group: str, spread: Spread) -> GroupTest:
        outcomes = self.promised[group]
        patients, covered = float(outcomes.weights.sum()), float(outcomes.weights @ outcomes.covered)
        if not patients:
            return GroupTest(0, 0, p_value=1)
        no_better = np.sum(spread.by_group[group] <= covered / patients + ROUNDING)
        return GroupTest(patients, covered, float((1 + no_better) / (1 + len(spread.coverage))))

    def report(self, spread: Spread, tests: dict[str, GroupTest]) -> dict[str, Any]:
        return {
            **coverage_report(self.test, self.outcomes),
            **(set_report(self.outcomes) if self.test.classes else {}),
            "reasons": _reasons(self.answers),
            "p_value": min((test.p_value for test in tests.values() if test.patients), default=None),
            "resplit": _summary(spread),
            "patients": {"calibration": count_patients(self.known), "test": count_patients(self.test)},
        }


def rehearse(
    rows: Rows,
    methods: dict[str, Method],
    alpha: float,
    delta: float | None = None,
    resplits: int = 1000,
    seed: int = 0,
) -> dict[str, Report]:
    """With no test part: each method's means over random halves. They would hide any shift, so there is no verdict."""
    return {
        name: _rehearsal(method.view(rows), method, alpha, delta, resplits, seed) for name, method in methods.items()
    }


def _rehearsal(rows: Rows, method: Method, alpha: float, delta: float | None, resplits: int, seed: int) -> Report:
    total = count_patients(rows)
    if total < 2:
        raise CoverslipError("an audit needs at least two patients, one to calibrate on and one to test")
    draws = Resplits.halves(rows, resplits, seed)
    report = coverage_report(draws.rows, draws.by_row(method, alpha, delta)) | {
        "resplit": _summary(draws.by_split(method, alpha, delta)),
        "reasons": _reasons(calibrate(draws.example(), method).predict(rows, alpha, delta)),
        "patients": {"calibration": total - total // 2, "test": total // 2},
    }
    return cast(Report, report)


def sweep(
    calibration_rows: Rows, test_rows: Rows, method: Method, alphas: Iterable[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' coverage and mean size at each alpha."""
    require_new_patients(calibration_rows.patients, test_rows.patients)
    calibration = calibrate(calibration_rows, method)
    outcomes = (Outcomes.of(calibration.predict(test_rows, alpha), method.view(test_rows)) for alpha in alphas)
    coverage, size = np.reshape([(each.coverage, each.mean_size) for each in outcomes], (-1, 2)).T
    return coverage, size


def _reasons(answers: Answers) -> list[str]:
    return sorted(set(answers.reasons) - {""})


def _summary(spread: Spread) -> dict[str, float | None]:
    """The means over re-splits, and the range that holds the coverage of 95% of them."""
    low, high = np.quantile(spread.coverage, [0.025, 0.975])
    means = {"coverage": spread.coverage.mean(), "size": spread.size.mean()}
    return {name: number(value) for name, value in (means | {"coverage_low": low, "coverage_high": high}).items()}

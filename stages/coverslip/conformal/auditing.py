"""Did the guarantee hold, and what did it cost?"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.calibration import Calibration, calibrate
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
        name: Trial(calibrate(calibration_rows, method), test_rows, alphas[name], delta)
        for name, method in methods.items()
    }
    enough = PERMUTATIONS_A_TEST * sum(len(trial.sums) for trial in trials.values())
    reports = {}
    tests = {}
    for name, trial in trials.items():
        permutations = _Permutations(trial, trial.method.view(calibration_rows), seed)
        spread = permutations.spread(resplits)
        tests[name] = permutations.group_tests(spread, enough)
        reports[name] = trial.report(tests[name]) | {"resplit": _summary(spread)}
    verdicts = judge(tests, alphas)
    return {name: cast(Report, report | verdicts[name]) for name, report in reports.items()}


class Trial:
    """One calibration's answers for test patients."""

    def __init__(self, calibration: Calibration, test: Rows, alpha: float, delta: float | None) -> None:
        self.calibration = calibration
        self.method = calibration.method
        self.alpha = alpha
        self.delta = delta
        self.test = self.method.view(test)
        self.answers = calibration.predict(test, alpha, delta)
        self.outcomes = Outcomes.of(self.answers, self.test)

    @cached_property
    def sums(self) -> dict[str, tuple[float, float]]:
        """For each group whose promise could fail: its test patients' summed coverage, and their weight."""
        members = ConformalPredictor(self.test, self.method).promised_members
        promised = self.calibration.promised(self.alpha, self.delta)
        groups = {group: self.outcomes.among(members.get(group, slice(0))) for group in promised}
        return {
            name: (float(group.weights @ group.covered), float(group.weights.sum())) for name, group in groups.items()
        }

    def report(self, tests: dict[str, GroupTest]) -> dict[str, Any]:
        return {
            **coverage_report(self.test, self.outcomes),
            **(set_report(self.outcomes) if self.test.classes else {}),
            "reasons": _reasons(self.answers),
            "p_value": min((test.p_value for test in tests.values() if test.patients), default=None),
            "patients": {"calibration": self.calibration.patients, "test": count_patients(self.test)},
        }


class _Permutations(NamedTuple):
    """Where does a promised group's coverage fall among those of re-splits of the same patients?"""

    trial: Trial
    known: Rows
    seed: int

    def spread(self, resplits: int) -> Spread:
        trial = self.trial
        if not count_patients(trial.test):
            return NO_SPREAD
        draws = Resplits.like(self.known, trial.test, trial.method, resplits, self.seed)
        return draws.by_split(trial.method, trial.alpha, trial.delta)

    def group_tests(self, spread: Spread, enough: int) -> dict[str, GroupTest]:
        tests = {group: self._test(group, spread) for group in self.trial.sums}
        # Further re-splits cost time, and matter only where a p-value is near the least that these can give.
        near_floor = LEVEL * PERMUTATIONS_A_TEST / (1 + len(spread.coverage))
        short = [group for group, test in tests.items() if test.falls_short(self.trial.alpha)]
        doubtful = [group for group in short if tests[group].p_value <= near_floor]
        if doubtful and enough > len(spread.coverage):
            finer = self.spread(enough)
            tests |= {group: self._test(group, finer) for group in doubtful}
        return {self.trial.method.group_name(group): test for group, test in tests.items()}

    def _test(self, group: str, spread: Spread) -> GroupTest:
        covered, patients = self.trial.sums[group]
        if not patients:
            return GroupTest(0, 0, p_value=1)
        no_better = np.sum(spread.by_group[group] <= covered / patients + ROUNDING)
        return GroupTest(patients, covered, float((1 + no_better) / (1 + len(spread.coverage))))


def resplit_summary(trial: Trial, calibration_rows: Rows, resplits: int) -> dict[str, float | None]:
    return _summary(_Permutations(trial, trial.method.view(calibration_rows), seed=0).spread(resplits))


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
    _, one_of_each_group = np.unique(ConformalPredictor(rows, method).groups[1], return_index=True)
    outcomes, spread = draws.by_row_and_split(method, alpha, delta)
    report = coverage_report(draws.rows, outcomes) | {
        "resplit": _summary(spread),
        "reasons": _reasons(calibrate(draws.example(), method).predict(rows[one_of_each_group], alpha, delta)),
        "patients": {"calibration": total - total // 2, "test": total // 2},
    }
    return cast(Report, report)


def sweep(
    calibration_rows: Rows, test_rows: Rows, method: Method, alphas: Iterable[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' coverage and mean size at each alpha."""
    require_new_patients(calibration_rows.patients, test_rows.patients)
    return at_each_alpha(calibrate(calibration_rows, method), test_rows, alphas)


def at_each_alpha(calibration: Calibration, rows: Rows, alphas: Iterable[float]) -> tuple[np.ndarray, np.ndarray]:
    outcomes = (Trial(calibration, rows, alpha, None).outcomes for alpha in alphas)
    coverage, size = np.reshape([(each.coverage, each.mean_size) for each in outcomes], (-1, 2)).T
    return coverage, size


def _reasons(answers: Answers) -> list[str]:
    return sorted(set(answers.reasons) - {""})


def _summary(spread: Spread) -> dict[str, float | None]:
    """The means over re-splits, and the range that holds the coverage of 95% of them."""
    low, high = np.quantile(spread.coverage, [0.025, 0.975])
    means = {"coverage": spread.coverage.mean(), "size": spread.size.mean()}
    return {name: number(value) for name, value in (means | {"coverage_low": low, "coverage_high": high}).items()}

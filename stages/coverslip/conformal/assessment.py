"""Judge calibrations whose rows are not at hand to permute: a model folder's, or those of folds or of sites."""

from collections.abc import Mapping
from math import ceil, floor
from typing import cast

import numpy as np

from coverslip.conformal.auditing import Trial, resplit_summary
from coverslip.conformal.calibration import Calibration, calibrate
from coverslip.conformal.cross import CrossCalibration
from coverslip.conformal.methods import Method
from coverslip.conformal.report import Report
from coverslip.conformal.rows import Rows, require_new_patients
from coverslip.conformal.threshold import ALMOST, Scores, confident_rank
from coverslip.conformal.verdict import ROUNDING, GroupTest, from_sums, judge

NO_VERDICT = {"verdict": None, "verdict_group": None, "patients_needed": None}


def assess(
    calibrations: Mapping[str, Calibration], rows: Rows, alphas: Mapping[str, float], delta: float | None = None
) -> dict[str, Report]:
    """Each method's figures and verdict. Out-of-fold rows took part in training, and get no verdict."""
    trials = {name: Trial(calibration, rows, alphas[name], delta) for name, calibration in calibrations.items()}
    tests = {name: _group_tests(trial) if rows.folds is None else {} for name, trial in trials.items()}
    verdicts = judge(tests, alphas) if rows.folds is None else dict.fromkeys(trials, NO_VERDICT)
    return {name: cast(Report, {**trial.report(tests[name]), **verdicts[name]}) for name, trial in trials.items()}


def audit_by_law(
    calibration_rows: Rows,
    test_rows: Rows,
    methods: dict[str, Method],
    alpha: float,
    delta: float | None,
    resplits: int,
) -> dict[str, Report]:
    """As `audit`, for rows too many to permute as often as a verdict needs. The re-splits give only the spread."""
    require_new_patients(calibration_rows.patients, test_rows.patients)
    reports = {}
    tests = {}
    for name, method in methods.items():
        trial = Trial(calibrate(calibration_rows, method), test_rows, alpha, delta)
        tests[name] = _group_tests(trial)
        reports[name] = trial.report(tests[name]) | {"resplit": resplit_summary(trial, calibration_rows, resplits)}
    verdicts = judge(tests, dict.fromkeys(methods, alpha))
    return {name: cast(Report, report | verdicts[name]) for name, report in reports.items()}


def _group_tests(trial: Trial) -> dict[str, GroupTest]:
    calibration = trial.calibration
    tests = {}
    for group, (covered, patients) in trial.sums.items():
        if calibration.method.score == "risk" or calibration.is_on_grid or isinstance(calibration, CrossCalibration):
            test = from_sums(covered, patients, trial.alpha)
        else:
            p_value = _beta_binomial(covered, patients, calibration.evidence[group], trial.alpha, trial.delta)
            test = GroupTest(patients, covered, p_value)
        tests[calibration.method.group_name(group)] = test
    return tests


def _beta_binomial(covered: float, patients: float, known: Scores, alpha: float, delta: float | None) -> float:
    """The chance of missing so many, over the calibration and the test draw. Exact with one score a patient."""
    from scipy.stats import betabinom  # slow to import

    missed = floor(patients - covered + ROUNDING)
    count = float(known.patients)
    rank = (1 - alpha) * (count + 1)
    if np.isin(known.weights, (0, 1)).all():
        rank = max(ceil(rank * ALMOST), confident_rank(round(count), alpha, delta) if delta else 0)
    if not missed or rank > count + ROUNDING:  # a group too small for a threshold of its own has no such law
        return 1.0
    return float(betabinom.sf(missed - 1, ceil(patients - ROUNDING), count + 1 - rank, rank))

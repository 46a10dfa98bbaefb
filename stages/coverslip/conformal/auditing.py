"""Did the guarantee hold, and what did it cost?"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.calibration import calibrate
from coverslip.conformal.figures import count_patients, figures, number, set_figures
from coverslip.conformal.methods import Method
from coverslip.conformal.resplits import Outcomes, Resplits
from coverslip.conformal.rows import Rows, require_new_patients
from coverslip.conformal.verdict import UNTOLD, p_value, verdicts
from coverslip.core.errors import CoverslipError

Report = dict[str, Any]


def audit(
    calibration_rows: Rows,
    test_rows: Rows,
    methods: dict[str, Method],
    alpha: float,
    delta: float | None = None,
    resplits: int = 1000,
    seed: int = 0,
) -> dict[str, Report]:
    """Each method's figures on the test rows, their spread over re-splits by patient, and the verdict."""
    require_new_patients(calibration_rows.patients, test_rows.patients)
    patients = {"calibration": count_patients(calibration_rows), "test": count_patients(test_rows)}
    reports: dict[str, Report] = {
        name: _tested(calibrate(calibration_rows, method).predict(test_rows, alpha, delta), test_rows)
        | {"verdict": UNTOLD, "p_value": None, "resplit": _spread(*np.full((2, 1), np.nan)), "patients": patients}
        for name, method in methods.items()
    }
    if not patients["test"]:
        return reports

    draws = Resplits.of(calibration_rows.followed_by(test_rows), patients["calibration"], resplits, seed)
    observed, resplit = {name: report["coverage"] for name, report in reports.items()}, {}
    for name, method in methods.items():
        resplit[name], size = draws.by_split(method, alpha, delta)
        reports[name] |= {"p_value": p_value(observed[name], resplit[name]), "resplit": _spread(resplit[name], size)}
    verdict = verdicts(observed, resplit, alpha, patients["test"])
    return {name: report | {"verdict": verdict[name]} for name, report in reports.items()}


def rehearse(
    rows: Rows,
    methods: dict[str, Method],
    alpha: float,
    delta: float | None = None,
    resplits: int = 1000,
    seed: int = 0,
) -> dict[str, Report]:
    """With no test part: each method's means over random halves. They would hide any shift, so there is no verdict."""
    total = count_patients(rows)
    if total < 2:
        raise CoverslipError("an audit needs at least two patients, one to calibrate on and one to test")
    draws = Resplits.of(rows, (total + 1) // 2, resplits, seed)
    return {
        name: figures(draws.rows, draws.by_row(method, alpha, delta))
        | {
            "resplit": _spread(*draws.by_split(method, alpha, delta)),
            "reasons": _reasons(calibrate(draws.example(), method).predict(rows, alpha, delta)),
            "patients": {"calibration": draws.calibrating, "test": total - draws.calibrating},
        }
        for name, method in methods.items()
    }


def sweep(
    calibration_rows: Rows, test_rows: Rows, method: Method, alphas: Iterable[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' coverage and mean size at each alpha."""
    require_new_patients(calibration_rows.patients, test_rows.patients)
    calibration = calibrate(calibration_rows, method)
    outcomes = (Outcomes.of(calibration.predict(test_rows, alpha), test_rows, test_rows.weights) for alpha in alphas)
    coverage, size = np.reshape([(each.mean(each.covered), each.mean(each.sizes)) for each in outcomes], (-1, 2)).T
    return coverage, size


def _tested(answers: Answers, rows: Rows) -> Report:
    outcomes = Outcomes.of(answers, rows, rows.weights)
    return figures(rows, outcomes) | (set_figures(outcomes) if rows.classes else {}) | {"reasons": _reasons(answers)}


def _reasons(answers: Answers) -> list[str]:
    return sorted(set(answers.reasons) - {""})


def _spread(coverage: np.ndarray, size: np.ndarray) -> dict[str, float | None]:
    """The means over re-splits, and the range that holds the coverage of 95% of them."""
    low, high = np.quantile(coverage, [0.025, 0.975])
    spread = {"coverage": coverage.mean(), "coverage_low": low, "coverage_high": high, "size": size.mean()}
    return {name: number(value) for name, value in spread.items()}

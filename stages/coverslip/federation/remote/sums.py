"""What a site tells of its results: sums over patients, whatever the task."""

from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.config.split import PARTS
from coverslip.conformal.auditing import Trial
from coverslip.conformal.coverage import LARGE_SET, size_name
from coverslip.conformal.resplits import Outcomes
from coverslip.core.errors import CoverslipError
from coverslip.evaluation.measures import Measures
from coverslip.evaluation.model import Evaluation
from coverslip.inference.guarantees import Guarantees, groups_of
from coverslip.inference.outputs import answering_for
from coverslip.tasks import task_named

FEWEST_PATIENTS = 3  # behind any sum; with two, one of them could work out the other's

Sums = dict[str, Any]
Ratio = tuple[float, float]  # a numerator and its denominator, which add up over sites


def require_enough_patients(cohort: Cohort, study: str) -> None:
    """Some sums count only the patients whom the promise is about, so only those hide one another."""
    answering = answering_for(cohort.facts)
    promised = answering.promised(cohort.cases)
    for part in PARTS:
        count = promised.loc[promised["part"] == part, "patient"].nunique()
        if count < FEWEST_PATIENTS and part in set(cohort.cases["part"]):
            raise CoverslipError(
                f"the {part} part has too few {answering.promised_to.format('patients')} ({count}): a site sends no "
                f"sum over fewer than {FEWEST_PATIENTS}. Add cases, or agree on other shares in {study}.split"
            )


def site_sums(evaluation: Evaluation, guarantees: Guarantees) -> Sums:
    assert evaluation.validation
    test = evaluation.test
    details = evaluation.details
    unfamiliar = evaluation.cases.loc[evaluation.cases["part"] == "test", "unfamiliar"]
    main = task_named(test.outputs.facts.task).main
    return {
        "test": _part_sums(test),
        "validation": _part_sums(evaluation.validation),
        "unfamiliar": (int(unfamiliar.sum()), len(unfamiliar)),
        "judged": {"cases": len(test.outputs.answering.promised(test.cases)), main: details["metrics"][main]},
        "baseline": details["baseline"],
        "narrowing": {name: report["narrowing"] for name, report in details["methods"].items()},
        "methods": {name: _method_sums(test, guarantees, name) for name in guarantees.methods},
    }


def _part_sums(part: Measures) -> Sums:
    sums = summed(part.terms, part.cases["patient"], part.task.among)
    return {"terms": sums, "histograms": part.task.histograms(part.outputs, part.cases).tolist()}


def summed(terms: pd.DataFrame, patients: pd.Series, among: dict[str, str]) -> dict[str, float | None]:
    """None for a term that is about too few of the patients."""
    withheld = [term for term, cases in among.items() if 0 < patients[terms[cases] > 0].nunique() < FEWEST_PATIENTS]
    return terms.sum().to_dict() | dict.fromkeys(withheld)


def _method_sums(test: Measures, guarantees: Guarantees, name: str) -> Sums:
    """Under the federation's thresholds, each patient counting once."""
    calibration = guarantees.calibrations[name]
    groups = groups_of([calibration.method])
    rows = {part: test.outputs.rows(part, groups) for part in ("test", "validation")}
    tested, validated = (Trial(calibration, own, guarantees.alphas[name], None) for own in rows.values())
    outcomes = tested.outcomes
    size = size_name(tested.test)
    ratios = {
        "coverage": _weighted(outcomes.covered, outcomes.weights),
        size: _weighted(outcomes.sizes, outcomes.size_weights),
        f"val_{size}": _weighted(validated.outcomes.sizes, validated.outcomes.size_weights),
        **test.task.method_ratios(name, rows["test"], tested.answers, test.terms),
    }
    return {
        "ratios": ratios,
        "promised": tested.sums,
        "by_set_size": _by_set_size(outcomes) if tested.test.classes else [],
    }


def _by_set_size(outcomes: Outcomes) -> list[Ratio]:
    sizes = np.minimum(outcomes.sizes, LARGE_SET)
    return [_weighted(outcomes.covered, outcomes.weights * (sizes == size)) for size in range(1, LARGE_SET + 1)]


def _weighted(values: np.ndarray, weights: np.ndarray) -> Ratio:
    return float(np.where(weights > 0, values, 0) @ weights), float(weights.sum())

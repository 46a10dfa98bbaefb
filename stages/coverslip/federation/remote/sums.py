"""What a site tells of its results, as sums over patients, and the tracked metrics that follow from them."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort, ModelFacts
from coverslip.config.split import PARTS
from coverslip.conformal.coverage import with_bounds
from coverslip.conformal.threshold import EVERYONE
from coverslip.conformal.verdict import GroupTest, from_sums, judge
from coverslip.core.errors import CoverslipError
from coverslip.evaluation.details import rounded, tracked
from coverslip.evaluation.gain import Gain
from coverslip.evaluation.model import Evaluation
from coverslip.federation.remote.terms import STUDY
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs
from coverslip.tasks.mask.metrics import MaskMetrics

FEWEST_PATIENTS = 3  # behind any sum; with two, one of them could work out the other's

Sums = dict[str, Any]


def require_enough_patients(cohort: Cohort) -> None:
    """Dice and the calibration losses count only patients with a lesion, so only those hide one another."""
    with_lesion = cohort.cases[cohort.cases["lesion_share"] > 0]
    for part in PARTS:
        count = with_lesion.loc[with_lesion["part"] == part, "patient"].nunique()
        if count < FEWEST_PATIENTS and part in set(cohort.cases["part"]):
            raise CoverslipError(
                f"the {part} part has too few patients with a lesion ({count}): a site sends no sum over fewer than "
                f"{FEWEST_PATIENTS}. Add cases, or agree on other shares in {STUDY}.split"
            )


def site_sums(outputs: Outputs, guarantees: Guarantees, evaluation: Evaluation) -> Sums:
    assert evaluation.validation
    unfamiliar = evaluation.cases.loc[evaluation.cases["part"] == "test", "unfamiliar"]
    return {
        "test": _summed(evaluation.test.terms.assign(unfamiliar=unfamiliar), evaluation.test.cases["patient"]),
        "validation": _summed(evaluation.validation.terms, evaluation.validation.cases["patient"]),
        "methods": {name: _method_sums(outputs, guarantees, name) for name in guarantees.methods},
        "baseline": evaluation.details["baseline"],
        "narrowing": {name: report["narrowing"] for name, report in evaluation.details["methods"].items()},
    }


def _summed(terms: pd.DataFrame, patients: pd.Series) -> dict[str, float | None]:
    withheld = 0 < patients[terms["with_lesion"] == 0].nunique() < FEWEST_PATIENTS
    return terms.sum().to_dict() | ({"false_on_free": None} if withheld else {})


def _method_sums(outputs: Outputs, guarantees: Guarantees, name: str) -> dict[str, float]:
    """Under the federation's cuts, each patient with a lesion counting once."""
    test = outputs.rows("test")
    validation = outputs.rows("validation")
    calibration = guarantees.calibrations[name]
    tested, validated = (calibration.predict(rows, guarantees.alpha) for rows in (test, validation))
    return {
        "patients": test.weights.sum(),
        "covered": test.weights @ tested.covered(test),
        "area": test.weights @ tested.sizes(test),
        "mask_area": test.weights @ test.area[:, 0],
        "val_patients": validation.weights.sum(),
        "val_area": validation.weights @ validated.sizes(validation),
    }


def metrics_of(
    sums: dict[str, Sums], guarantees: Guarantees, facts: ModelFacts, training: dict[str, Any]
) -> dict[str, Any]:
    """One model's entry in reports/segmentation.json, from one site's sums or all."""
    sites = list(sums.values())
    scoring = MaskMetrics()
    test, validation = (
        pd.DataFrame([site[part] for site in sites], dtype=float).sum(skipna=False) for part in ("test", "validation")
    )
    metrics = scoring.of(test) | {
        "val_dice": scoring.of(validation)["dice"],
        "unfamiliar": test.unfamiliar / test.cases,
    }
    gains = [_gain(site) for site in sites]
    gain = Gain.pooled(gains, [site["test"]["with_lesion"] for site in sites])
    baseline = {"baseline_dice": metrics["dice"] - gain.value, "gain_low": gain.low, "gain_high": gain.high}
    verdicts = judge({name: _group_tests(sums, guarantees, name) for name in guarantees.methods}, guarantees.alphas)
    methods = {
        name: verdicts[name]
        | _method_metrics(sites, name, gain)
        | {"false_mass": test[f"{name}.false_mass"] / test.cases}
        for name in guarantees.methods
    }
    return tracked(rounded({"metrics": metrics, "baseline": baseline, "methods": methods}), facts, training)


def _gain(site: Sums) -> Gain:
    baseline = site["baseline"]
    dice = MaskMetrics().of(site["test"])["dice"]
    return Gain(dice - baseline["baseline_dice"], baseline["gain_low"], baseline["gain_high"])


def _group_tests(sums: dict[str, Sums], guarantees: Guarantees, name: str) -> dict[str, GroupTest]:
    """No party holds every site's rows to permute, so the verdict rests on the sums alone."""
    calibration = guarantees.calibrations[name]
    alpha = guarantees.alpha
    by_site = pd.DataFrame({site: each["methods"][name] for site, each in sums.items()})
    by_group = by_site if calibration.method.promises_each_group else pd.DataFrame({EVERYONE: by_site.sum(axis=1)})
    return {
        calibration.method.group_name(group): from_sums(by_group[group].covered, by_group[group].patients, alpha)
        for group in calibration.promised(alpha)
        if group in by_group
    }


def _method_metrics(sites: Collection[Sums], name: str, gain: Gain) -> dict[str, Any]:
    by_site = pd.DataFrame([site["methods"][name] for site in sites])
    total = by_site.sum()
    lowest = (by_site.covered / by_site.patients).min()
    narrowing = Gain.pooled([site["narrowing"][name] for site in sites], by_site.patients)
    return {
        **with_bounds(total.covered / total.patients, total.patients),
        "miss_rate": 1 - total.covered / total.patients,
        "mean_area": total.area / total.patients,
        "beats_baseline": gain.is_shown and narrowing.is_shown,
        "lowest_coverage": lowest,
        "fsc": lowest,
        "area_ratio": total.area / (total.mask_area or np.nan),
        "val_mean_area": total.val_area / total.val_patients,
    }

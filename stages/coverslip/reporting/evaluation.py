"""Judge models on the test part."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.unit_words import counted
from coverslip.conformal import Rows, audit, calibrate, sweep
from coverslip.conformal.figures import size_name
from coverslip.inference.answers import answer_columns, guarantee_columns, review
from coverslip.inference.guarantees import Guarantees, group_columns
from coverslip.inference.outputs import Outputs
from coverslip.reporting.baseline import Gain, baseline_outputs
from coverslip.reporting.bootstrap import intervals, resampled_sums
from coverslip.reporting.metrics import SCORING, pk

ALPHAS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
SIZES = ("mean_size", "mean_width", "mean_area")
TRACKED_FOR_A_METHOD = (
    *("verdict", "verdict_group", "patients_needed", "coverage", "coverage_low", "coverage_high", "miss_rate"),
    *(*SIZES, "beats_baseline", "lowest_coverage", "fsc", "ssc", "single_share", "single_accuracy"),
    *("area_ratio", "false_mass", "val_mean_size", "val_mean_width", "val_mean_area"),
)


@dataclass(frozen=True)
class Evaluation:
    details: dict[str, Any]  # aggregate numbers only
    cases: pd.DataFrame  # the calibration and test cases, with every method's answer
    terms: pd.DataFrame  # the test cases' terms of the metrics
    draws: pd.DataFrame  # the metrics in each bootstrap draw


def evaluate(outputs: Outputs, guarantees: Guarantees, resplits: int) -> Evaluation:
    scoring, test = SCORING[outputs.facts["task"]], outputs.part("test")
    cases = {part: _case_table(outputs, guarantees, part) for part in ("calibration", "test")}
    cuts = {name: cases["test"][f"{name}.safe_cut"].to_numpy() for name in guarantees.methods if "masks" in test}
    terms = scoring.terms(outputs, test, cuts)
    draws = scoring.table(resampled_sums(terms, test["unit"]))
    validation = scoring.of(scoring.terms(outputs, outputs.part("validation"), {}).sum())
    metrics = scoring.of(terms.sum()) | {f"val_{scoring.main}": validation[scoring.main]}
    if "prediction" in outputs.arrays:
        metrics["pk"] = pk(test["label"].to_numpy(), outputs.arrays["prediction"][test.index])
    by_site = scoring.table(terms.groupby(test["site"]).sum())
    baseline = baseline_outputs(outputs)
    baseline_terms = scoring.terms(baseline, test, {})
    baseline_main = scoring.of(baseline_terms.sum())[scoring.main]
    gains = draws - scoring.table(resampled_sums(baseline_terms, test["unit"]))
    gain = Gain(metrics[scoring.main] - baseline_main, *intervals(gains)[scoring.main])
    details: dict[str, Any] = {
        "baseline": {f"baseline_{scoring.main}": baseline_main, "gain_low": gain.low, "gain_high": gain.high},
        "metrics": metrics | {"unfamiliar": cases["test"]["unfamiliar"].mean()},
        "unfamiliar_level": guarantees.reference.level,
        "intervals": intervals(draws),
        "by_site": by_site.to_dict("index"),
        "site_mean": by_site.mean().to_dict(),
        "site_intervals": {
            site: intervals(scoring.table(resampled_sums(rows, test["unit"]))[[scoring.main]])[scoring.main]
            for site, rows in terms.groupby(test["site"])
        },
        "methods": _method_reports(outputs, guarantees, resplits, terms),
    }
    for name, report in details["methods"].items():
        baseline_size, narrowing = _narrowing(outputs, baseline, guarantees, name)
        report["baseline_size"], report["narrowing"] = baseline_size, narrowing
        report["beats_baseline"] = gain.is_shown and narrowing.is_shown
    if "dice" in terms:
        cases["test"] = cases["test"].join(terms[["false_mass", "missed_mass"]] > 0)
        cases["test"]["dice"] = terms["dice"].where(terms["with_lesion"] > 0)
    return Evaluation(rounded(details), pd.concat(cases.values()), terms, draws)


def _case_table(outputs: Outputs, guarantees: Guarantees, part: str) -> pd.DataFrame:
    cases, rows = outputs.part(part), outputs.rows(part, group_columns(guarantees.methods.values()))
    unfamiliar = guarantees.reference.unfamiliar(outputs.arrays["distance"][cases.index])
    columns: dict[str, Any] = {"part": part}
    if not rows.are_masks:
        columns["label"] = np.array(rows.classes)[rows.labels] if rows.classes else rows.labels
    columns |= answer_columns(rows) | {"unfamiliar": unfamiliar}
    for name, calibration in guarantees.calibrations.items():
        answers = calibration.predict(rows, guarantees.alpha, guarantees.delta)
        columns.setdefault("review", review(rows, answers, unfamiliar))
        covered = np.where(rows.weights > 0, answers.covered(rows), np.nan)
        own = guarantee_columns(rows, answers) | {"covered": covered, "reason": answers.reasons}
        columns |= {f"{name}.{column}": values for column, values in own.items()}
    return cases[["case", "patient", "site", "blur_group"]].assign(**columns)


def _method_reports(outputs: Outputs, guarantees: Guarantees, resplits: int, terms: pd.DataFrame) -> dict[str, Any]:
    methods, alpha, delta = guarantees.methods, guarantees.alpha, guarantees.delta
    groups = group_columns(methods.values())
    validation, calibration, test = (outputs.rows(part, groups) for part in ("validation", "calibration", "test"))
    reports = audit(calibration, test, methods, alpha, delta, resplits)
    for name, report in reports.items():
        coverage, size = sweep(calibration, test, methods[name], ALPHAS)
        sizes = guarantees.calibrations[name].predict(validation, alpha, delta).sizes(validation)
        report |= {
            f"val_{size_name(test)}": _mean(sizes, validation),
            "sweep": {"alpha": ALPHAS, "coverage": coverage.tolist(), "size": size.tolist()},
            "forfeits": methods[name].forfeits,
        }
        if test.are_masks:
            report["area_ratio"] = (report["mean_area"] or math.nan) / (_mean(test.area[:, 0], test) or math.nan)
            report["false_mass"] = terms[f"{name}.false_mass"].mean()
    return reports


def _narrowing(outputs: Outputs, baseline: Outputs, guarantees: Guarantees, name: str) -> tuple[float, Gain]:
    """The mean size of the baseline's answers under the same promise, and how much smaller the model's are."""
    method, levels = guarantees.methods[name], (guarantees.alpha, guarantees.delta)
    groups = group_columns([method])
    own, plain = outputs.rows("test", groups), baseline.rows("test", groups)
    sizes = guarantees.calibrations[name].predict(own, *levels).sizes(own)
    baseline_sizes = calibrate(baseline.rows("calibration", groups), method).predict(plain, *levels).sizes(plain)
    terms = pd.DataFrame({"weight": own.weights, "saved": own.weights * (baseline_sizes - sizes)})
    draws = resampled_sums(terms, pd.Series(own.patients))
    low, high = (draws["saved"] / draws["weight"]).quantile([0.025, 0.975])
    return _mean(baseline_sizes, own), Gain(_mean(baseline_sizes - sizes, own), low, high)


def _mean(values: np.ndarray, rows: Rows) -> float:
    return float(np.average(values, weights=rows.weights)) if rows.weights.any() else math.nan


def differences(evaluations: dict[str, Evaluation], task: str) -> list[dict[str, Any]]:
    """Each model's main metric less each earlier one's, on the same patients, with its interval."""
    scoring, metric, pairs = SCORING[task], SCORING[task].main, []
    for (first, one), (second, other) in combinations(evaluations.items(), 2):
        difference = scoring.of(other.terms.sum())[metric] - scoring.of(one.terms.sum())[metric]
        low, high = intervals((other.draws - one.draws)[[metric]])[metric]
        pairs.append({"model": second, "against": first, "difference": difference, "low": low, "high": high})
    return rounded(pairs)


def tracked(details: dict[str, Any], facts: dict[str, Any], training: dict[str, Any]) -> dict[str, Any]:
    """The few of a model's numbers that DVC tracks: each is a column of `dvc exp show`."""
    methods = {
        name: {key: report[key] for key in TRACKED_FOR_A_METHOD if key in report}
        for name, report in details["methods"].items()
    }
    cohort = {"synthetic": facts["synthetic"], "counted": counted(facts["unit"])}
    return cohort | details["metrics"] | details["baseline"] | training | methods


def rounded(value: Any) -> Any:
    """Plain JSON at four decimals. NaN becomes null, or it would show as changed in every diff."""
    if isinstance(value, dict):
        return {key: rounded(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(member) for member in value]
    if isinstance(value, float | np.floating):
        return round(float(value), 4) + 0.0 if math.isfinite(value) else None
    return value

"""Judge models on the test part."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from coverslip.config.conformal import ConformalSettings
from coverslip.conformal import audit, calibrate, sweep
from coverslip.conformal.coverage import size_name
from coverslip.conformal.resplits import Outcomes, weighted_mean
from coverslip.evaluation.bootstrap import intervals, resampled
from coverslip.evaluation.details import Details, rounded
from coverslip.evaluation.gain import Gain
from coverslip.evaluation.measures import Measures
from coverslip.inference.guarantees import Guarantees, groups_of
from coverslip.inference.outputs import Outputs
from coverslip.tasks import part_class, task_named
from coverslip.tasks.base.evaluation import Evaluating
from coverslip.tasks.base.metrics import Metrics

ALPHAS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


@dataclass(frozen=True)
class Evaluation:
    details: Details
    cases: pd.DataFrame  # the calibration and test cases, with every method's answer
    test: Measures
    validation: Measures


def evaluate(outputs: Outputs, guarantees: Guarantees, settings: ConformalSettings) -> Evaluation:
    facts, main = outputs.facts, task_named(outputs.facts.task).main
    metrics = part_class(facts.task, Metrics)(facts.classes, outputs.answering.positive(settings.positive or []))
    task = part_class(facts.task, Evaluating)(metrics)
    trial = _Trial(outputs, replace(outputs, arrays=task.baseline(outputs)), guarantees)

    test = Measures.of(task, outputs, "test", trial.answers)
    validation = Measures.of(task, outputs, "validation")
    baseline = Measures.of(task, trial.baseline, "test")
    gain = Gain.in_metric(main, test, baseline)
    cases = {part: trial.case_table(part) for part in ("calibration", "test")}
    sites = test.by_site()
    details = {
        "metrics": test.values
        | {f"val_{main}": validation.values[main]}
        | task.further_metrics(outputs, test.cases)
        | {"unfamiliar": cases["test"]["unfamiliar"].mean()},
        "intervals": intervals(test.draws),
        "baseline": {f"baseline_{main}": baseline.values[main], "gain_low": gain.low, "gain_high": gain.high},
        "positive": metrics.named_positive,
        "by_class": _by_class(test),
        "by_site": {name: site.values for name, site in sites.items()},
        "site_mean": pd.DataFrame(site.values for site in sites.values()).mean().to_dict(),
        "site_intervals": {name: intervals(site.draws)[main] for name, site in sites.items()},
        "unfamiliar_level": guarantees.reference.level,
        "methods": trial.reports(test, gain, settings.resplits),
    }
    cases["test"] = cases["test"].join(task.case_columns(test.terms))
    return Evaluation(rounded(details), pd.concat(cases.values()), test, validation)


def _by_class(test: Measures) -> dict[str, list[float]]:
    recalls = test.by_class(np.ones((1, len(test.terms))))
    if recalls.empty:
        return {}
    bounds = intervals(resampled(test.by_class, test.cases["unit"]))
    return {name: [recall, *bounds[name]] for name, recall in recalls.iloc[0].items()}


class _Trial:
    """A model's guarantees on each part, beside those that the baseline gets from the same methods."""

    def __init__(self, outputs: Outputs, baseline: Outputs, guarantees: Guarantees) -> None:
        self.outputs = outputs
        self.baseline = baseline
        self.guarantees = guarantees
        self.groups = groups_of(guarantees.methods.values())
        self.rows = {part: outputs.rows(part, self.groups) for part in ("validation", "calibration", "test")}
        self.answers = {name: guarantees.answers(name, self.rows["test"]) for name in guarantees.methods}

    def case_table(self, part: str) -> pd.DataFrame:
        cases, rows, answering = self.outputs.part(part), self.rows[part], self.outputs.answering
        unfamiliar = self.guarantees.reference.unfamiliar(self.outputs.arrays["distance"][cases.index])
        columns: dict[str, Any] = {"part": part} | answering.truth_columns(rows) | answering.network_columns(rows)
        columns["unfamiliar"] = unfamiliar
        for name, method in self.guarantees.methods.items():
            answers = self.guarantees.answers(name, rows)
            columns.setdefault("review", answering.review(rows, answers, unfamiliar))
            covered = np.where(method.view(rows).weights > 0, answers.covered(rows), np.nan)
            own = answering.guarantee_columns(rows, answers) | {"covered": covered, "reason": answers.reasons}
            columns |= {f"{name}.{column}": values for column, values in own.items()}
        return cases[["case", "patient", "site", "blur_group"]].assign(**columns)

    def reports(self, test: Measures, gain: Gain, resplits: int) -> dict[str, dict[str, Any]]:
        guarantees, rows = self.guarantees, self.rows
        audited = audit(
            rows["calibration"], rows["test"], guarantees.methods, guarantees.alphas, guarantees.delta, resplits
        )
        reports = {}
        for name, method in guarantees.methods.items():
            coverage, size = sweep(rows["calibration"], rows["test"], method, ALPHAS)
            validation = method.view(rows["validation"])
            baseline_size, narrowing = self._against_baseline(name)
            reports[name] = {
                **audited[name],
                f"val_{size_name(validation)}": float(
                    Outcomes.of(guarantees.answers(name, rows["validation"]), validation).mean_size
                ),
                "sweep": {"alpha": ALPHAS, "coverage": coverage.tolist(), "size": size.tolist()},
                "forfeits": method.forfeits,
                "baseline_size": baseline_size,
                "narrowing": narrowing,
                "beats_baseline": gain.is_shown and narrowing.is_shown,
                **test.task.method_metrics(name, rows["test"], self.answers[name], test.terms),
            }
        return reports

    def _against_baseline(self, name: str) -> tuple[float, Gain]:
        """The mean size of the baseline's answers under the same promise, and how much better the model's are."""
        method, alpha = self.guarantees.methods[name], self.guarantees.alphas[name]
        rows = method.view(self.rows["test"])
        sizes = self.answers[name].sizes(rows)
        if method.rules_out:  # clearing that share of all cases by lot keeps the promise too
            return alpha, Gain.in_mean(sizes - alpha, rows)
        known, test = (self.baseline.rows(part, self.groups) for part in ("calibration", "test"))
        baseline_sizes = calibrate(known, method).predict(test, alpha, self.guarantees.delta).sizes(test)
        return float(weighted_mean(baseline_sizes, rows.weights)), Gain.in_mean(_less(baseline_sizes, sizes), rows)


def _less(baseline_sizes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """An unbounded interval gains nothing over another."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(baseline_sizes - sizes, nan=0, posinf=0, neginf=-math.inf)


def differences(evaluations: dict[str, Evaluation]) -> list[dict[str, Any]]:
    """Each model's main metric less each earlier one's, on the same patients, with its interval."""
    pairs = []
    for (first, one), (second, other) in combinations(evaluations.items(), 2):
        gain = Gain.in_metric(task_named(one.test.outputs.facts.task).main, other.test, one.test)
        pairs.append({"model": second, "against": first, "difference": gain.value, "low": gain.low, "high": gain.high})
    return rounded(pairs)

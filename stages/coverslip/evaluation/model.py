"""Judge models on the test part."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from coverslip.conformal import Answers, audit, calibrate
from coverslip.conformal.answers import cleared_among
from coverslip.conformal.assessment import assess
from coverslip.conformal.auditing import at_each_alpha
from coverslip.conformal.coverage import size_name
from coverslip.conformal.report import Report
from coverslip.conformal.resplits import Outcomes, weighted_mean
from coverslip.evaluation.bootstrap import intervals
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
    validation: Measures | None  # none on another cohort


def evaluate(outputs: Outputs, guarantees: Guarantees, resplits: int = 1000) -> Evaluation:
    facts = outputs.facts
    main = task_named(outputs.facts.task).main
    metrics = part_class(facts.task, Metrics)(facts.classes, guarantees.positive)
    task = part_class(facts.task, Evaluating)(metrics)
    parts = _Parts(outputs, replace(outputs, arrays=task.baseline(outputs)), guarantees)

    test = Measures.of(task, outputs, "test", parts.answers)
    validation = (
        Measures.of(task, outputs, "validation", parts.ruled_out("validation")) if "validation" in parts.rows else None
    )
    baseline = Measures.of(task, parts.baseline, "test")
    gain = Gain.in_metric(main, test, baseline)
    tested = parts.case_table("test").join(task.case_columns(test.terms))
    calibrated = [parts.case_table("calibration")] if "calibration" in parts.rows and not facts.out_of_fold else []
    sites = test.by_site()
    slow = test.estimates(test.slow)
    details = {
        "metrics": {
            **test.values,
            **({f"val_{main}": validation.values[main]} if validation else {}),
            **{name: value for name, (value, *_) in slow.items()},
            "unfamiliar": tested["unfamiliar"].mean(),
        },
        "intervals": {name: test.widened(name, bounds) for name, bounds in intervals(test.draws).items()}
        | {name: bounds for name, (_, *bounds) in slow.items()},
        "baseline": {f"baseline_{main}": baseline.values[main], "gain_low": gain.low, "gain_high": gain.high},
        "positive": metrics.named_positive,
        "by_class": {
            name: [recall, *test.widened(f"recall of {name}", bounds)]
            for name, (recall, *bounds) in test.estimates(test.by_class).items()
        },
        "by_site": {name: site.values for name, site in sites.items()},
        "site_mean": pd.DataFrame(site.values for site in sites.values()).mean().to_dict(),
        "site_intervals": {name: site.widened(main, intervals(site.draws)[main]) for name, site in sites.items()},
        "unfamiliar_level": guarantees.reference.level,
        "methods": parts.reports(test, gain, resplits),
    }
    return Evaluation(rounded(details), pd.concat([*calibrated, tested]), test, validation)


class _Parts:
    """A model's guarantees on each part that has cases, beside those that the baseline gets from the same methods."""

    def __init__(self, outputs: Outputs, baseline: Outputs, guarantees: Guarantees) -> None:
        self.outputs = outputs
        self.baseline = baseline
        self.guarantees = guarantees
        self.groups = groups_of(guarantees.methods.values())
        present = [part for part in ("validation", "calibration", "test") if len(outputs.part(part))]
        self.rows = {part: outputs.rows(part, self.groups) for part in present}
        self.answers = {name: guarantees.answers(name, self.rows["test"]) for name in guarantees.methods}

    def ruled_out(self, part: str) -> dict[str, Answers]:
        methods = self.guarantees.methods.items()
        return {name: self.guarantees.answers(name, self.rows[part]) for name, method in methods if method.rules_out}

    def case_table(self, part: str) -> pd.DataFrame:
        cases = self.outputs.part(part)
        rows = self.rows[part]
        answering = self.outputs.answering
        unfamiliar = self.guarantees.reference.unfamiliar(self.outputs.arrays["distance"][cases.index])
        plain = answering.plain_columns(rows, cleared_among(self.ruled_out(part).values(), len(rows)))
        predicted = {_as_predicted(name): values for name, values in plain.items()}
        columns: dict[str, Any] = {"part": part} | answering.truth_columns(rows) | predicted
        columns["unfamiliar"] = unfamiliar
        for name, method in self.guarantees.methods.items():
            answers = self.guarantees.answers(name, rows)
            columns.setdefault("review", answering.review(rows, answers, unfamiliar))
            covered = np.where(method.view(rows).weights > 0, answers.covered(rows), np.nan)
            own = answering.guarantee_columns(rows, answers) | {"covered": covered, "reason": answers.reasons}
            columns |= {f"{name}.{column}": values for column, values in own.items()}
        return cases[["case", "patient", "site", "blur_group"]].assign(**columns)

    def reports(self, test: Measures, gain: Gain, resplits: int) -> dict[str, dict[str, Any]]:
        reports = {}
        rows = self.rows["test"]
        for name, report in self._judged(resplits).items():
            method = self.guarantees.methods[name]
            coverage, size = at_each_alpha(self.guarantees.calibrations[name], rows, ALPHAS)
            baseline_size, narrowing = self._against_baseline(name)
            reports[name] = {
                **report,
                **self._validation_size(name),
                "size_interval": Gain.in_mean(self.answers[name].sizes(rows), method.view(rows))[1:],
                "sweep": {"alpha": ALPHAS, "coverage": coverage.tolist(), "size": size.tolist()},
                "forfeits": method.forfeits,
                "baseline_size": baseline_size,
                "narrowing": narrowing,
                "beats_baseline": gain.is_shown and narrowing.is_shown,
                **test.task.method_metrics(name, rows, self.answers[name], test.terms),
            }
        return reports

    def _judged(self, resplits: int) -> dict[str, Report]:
        """By permutation where that applies, and the calibration rows are at hand."""
        guarantees = self.guarantees
        rows = self.rows
        if "calibration" not in rows or self.outputs.facts.folds or guarantees.are_on_grid:
            return assess(guarantees.calibrations, rows["test"], guarantees.alphas, guarantees.delta)
        return audit(
            rows["calibration"], rows["test"], guarantees.methods, guarantees.alphas, guarantees.delta, resplits
        )

    def _validation_size(self, name: str) -> dict[str, float]:
        if "validation" not in self.rows:
            return {}
        answers = self.guarantees.answers(name, self.rows["validation"])
        rows = self.guarantees.methods[name].view(self.rows["validation"])
        return {f"val_{size_name(rows)}": float(Outcomes.of(answers, rows).mean_size)}

    def _against_baseline(self, name: str) -> tuple[float, Gain]:
        """The mean size of the baseline's answers under the same promise, and how much better the model's are."""
        method = self.guarantees.methods[name]
        alpha = self.guarantees.alphas[name]
        rows = method.view(self.rows["test"])
        sizes = self.answers[name].sizes(rows)
        if method.rules_out:  # clearing that share of all cases by lot keeps the promise too
            return alpha, Gain.in_mean(sizes - alpha, rows)
        plain = self.baseline.rows("test", self.groups)
        baseline_sizes = calibrate(plain, method).predict(plain, alpha).sizes(plain)
        with np.errstate(invalid="ignore"):  # where either interval is unbounded, no gain is counted
            gains = np.nan_to_num(baseline_sizes - sizes, posinf=0, neginf=-math.inf)
        return float(weighted_mean(baseline_sizes, rows.weights)), Gain.in_mean(gains, rows)


def _as_predicted(column: str) -> str:
    """Beside the truth, a bare `lesion` or `area` could be either."""
    return column if column.startswith(("prediction", "prob_")) else f"predicted_{column}"


def differences(evaluations: dict[str, Evaluation]) -> list[dict[str, Any]]:
    """Each model's main metric less each earlier one's, on the same patients, with its interval."""
    pairs = []
    for (first, one), (second, other) in combinations(evaluations.items(), 2):
        gain = Gain.in_metric(task_named(one.test.outputs.facts.task).main, other.test, one.test)
        pairs.append({"model": second, "against": first, "difference": gain.value, "low": gain.low, "high": gain.high})
    return rounded(pairs)

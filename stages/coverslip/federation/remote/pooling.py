"""The tracked metrics and the verdicts, from the sums of one site or of all."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import ModelFacts
from coverslip.conformal import Method
from coverslip.conformal.across_sites import BY_SITE
from coverslip.conformal.coverage import set_report, with_bounds
from coverslip.conformal.resplits import Outcomes
from coverslip.conformal.verdict import GroupTest, from_sums, judge
from coverslip.evaluation.details import rounded, tracked
from coverslip.evaluation.gain import Gain
from coverslip.federation.remote.sums import Ratio, Sums
from coverslip.inference.guarantees import Guarantees
from coverslip.tasks import part_class, task_named
from coverslip.tasks.base.evaluation import Evaluating
from coverslip.tasks.base.metrics import Metrics


def metrics_of(
    sums: dict[str, Sums], guarantees: Guarantees, facts: ModelFacts, training: dict[str, Any]
) -> dict[str, Any]:
    """One model's entry in reports/<study>.json. A headline metric that no sum gives is null."""
    sites = list(sums.values())
    task = task_named(facts.task)
    evaluating = part_class(facts.task, Evaluating)(part_class(facts.task, Metrics)(facts.classes, guarantees.positive))
    test, validation = (_metrics(evaluating, [site[part] for site in sites]) for part in ("test", "validation"))
    metrics = dict.fromkeys(task.headline) | test
    metrics |= {f"val_{task.main}": validation[task.main], "unfamiliar": _ratio(site["unfamiliar"] for site in sites)}
    level, gain = _against_baselines(sites, task.main)
    baseline = {f"baseline_{task.main}": level, "gain_low": gain.low, "gain_high": gain.high}
    verdicts = judge({name: _group_tests(sums, guarantees, name) for name in guarantees.methods}, guarantees.alphas)
    methods = {
        name: verdicts[name] | _method_metrics(sites, name, method, gain) for name, method in guarantees.methods.items()
    }
    return tracked(rounded({"metrics": metrics, "baseline": baseline, "methods": methods}), facts, training)


def _metrics(evaluating: Evaluating, parts: list[Sums]) -> dict[str, float]:
    terms = pd.DataFrame([part["terms"] for part in parts], dtype=float).sum(skipna=False)
    histograms = np.sum([part["histograms"] for part in parts], axis=0)
    return evaluating.from_histograms(histograms) | evaluating.metrics.of(terms)


def _against_baselines(sites: Sequence[Sums], main: str) -> tuple[float, Gain]:
    """Each site is set beside its own baseline, since no party can resample all the patients."""
    table = pd.DataFrame([site["judged"] | site["baseline"] for site in sites], dtype=float).dropna()
    levels = table[f"baseline_{main}"]
    gain = _pooled_gain(zip(table[main] - levels, table["gain_low"], table["gain_high"], strict=True), table["cases"])
    return _ratio(zip(levels * table["cases"], table["cases"], strict=True)), gain


def _pooled_gain(gains: Iterable[Any], weights: Iterable[float]) -> Gain:
    """Over the sites at which it is defined."""
    known = [(Gain(*gain), weight) for gain, weight in zip(gains, weights, strict=True) if weight and None not in gain]
    return Gain.pooled(*zip(*known, strict=True)) if known else Gain(np.nan, np.nan, np.nan)


def _group_tests(sums: dict[str, Sums], guarantees: Guarantees, name: str) -> dict[str, GroupTest]:
    """No party holds every site's rows to permute, so the verdict rests on the sums alone."""
    method = guarantees.methods[name]
    alpha = guarantees.alphas[name]
    groups = guarantees.calibrations[name].promised(alpha)
    if method.promises_each_group and method.group == BY_SITE:
        groups = [site for site in groups if site in sums]
    totals = {group: _added(site["methods"][name]["promised"][group] for site in sums.values()) for group in groups}
    return {method.group_name(group): from_sums(*total, alpha) for group, total in totals.items()}


def _method_metrics(sites: Sequence[Sums], name: str, method: Method, gain: Gain) -> dict[str, Any]:
    own = [site["methods"][name] for site in sites]
    figures = {figure: _ratio(site["ratios"][figure] for site in own) for figure in own[0]["ratios"]}
    coverages = [site["ratios"]["coverage"] for site in own]
    lowest = min((covered / patients for covered, patients in coverages if patients), default=None)
    narrowing = _pooled_gain((site["narrowing"][name] for site in sites), (patients for _, patients in coverages))
    missed = {"risk": "miss_rate", "rule_out": "missed_positive"}.get(method.score)
    return {
        **figures,
        **with_bounds(figures["coverage"], _added(coverages)[1]),
        **({missed: 1 - figures["coverage"]} if missed else {}),
        **(_set_metrics([site["by_set_size"] for site in own]) if own[0]["by_set_size"] else {}),
        "beats_baseline": gain.is_shown and narrowing.is_shown,
        "lowest_coverage": lowest,
        "fsc": lowest,
    }


def _set_metrics(by_site: list[list[Ratio]]) -> dict[str, float | None]:
    """The sets of each size stand as one row."""
    covered, weights = np.sum(by_site, axis=0).T
    shares = np.divide(covered, weights, out=np.zeros_like(covered), where=weights > 0)
    return set_report(Outcomes(weights, shares, weights, 1 + np.arange(len(weights))))


def _added(ratios: Iterable[Ratio]) -> Ratio:
    numerator, denominator = np.reshape(list(ratios), (-1, 2)).sum(axis=0)
    return float(numerator), float(denominator)


def _ratio(ratios: Iterable[Ratio]) -> float:
    numerator, denominator = _added(ratios)
    return numerator / (denominator or np.nan)

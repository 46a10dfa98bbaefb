"""The page's tables, as rows of cells that one macro lays out for any width."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from coverslip.config.split import PARTS
from coverslip.conformal.verdict import explanation
from coverslip.evaluation.details import SIZES
from coverslip.reporting import words
from coverslip.reporting.glossary import Term, label, method_in_words, method_term, term
from coverslip.reporting.page.opening import tone
from coverslip.reporting.results import ModelResults, Results
from coverslip.tasks import part_class
from coverslip.tasks.base.evaluation import Evaluating

LEADING = ("coverage", *SIZES, "lowest_coverage")
FURTHER = ("miss_rate", "missed_positive", "single_share", "single_accuracy", "area_ratio", "false_mass", "fsc", "ssc")
VERDICT = Term(
    "Verdict",
    "“Kept” means that the error is shown to be at most twice what was promised, in every group that the method makes "
    "a promise about. “Broken” means a shortfall that chance does not explain.",
)


class Cell(NamedTuple):
    text: str
    notes: tuple[str, ...] = ()
    path: str = ""  # among the tracked metrics
    tone: str = ""  # of a verdict


Table = dict[Term, dict[Term, Cell]]  # by row, then by column


def cohort_by(results: Results, groups: pd.Series | pd.Categorical, total: bool = False) -> Table:
    cases = results.cohort.cases
    facts = results.cohort.facts

    def count(units: pd.Series) -> Cell:
        shared = units.nunique() < len(units)
        owners = f"of {units.nunique():,} {facts.counted}" if units.nunique() > 1 else "all of one"
        return Cell(f"{len(units):,}", (owners,) if shared else ())

    def row(own: pd.DataFrame) -> dict[Term, Cell]:
        parts = [part for part in PARTS if (cases["part"] == part).any()]
        return {Term(words.part_name(part, facts)): count(own.loc[own["part"] == part, "unit"]) for part in parts}

    table = {Term(str(name)): row(own) for name, own in cases.groupby(groups, observed=False)}
    return table | {Term("All sites together"): row(cases)} if total and len(table) > 1 else table


def cohort_by_site(results: Results) -> Table:
    return cohort_by(results, results.cohort.cases["site"], total=True)


def cohort_by_label(results: Results) -> Table:
    return cohort_by(results, part_class(results.cohort.facts.task, Evaluating).label_groups(results.cohort))


def metrics(results: Results) -> Table:
    """The validation figure, by which models are chosen, follows the main one."""
    main = results.task.main
    known = results.featured.details["metrics"]
    names = dict.fromkeys(name for name in (main, f"val_{main}", *results.task.headline, *known) if name in known)
    return {term(name): {Term(model.name): _metric(model, name) for model in results.ranked} for name in names}


def _metric(model: ModelResults, name: str) -> Cell:
    bounds = model.details["intervals"].get(name, (None, None))
    return Cell(words.shown(model.details["metrics"][name]), _between(*bounds), f"{model.name}.{name}")


def recalls(results: Results) -> Table:
    table: Table = defaultdict(dict)
    for model in results.ranked:
        for name, (recall, *bounds) in model.details["by_class"].items():
            table[Term(name)][Term(model.name)] = Cell(words.shown(recall), _between(*bounds))
    return table


def differences(results: Results) -> Table:
    def row(pair: Mapping[str, Any]) -> dict[Term, Cell]:
        reading = "better" if pair["low"] > 0 else "worse" if pair["high"] < 0 else "no clear difference"
        difference = Cell(words.shown(pair["difference"]), _between(pair["low"], pair["high"]))
        return {Term(f"Difference in {label(results.task.main)}"): difference, Term("Reading"): Cell(reading)}

    pairs = [pair for pair in results.differences if pair["low"] is not None]
    return {Term(f"{pair['model']} against {pair['against']}"): row(pair) for pair in pairs}


def sites(model: ModelResults) -> Table:
    by_site = model.details["by_site"]
    if len(by_site) < 2:
        return {}
    columns = [*by_site.items(), ("Mean over sites", model.details["site_mean"])]
    return {
        Term(label(name)): {Term(site): Cell(words.shown(own[name])) for site, own in columns}
        for name in model.details["site_mean"]
    }


def guarantees(model: ModelResults) -> Iterator[Table]:
    """The verdicts with what each method does, and then their further figures. Ruling out has tables of its own."""
    facts = model.outputs.facts
    leading: dict[bool, Table] = defaultdict(dict)
    further: dict[bool, Table] = defaultdict(dict)
    for name, method in model.guarantees.methods.items():
        heading = Term(name, method_in_words(method, bool(facts.classes)))
        leading[method.rules_out][heading] = {VERDICT: _verdict(model, name)} | _figures(model, name, LEADING)
        further[method.rules_out][Term(name)] = _figures(model, name, FURTHER)
    for kind in leading:
        yield from (leading[kind], further[kind])


def _verdict(model: ModelResults, method: str) -> Cell:
    report = model.details["methods"][method]
    verdict, to_tell, remedy = explanation(report, model.outputs.facts.counted).partition(" to tell: ")
    notes = (remedy, "" if report["beats_baseline"] else words.NOT_BETTER)
    return Cell(verdict + to_tell.rstrip(": "), tuple(filter(None, notes)), f"{model.name}.{method}", tone(report))


def _figures(model: ModelResults, method: str, names: tuple[str, ...]) -> dict[Term, Cell]:
    report: Mapping[str, Any] = model.details["methods"][method]
    notes = {
        "coverage": _between(report["coverage_low"], report["coverage_high"]),
        words.size_of(report): (f"{words.shown(report['baseline_size'])} ignoring the image",),
        "lowest_coverage": (report["lowest_group"] or "",),
    }
    return {
        method_term(name): Cell(words.shown(report[name]), notes.get(name, ()), f"{model.name}.{method}.{name}")
        for name in names
        if name in report
    }


def columns_of(tables: list[Table]) -> list[Term]:
    return list(dict.fromkeys(column for table in tables for row in table.values() for column in row))


def _between(low: float | None, high: float | None) -> tuple[str, ...]:
    return () if low is None else (f"{words.shown(low)} to {words.shown(high)}",)

"""A paper's table: every model's metrics with their intervals."""

import re
from collections.abc import Iterator

import pandas as pd

from coverslip.cohort.units import caveat
from coverslip.conformal.verdict import explanation
from coverslip.reporting import words
from coverslip.reporting.glossary import label, method_term
from coverslip.reporting.results import ModelResults, Results

COLUMNS = ["model", "method", "metric", "value", "low", "high"]


def paper_table(results: Results) -> pd.DataFrame:
    """A row for each figure."""
    return pd.DataFrame([row for model in results.models for row in _rows(model)], columns=COLUMNS)


def _rows(model: ModelResults) -> Iterator[tuple]:
    details = model.details
    for metric, value in details["metrics"].items():
        yield model.name, "", metric, value, *details["intervals"].get(metric, (None, None))
    for name, recall in details["by_class"].items():
        yield model.name, "", f"recall of {name}", *recall
    for method, report in details["methods"].items():
        size = words.size_of(report)
        yield model.name, method, "coverage", report["coverage"], report["coverage_low"], report["coverage_high"]
        yield model.name, method, size, report.get(size), *report["size_interval"]


def markdown_table(results: Results, title: str) -> str:
    """A column for each model."""
    facts = results.cohort.facts
    cells = {}
    for model in results.models:
        cells[model.name] = {
            _heading(method, metric): words.with_interval(*figures) for _, method, metric, *figures in _rows(model)
        }
        for method, report in model.details["methods"].items():
            cells[model.name][_heading(method, "verdict")] = explanation(report, facts.counted)
    table = pd.DataFrame(cells).fillna("").reset_index(names="")
    lines = words.markdown_rows(table.columns, table.to_numpy())
    tested = results.models[0].outputs.part("test")
    note = (
        f"{'Out of fold, on' if facts.out_of_fold else 'On the test part:'} {len(tested):,} cases of "
        f"{tested['unit'].nunique():,} {facts.counted}. In brackets are 95% intervals from resampling {facts.counted}, "
        "and for coverage its one-sided 95% bounds."
    )
    notes = [note, caveat(facts.counted), words.SYNTHETIC if facts.synthetic else ""]
    return "\n\n".join([f"# {words.plain_markdown(title)}", lines, " ".join(filter(None, notes))]) + "\n"


def _heading(method: str, metric: str) -> str:
    if method:
        return f"{method}: {method_term(metric).label.lower()}"
    return re.sub("^recall", "Recall", metric) if metric.startswith("recall of ") else label(metric)

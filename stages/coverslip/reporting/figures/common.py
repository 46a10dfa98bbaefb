"""The figures that every study has."""

from collections.abc import Iterator

import pandas as pd

from coverslip.reporting.figures.canvas import GREY, Drawn, dot_plot, panels, shared_legend, wrapped
from coverslip.reporting.glossary import label
from coverslip.reporting.results import ModelResults, Results

COVERAGE = ("coverage", "coverage_low", "coverage_high")


def comparison(results: Results) -> Drawn:
    main = results.task.main
    rows = []
    for model in results.ranked:
        details = model.details
        rows.append(("all sites", model.name, details["metrics"][main], *details["intervals"][main]))
        if len(details["by_site"]) > 1:
            rows += [
                (site, model.name, metrics[main], *details["site_intervals"][site])
                for site, metrics in details["by_site"].items()
            ]
    table = pd.DataFrame(rows, columns=["site", "model", main, "low", "high"])
    figure, axis = dot_plot(table)
    axis.set_xlabel(label(main))
    caption = f"{label(main)} on the test part, with 95% intervals from resampling {results.cohort.facts.counted}."
    return Drawn("comparison", f"{caption} Further right is better.", figure, table)


def curves(results: Results) -> Drawn:
    by_model = {model.name: model.curves for model in results.ranked if model.curves is not None}
    table = pd.concat(by_model, names=["model"]).reset_index("model").dropna(axis=1, how="all")
    columns = [column for column in table if column == "loss" or column.startswith("val_")]
    figure, axes = panels(len(columns), height=1.9, wide=True)
    handles = {}
    for axis, column in zip(axes, columns, strict=True):
        for name, curve in table.groupby("model", sort=False):
            (handles[name],) = axis.plot(curve["epoch"], curve[column])
        axis.set_title("Loss in training" if column == "loss" else label(column))
        axis.locator_params(nbins=4)
        axis.locator_params(axis="x", integer=True)
    if len(handles) > 1:
        shared_legend(figure, handles)
    caption = "How training went, by epoch or federated round. The loss is the error that training lowers."
    return Drawn("curves", caption, figure, table[["model", "epoch", *columns]])


def against_alpha(model: ModelResults, size_axis: str) -> Drawn:
    sweeps = {name: pd.DataFrame(report["sweep"], dtype=float) for name, report in model.details["methods"].items()}
    table = pd.concat(sweeps, names=["method"]).reset_index("method")
    table["size"] = table["size"].where(table["method"].isin(model.answering_methods))
    figure, (coverage, size) = panels(2)
    handles = {"as promised": coverage.plot([0, 0.5], [1, 0.5], color=GREY, linestyle="--")[0]}
    for name, sweep in table.groupby("method", sort=False):
        (handles[name],) = coverage.plot(sweep["alpha"], sweep["coverage"], marker=".")
        size.plot(sweep["alpha"], sweep["size"], marker=".")
    for axis, shown in ((coverage, "coverage"), (size, size_axis)):
        axis.set(xlabel="promised error rate (alpha)", ylabel=wrapped(shown, 30))
        axis.locator_params(nbins=5)
    shared_legend(figure, handles)
    caption = "What a stricter or looser promise covers, and how large it makes the answers, on the test part."
    return Drawn("alpha", caption, figure, table)


def coverage_by_group(model: ModelResults) -> Iterator[Drawn]:
    """Ruling out makes another promise, and so gets a figure of its own."""
    ruling_out = [name for name in model.guarantees.methods if name not in model.answering_methods]
    for name, methods in (("coverage-by-group", model.answering_methods), ("rule-out-by-group", ruling_out)):
        rows = [
            (f"{grouping}: {group}", method, *(figures[key] for key in COVERAGE))
            for method in methods
            for grouping, groups in model.details["methods"][method]["by_group"].items()
            for group, figures in groups.items()
        ]
        if rows:
            table = pd.DataFrame(rows, columns=["group", "method", *COVERAGE])
            figure, axis = dot_plot(table)
            axis.axvline(1 - model.guarantees.alphas[methods[0]], color=GREY, linestyle="--")
            axis.set_xlabel(f"coverage by {methods[0]}" if len(methods) == 1 else "coverage")
            caption = (
                "Coverage in each group, between its one-sided 95% bounds. The dashed line is the promise, and a bar "
                "that ends to its left is a group that is served worse."
            )
            yield Drawn(name, caption, figure, table)

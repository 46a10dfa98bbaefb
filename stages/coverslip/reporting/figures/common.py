"""The figures that every study has."""

import numpy as np
import pandas as pd

from coverslip.reporting.figures.canvas import BLUE, GREY, RED, Drawn, panels, shared_legend
from coverslip.reporting.results import ModelResults, Results
from coverslip.reporting.words import label

COVERAGE = ("coverage", "coverage_low", "coverage_high")


def comparison(results: Results) -> Drawn:
    main = results.task.main
    rows = []
    for model in results.models:
        details = model.details
        rows.append(("all sites", model.name, details["metrics"][main], *details["intervals"][main]))
        if len(details["by_site"]) > 1:
            rows += [
                (site, model.name, metrics[main], *details["site_intervals"][site])
                for site, metrics in details["by_site"].items()
            ]
    table = pd.DataFrame(rows, columns=["site", "model", main, "low", "high"])
    table = table.astype(dict.fromkeys([main, "low", "high"], float))
    figure, axes = panels(table["site"].nunique(), 4, 1.1 + 0.25 * len(results.models), sharex=True, sharey=True)
    for axis, (site, figures) in zip(axes, table.groupby("site", sort=False), strict=True):
        axis.hlines(figures["model"], figures["low"], figures["high"], BLUE)
        axis.plot(figures[main], figures["model"], "o", color=BLUE)
        axis.set(title=site, xlabel=label(main), ylim=(len(results.models) - 0.5, -0.5))
    caption = f"{label(main)} on the test part, with 95% intervals from resampling {results.cohort.facts.counted}."
    return Drawn("comparison", caption, figure, table)


def curves(results: Results) -> Drawn:
    by_model = {model.name: model.curves for model in results.models if model.curves is not None}
    table = pd.concat(by_model, names=["model"]).reset_index("model")
    columns = [column for column in table if column == "loss" or column.startswith("val_")]
    figure, axes = panels(len(columns), 5, 2.6 + 0.03 * len(results.models))
    for axis, column in zip(axes, columns, strict=True):
        for name, curve in by_model.items():
            axis.plot(curve["epoch"], curve[column], label=name)
        axis.set(title=column, xlabel="epoch or round")
        axis.locator_params(axis="x", integer=True, nbins=5)
    shared_legend(figure, axes[0])
    return Drawn("curves", "Training loss and validation figures by epoch.", figure, table)


def against_alpha(model: ModelResults, size_axis: str) -> Drawn:
    sweeps = {name: pd.DataFrame(report["sweep"], dtype=float) for name, report in model.details["methods"].items()}
    figure, (coverage, size) = panels(2, height=3.2)
    coverage.plot([0, 0.5], [1, 0.5], color=GREY, linestyle="--", label="promised")
    for name, sweep in sweeps.items():
        coverage.plot(sweep["alpha"], sweep["coverage"], marker=".", label=name)
        sizes = sweep["size"] if name in model.answering_methods else sweep["size"] * np.nan  # to keep the colours
        size.plot(sweep["alpha"], sizes, marker=".")
    coverage.set(xlabel="alpha", ylabel="coverage")
    size.set(xlabel="alpha", ylabel=size_axis)
    shared_legend(figure, coverage)
    table = pd.concat(sweeps, names=["method"]).reset_index("method")
    return Drawn("alpha", "What a stricter or looser promise covers and costs, on the test part.", figure, table)


def coverage_by_group(model: ModelResults) -> Drawn:
    rows = [
        {"method": name, "group": f"{column}: {group}"} | figures
        for name, report in model.details["methods"].items()
        for column, groups in report["by_group"].items()
        for group, figures in groups.items()
    ]
    table = pd.DataFrame(rows or None, columns=list(rows[0]) if rows else ["method", "group", *COVERAGE])
    methods = list(model.details["methods"])
    figure, axes = panels(len(methods), 3, 0.8 + 0.18 * table["group"].nunique(), sharex=True, sharey=True)
    for axis, name in zip(axes, methods, strict=True):
        groups = table[table["method"] == name][::-1]
        promised = 1 - model.guarantees.alphas[name]
        colours = [BLUE if coverage >= promised else RED for coverage in groups["coverage"]]
        axis.hlines(groups["group"], groups["coverage_low"], groups["coverage_high"], colours, linewidth=1)
        axis.scatter(groups["coverage"], groups["group"], color=colours, clip_on=False)
        axis.axvline(promised, color=GREY, linestyle="--")
        axis.set(title=name)
    caption = "Coverage by group, between its one-sided 95% bounds. The dashed line is the promise."
    return Drawn("coverage-by-group", caption, figure, table)

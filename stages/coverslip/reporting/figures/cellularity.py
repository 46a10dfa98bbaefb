"""The cellularity study's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coverslip.reporting.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, Drawn, panels
from coverslip.reporting.results import ModelResults, Results

BLUR_COLOURS = {"blurry": ORANGE, "moderate": GREEN, "sharp": BLUE}
MOST_DRAWN = 1500  # patches in a panel; more would only be ink
LEGEND = [
    *(Line2D([], [], color=colour, label=group) for group, colour in BLUR_COLOURS.items()),
    Line2D([], [], color="black", marker=".", linestyle="", label="true score"),
    Line2D([], [], color=RED, marker="x", linestyle="", label="missed"),
]


def of_study(results: Results) -> Iterator[Drawn]:
    return iter(())


def of_model(model: ModelResults) -> Iterator[Drawn]:
    yield from (predicted_against_true(model), intervals(model), intervals_by_patient(model))


def predicted_against_true(model: ModelResults) -> Drawn:
    test = model.test
    figure, (histogram, scatter) = panels(2, height=3.2)
    histogram.hist([test["label"], test["prediction"]], bins=10, range=(0, 1), label=["true", "predicted"])
    histogram.set(xlabel="cellularity", ylabel="patches")
    histogram.legend()
    scatter.plot([0, 1], [0, 1], color=GREY, linestyle="--")
    scatter.plot(test["label"], test["prediction"], ".", color=BLUE, alpha=0.6, rasterized=len(test) > MOST_DRAWN)
    scatter.set(xlabel="true", ylabel="predicted")
    return Drawn("predicted", "Predicted against true scores on the test part.", figure, test[["label", "prediction"]])


def intervals(model: ModelResults) -> Drawn:
    views = [(name, part) for name in model.guarantees.methods for part in ("calibration", "test")]
    figure, axes = panels(len(views), 2, 1.7, sharey=True)
    for axis, (name, part) in zip(axes, views, strict=True):
        _draw(axis, model.cases[model.cases["part"] == part].sort_values("prediction"), name)
        axis.set_title(f"{name}, {part}")
    figure.legend(handles=LEGEND, loc="outside lower center", ncols=len(LEGEND))
    caption = "Each patch's interval, coloured by blur and ordered by prediction, with the misses marked."
    return Drawn("intervals", caption, figure, model.cases)


def intervals_by_patient(model: ModelResults) -> Drawn:
    test = model.test.sort_values(["patient", "prediction"])
    figure, axes = panels(len(model.guarantees.methods), 1, 1.6)
    for axis, name in zip(axes, model.guarantees.methods, strict=True):
        drawn = _draw(axis, test, name)
        axis.vlines(np.flatnonzero(~drawn["patient"].duplicated()) - 0.5, 0, 1, GREY, linestyle=":", linewidth=0.6)
        axis.set_title(name)
    figure.legend(handles=LEGEND, loc="outside lower center", ncols=len(LEGEND))
    caption = "The test part's intervals, patient by patient. One patient's patches tend to be missed together."
    return Drawn("intervals-by-patient", caption, figure, test)


def _draw(axis: Axes, cases: pd.DataFrame, method: str) -> pd.DataFrame:
    """Draws an even sample of the cases, and returns it."""
    cases = cases.iloc[:: 1 + len(cases) // MOST_DRAWN].reset_index()
    for group, colour in BLUR_COLOURS.items():
        rows = cases[cases["blur_group"] == group]
        # One line with gaps is far quicker to draw than a line a patch.
        ends = np.column_stack([rows[f"{method}.lower"], rows[f"{method}.upper"], np.full(len(rows), np.nan)])
        axis.plot(np.repeat(rows.index, 3), ends.ravel(), "-", color=colour, linewidth=1, alpha=0.7)
    missed = cases[f"{method}.covered"] == 0
    axis.plot(cases.loc[~missed, "label"], ".", color="black", markersize=2)
    axis.plot(cases.loc[missed, "label"], "x", color=RED, markersize=4)
    axis.set(xticks=[], yticks=[0, 0.5, 1], xmargin=0.01)
    return cases

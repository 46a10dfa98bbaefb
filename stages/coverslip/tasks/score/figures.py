"""Predicted against true scores, and each case's interval."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coverslip.reporting.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, Drawn, panels, shared_legend, wrapped
from coverslip.reporting.words import significant
from coverslip.tasks.base.figures import Figures

BLUR_COLOURS = {"blurry": ORANGE, "moderate": GREEN, "sharp": BLUE, "unknown": GREY}
MOST_DRAWN = 1500  # cases in a panel; more would only be ink
MARKS = {
    "true score": Line2D([], [], color="black", marker=".", linestyle=""),
    "missed": Line2D([], [], color=RED, marker="x", linestyle=""),
}


class ScoreFigures(Figures):
    size_axis = "mean width"
    miss = "the interval left out the true score"

    def of_model(self) -> Iterator[Drawn]:
        yield from (self.predicted_against_true(), self.intervals(), self.intervals_by_patient())

    def severity(self) -> list[pd.Series]:
        """How far the truth lies outside the interval, and then how far from the prediction."""
        test = self.model.test
        nearest = test["label"].clip(test[f"{self.method}.lower"], test[f"{self.method}.upper"])
        return [(test["label"] - nearest).abs(), (test["label"] - test["prediction"]).abs()]

    def describe(self, case: pd.Series) -> dict[str, str]:
        lower, upper = (significant(case[f"{self.method}.{end}"]) for end in ("lower", "upper"))
        lines = {
            "Truth": significant(case["label"]),
            "Answer": f"{lower} to {upper}",
            "Prediction": significant(case["prediction"]),
        }
        return {name: f"{text} {self.facts.label_unit}".strip() for name, text in lines.items()}

    @cached_property
    def extent(self) -> tuple[float, float]:
        """What the axes span: the declared range, or else the scores seen, with a margin for their intervals."""
        seen = self.model.cases[["label", "prediction"]].to_numpy()
        margin = 0.1 * np.ptp(seen) or 1
        low, high = self.facts.range or (-np.inf, np.inf)
        return max(low, seen.min() - margin), min(high, seen.max() + margin)

    def predicted_against_true(self) -> Drawn:
        test = self.model.test
        unit = f" ({self.facts.label_unit})" if self.facts.label_unit else ""
        figure, (histogram, scatter) = panels(2, height=3.2)
        histogram.hist([test["label"], test["prediction"]], bins=10, range=self.extent, label=["true", "predicted"])
        histogram.set(xlabel=f"score{unit}", ylabel="cases")
        histogram.legend()
        scatter.plot(self.extent, self.extent, color=GREY, linestyle="--")
        scatter.plot(test["label"], test["prediction"], ".", color=BLUE, alpha=0.6, rasterized=len(test) > MOST_DRAWN)
        scatter.set(xlabel=f"true{unit}", ylabel=f"predicted{unit}")
        caption = "Predicted against true scores on the test part. Right answers lie on the diagonal."
        return Drawn("predicted", caption, figure, test[["case", "label", "prediction"]])

    def intervals(self) -> Drawn:
        cases = self.model.cases
        views = [(name, "test") for name in self.model.guarantees.methods]
        views += [(self.method, part) for part in cases["part"].unique() if part != "test"]
        figure, axes = panels(len(views), height=1.6, wide=True, sharey=True)
        tables = []
        for axis, (name, part) in zip(axes, views, strict=True):
            tables.append(self._draw(axis, cases[cases["part"] == part].sort_values("prediction"), name))
            axis.set_title(wrapped(f"{name}, {part}", 36))
        caption = "Each case's interval, coloured by blur and ordered by prediction, with the misses marked."
        return _with_legend(Drawn("intervals", caption, figure, pd.concat(tables)))

    def intervals_by_patient(self) -> Drawn:
        figure, (axis,) = panels(1, height=2.2, wide=True)
        table = self._draw(axis, self.model.test.sort_values(["patient", "prediction"]), self.method)
        axis.vlines(np.flatnonzero(~table["patient"].duplicated()) - 0.5, *self.extent, GREY, ":", linewidth=0.6)
        caption = (
            f"The intervals of {self.method} on the test part, patient by patient. "
            "One patient's images tend to be missed together."
        )
        return _with_legend(Drawn("intervals-by-patient", caption, figure, table))

    def _draw(self, axis: Axes, cases: pd.DataFrame, method: str) -> pd.DataFrame:
        """Draws an even sample of the cases, and returns what it drew."""
        cases = cases.iloc[:: 1 + len(cases) // MOST_DRAWN].reset_index()
        answers = {name: cases[f"{method}.{name}"] for name in ("lower", "upper", "covered")}
        table = cases[["case", "patient", "part", "blur_group", "label"]].assign(method=method, **answers)
        for group, rows in table.groupby("blur_group"):
            ends = rows[["lower", "upper"]].clip(*self.extent).assign(gap=np.nan).to_numpy().ravel()
            # One line with gaps is far quicker to draw than a line a case.
            axis.plot(np.repeat(rows.index, 3), ends, "-", color=BLUR_COLOURS[group], linewidth=1, alpha=0.7)
        missed = table["covered"] == 0
        axis.plot(table.loc[~missed, "label"], ".", color="black", markersize=2)
        axis.plot(table.loc[missed, "label"], "x", color=RED, markersize=4)
        axis.set(xticks=[], xmargin=0.01)
        axis.locator_params(axis="y", nbins=4)
        return table


def _with_legend(drawn: Drawn) -> Drawn:
    present = set(drawn.numbers["blur_group"])
    blur = {group: Line2D([], [], color=colour) for group, colour in BLUR_COLOURS.items() if group in present}
    shared_legend(drawn.figure, blur | MARKS)
    return drawn

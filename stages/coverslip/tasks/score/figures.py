"""Predicted against true scores, and each case's interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coverslip.reporting.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, Drawn, panels
from coverslip.reporting.words import significant
from coverslip.tasks.base.figures import Figures

BLUR_COLOURS = {"blurry": ORANGE, "moderate": GREEN, "sharp": BLUE}
MOST_DRAWN = 1500  # cases in a panel; more would only be ink
LEGEND = [
    *(Line2D([], [], color=colour, label=group) for group, colour in BLUR_COLOURS.items()),
    Line2D([], [], color="black", marker=".", linestyle="", label="true score"),
    Line2D([], [], color=RED, marker="x", linestyle="", label="missed"),
]


class ScoreFigures(Figures):
    size_axis = "mean width"

    def of_model(self) -> Iterator[Drawn]:
        yield from (self.predicted_against_true(), self.intervals(), self.intervals_by_patient())

    def errors(self) -> pd.Series:
        return (self.model.test["prediction"] - self.model.test["label"]).abs()

    def caption(self, case: pd.Series) -> str:
        lower, upper = (case[f"{self.model.default_method}.{end}"] for end in ("lower", "upper"))
        answer = f"predicted {significant(case['prediction'])} ({significant(lower)} to {significant(upper)})"
        return f"true {significant(case['label'])}, {answer} {self.facts.label_unit}".strip()

    @property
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
        return Drawn(
            "predicted", "Predicted against true scores on the test part.", figure, test[["label", "prediction"]]
        )

    def intervals(self) -> Drawn:
        cases = self.model.cases
        views = [(name, part) for name in self.model.guarantees.methods for part in cases["part"].unique()]
        figure, axes = panels(len(views), 2, 1.7, sharey=True)
        for axis, (name, part) in zip(axes, views, strict=True):
            self._draw(axis, cases[cases["part"] == part].sort_values("prediction"), name)
            axis.set_title(f"{name}, {part}")
        figure.legend(handles=LEGEND, loc="outside lower center", ncols=len(LEGEND))
        caption = "Each case's interval, coloured by blur and ordered by prediction, with the misses marked."
        return Drawn("intervals", caption, figure, cases)

    def intervals_by_patient(self) -> Drawn:
        test = self.model.test.sort_values(["patient", "prediction"])
        methods = self.model.guarantees.methods
        figure, axes = panels(len(methods), 1, 1.6)
        for axis, name in zip(axes, methods, strict=True):
            borders = np.flatnonzero(~self._draw(axis, test, name)["patient"].duplicated()) - 0.5
            axis.vlines(borders, *self.extent, GREY, linestyle=":", linewidth=0.6)
            axis.set_title(name)
        figure.legend(handles=LEGEND, loc="outside lower center", ncols=len(LEGEND))
        caption = "The test part's intervals, patient by patient. One patient's images tend to be missed together."
        return Drawn("intervals-by-patient", caption, figure, test)

    def _draw(self, axis: Axes, cases: pd.DataFrame, method: str) -> pd.DataFrame:
        """Draws an even sample of the cases, and returns it."""
        cases = cases.iloc[:: 1 + len(cases) // MOST_DRAWN].reset_index()
        for group, colour in BLUR_COLOURS.items():
            rows = cases[cases["blur_group"] == group]
            ends = rows[[f"{method}.lower", f"{method}.upper"]].clip(*self.extent).assign(gap=np.nan)
            # One line with gaps is far quicker to draw than a line a case.
            axis.plot(np.repeat(rows.index, 3), ends.to_numpy().ravel(), "-", color=colour, linewidth=1, alpha=0.7)
        missed = cases[f"{method}.covered"] == 0
        axis.plot(cases.loc[~missed, "label"], ".", color="black", markersize=2)
        axis.plot(cases.loc[missed, "label"], "x", color=RED, markersize=4)
        axis.set(xticks=[], xmargin=0.01)
        return cases

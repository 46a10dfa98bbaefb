"""Confusion, ROC and calibration curves, set sizes and example cases."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coverslip.conformal import label_scores
from coverslip.formats.names import LABEL_SEPARATOR
from coverslip.reporting.figures.canvas import BLUE, GREY, RED, Drawn, panels, show
from coverslip.tasks.base.figures import Figures

EXAMPLES = 4
CALIBRATION_BINS = 10


class ClassFigures(Figures):
    size_axis = "mean set size"
    noun = "class"

    def of_model(self) -> Iterator[Drawn]:
        yield self.confusion()
        if self.contrasts:
            yield self.roc()
        yield self.calibration()
        if self.model.answering_methods:
            yield from (self.set_sizes(), self.examples())

    @property
    def contrasts(self) -> dict[str, list[str]]:
        """By name, the classes that each ROC curve takes as positive."""
        if positive := self.model.details["positive"]:
            return {" or ".join(positive): positive}
        return {name: [name] for name in self.facts.classes}

    def errors(self) -> pd.Series:
        test = self.model.test
        return 1 - pd.Series([test.at[row, f"prob_{label}"] for row, label in test["label"].items()], test.index)

    def caption(self, case: pd.Series) -> str:
        sets = [case[f"{name}.set"].replace(LABEL_SEPARATOR, ", ") for name in self.model.answering_methods[:1]]
        return ", ".join(
            [f"true {case['label']}", f"predicted {case['prediction']}", *(f"set {held}" for held in sets)]
        )

    def confusion(self) -> Drawn:
        classes = self.facts.classes
        test = self.model.test
        counts = pd.crosstab(test["label"], test["prediction"]).reindex(classes, columns=classes, fill_value=0)
        figure, (axis,) = panels(1, height=3.6)
        axis.pcolormesh(counts, cmap="Blues", vmin=0)
        dark = counts.max(axis=None) / 2
        for (row, column), count in np.ndenumerate(counts):
            axis.text(
                column + 0.5, row + 0.5, count, ha="center", va="center", color="white" if count > dark else "black"
            )
        axis.set_xticks(np.arange(len(classes)) + 0.5, classes, **self.tick_style)
        axis.set_yticks(np.arange(len(classes)) + 0.5, classes)
        axis.set(xlabel=f"predicted {self.noun}", ylabel=f"true {self.noun}", aspect=1, ylim=(len(classes), 0))
        table = counts.add_prefix("predicted_").reset_index()
        return Drawn("confusion", f"The true against the predicted {self.noun}, on the test part.", figure, table)

    @property
    def tick_style(self) -> dict:
        """Long names are slanted, or they would collide."""
        crowded = sum(map(len, self.facts.classes)) > 20
        return {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}

    def roc(self) -> Drawn:
        curves = {name: roc_curve(*self._probability_and_truth(positive)) for name, positive in self.contrasts.items()}
        figure, (axis,) = panels(1, height=3.6)
        axis.plot([0, 1], [0, 1], color=GREY, linestyle="--")
        lines = [axis.plot(1 - curve["specificity"], curve["sensitivity"])[0] for curve in curves.values()]
        axis.set(xlabel="1 - specificity", ylabel="sensitivity", aspect=1)
        axis.legend(lines, list(curves), loc="center left", bbox_to_anchor=(1, 0.5), title="positive")
        table = pd.concat(curves, names=["positive"]).reset_index("positive")
        return Drawn("roc", "The ROC curve on the test part. Nearer the top left corner is better.", figure, table)

    def calibration(self) -> Drawn:
        """Of the positive classes' probability where there are any, and otherwise of the likeliest class's."""
        test = self.model.test
        if positive := self.model.details["positive"]:
            what = f"the probability of {' or '.join(positive)}"
            probability, happened = self._probability_and_truth(positive)
        else:
            what = f"the probability of the predicted {self.noun}"
            probability = test[[f"prob_{name}" for name in self.facts.classes]].max(axis=1)
            happened = test["label"] == test["prediction"]
        bins = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        by_bin = pd.DataFrame({"probability": probability, "observed": happened}).groupby(bins)
        table = by_bin.mean().assign(cases=by_bin.size())
        figure, (axis,) = panels(1, height=3.6)
        axis.plot([0, 1], [0, 1], color=GREY, linestyle="--")
        axis.plot(table["probability"], table["observed"], color=BLUE, linestyle="-")
        axis.scatter(table["probability"], table["observed"], 10 + 120 * table["cases"] / table["cases"].max(), BLUE)
        axis.set(xlabel="predicted probability", ylabel="observed share", aspect=1)
        caption = f"How often {what} came true, on the test part. On the diagonal it can be taken at its word."
        return Drawn("calibration", f"{caption} A larger dot holds more cases.", figure, table)

    def _probability_and_truth(self, positive: list[str]) -> tuple[pd.Series, pd.Series]:
        test = self.model.test
        return test[[f"prob_{name}" for name in positive]].sum(axis=1), test["label"].isin(positive)

    def set_sizes(self) -> Drawn:
        sizes = pd.RangeIndex(1, len(self.facts.classes) + 1, name="set_size")
        sets = {
            name: self.model.test[f"{name}.set"].str.split(LABEL_SEPARATOR) for name in self.model.answering_methods
        }
        counts = {name: members.str.len().value_counts() for name, members in sets.items()}
        table = pd.DataFrame(counts).reindex(sizes).fillna(0).astype(int)
        figure, axes = panels(len(counts), height=1.7, sharex=True, sharey=True)
        for axis, name in zip(axes, counts, strict=True):
            axis.bar(sizes, table[name], color=BLUE)
            axis.set(title=name, xticks=sizes)
        figure.supxlabel("size of the set", size="medium")
        return Drawn("set-sizes", "How many test cases got a set of each size.", figure, table.reset_index())

    def examples(self) -> Drawn:
        """By the first method with a single threshold, from the worst case to the best."""
        model = self.model
        classes = self.facts.classes
        methods = model.guarantees.methods
        name = next((name for name in model.answering_methods if not methods[name].group), model.answering_methods[0])
        scores = pd.DataFrame(label_scores(model.outputs.rows("test"), methods[name]), model.test.index, classes)
        ranked = self.worst_first()
        cases = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, EXAMPLES).astype(int))]
        figure, axes = panels(2 * len(cases), len(cases), 2.1)
        for above, below, (row, case) in zip(axes, axes[len(cases) :], cases.iterrows(), strict=False):
            show(above, self.picture(row), f"true {self.noun} {case['label']}")
            members = case[f"{name}.set"].split(LABEL_SEPARATOR)
            below.bar(
                range(len(classes)), scores.loc[row], color=[BLUE if each in members else GREY for each in classes]
            )
            for threshold in model.guarantees.thresholds(name).values():
                below.axhline(min(threshold, 1), color=RED, linestyle="--")
            below.set_xticks(range(len(classes)), classes, **self.tick_style)
            below.set(title=f"set: {', '.join(members)}", ylim=(0, 1.05))
        caption = f"Each {self.noun}'s {name} score against the threshold (dashed). The blue bars make up the set."
        table = cases[["case", "label", f"{name}.set"]].join(scores.add_prefix("score_"))
        return Drawn("examples", caption, figure, table)


def roc_curve(probability: pd.Series, positive: pd.Series) -> pd.DataFrame:
    """A row for each threshold, at or above which a case is called positive."""
    counts = pd.DataFrame({"sensitivity": positive, "specificity": ~positive}).groupby(probability).sum()[::-1]
    counts = pd.concat([pd.DataFrame(0, [np.inf], counts.columns), counts]).cumsum()
    shares = counts / counts.iloc[-1]
    return shares.assign(specificity=1 - shares["specificity"]).rename_axis("threshold").reset_index()

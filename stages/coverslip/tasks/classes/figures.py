"""Confusion, ROC and calibration curves, set sizes and example cases."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coverslip.formats.names import LABEL_SEPARATOR
from coverslip.reporting.figures.canvas import (
    BLUE,
    GREY,
    LINE_INCHES,
    Drawn,
    lines_in,
    panels,
    shared_legend,
    show,
    wrapped,
)
from coverslip.reporting.words import percent
from coverslip.tasks.base.figures import Figures

EXAMPLES = 4
EXAMPLE_PX = 300
CALIBRATION_BINS = 10


class ClassFigures(Figures):
    size_axis = "mean set size"
    miss = "the answer left out the truth"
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

    def severity(self) -> list[pd.Series]:
        """Among the misses: disease that was called healthy, then the smallest sets, then the furthest."""
        test = self.model.test
        positive = set(self.model.details["positive"])
        answers = test.apply(self.answer, axis=1)
        called_healthy = test["label"].isin(positive) & answers.map(positive.isdisjoint)
        missed = self.missed()
        return [missed & called_healthy, -answers.map(len).where(missed, 0), *self.errors()]

    def errors(self) -> list[pd.Series]:
        """How wrong the network itself is."""
        return [1 - self.probability_of(self.model.test["label"])]

    def probability_of(self, labels: pd.Series) -> pd.Series:
        test = self.model.test
        return pd.Series([test.at[row, f"prob_{label}"] for row, label in labels.items()], labels.index)

    def answer(self, case: pd.Series) -> list[str]:
        """The labels that the method leaves possible."""
        if self.model.answering_methods:
            return case[f"{self.method}.set"].split(LABEL_SEPARATOR)
        ruled_out = self.model.guarantees.methods[self.method].positive if case[f"{self.method}.cleared"] else ()
        return [name for name in self.facts.classes if name not in ruled_out]

    def describe(self, case: pd.Series) -> dict[str, str]:
        answer = self.answer(case)
        prediction = case["prediction"]
        return {
            "Truth": case["label"],
            "Answer": " or ".join(answer) if len(answer) > 1 else f"{answer[0]} alone",
            "Prediction": f"{prediction}, at {percent(round(case[f'prob_{prediction}'], 3))}",
        }

    def confusion(self) -> Drawn:
        classes = self.facts.classes
        test = self.model.test
        counts = pd.crosstab(test["label"], test["prediction"]).reindex(classes, columns=classes, fill_value=0)
        names = [wrapped(name) for name in classes]
        longest = max(len(line) for name in names for line in name.split("\n"))
        crowded = longest * len(classes) > 24
        grid = max(2.0, len(classes) * (0.12 + LINE_INCHES * lines_in(names)))
        margin = 0.7 + 0.09 * longest
        figure, (axis,) = panels(1)
        figure.set_size_inches(max(figure.get_figwidth(), grid + margin), grid + (margin if crowded else 1.2))
        axis.pcolormesh(counts, cmap="Blues", vmin=0)
        dark = counts.max(axis=None) / 2
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > dark else "black"
            axis.text(column + 0.5, row + 0.5, count, ha="center", va="center", color=colour, in_layout=False)
        axis.set_xticks(np.arange(len(classes)) + 0.5, names, rotation=90 if crowded else 0)
        axis.set_yticks(np.arange(len(classes)) + 0.5, names)
        axis.set(xlabel=f"predicted {self.noun}", ylabel=f"true {self.noun}", ylim=(len(classes), 0))
        table = counts.add_prefix("predicted_").reset_index()
        caption = f"The true against the predicted {self.noun}, on the test part. Right answers lie on the diagonal."
        return Drawn("confusion", caption, figure, table)

    def roc(self) -> Drawn:
        curves = {name: roc_curve(*self._probability_and_truth(positive)) for name, positive in self.contrasts.items()}
        figure, (axis,) = panels(1, height=3.3)
        axis.plot([0, 1], [0, 1], color=GREY, linestyle="--")
        lines = {name: axis.plot(1 - curve["specificity"], curve["sensitivity"])[0] for name, curve in curves.items()}
        axis.set(xlabel="1 - specificity", ylabel="sensitivity")
        shared_legend(figure, {f"{name} against the rest": line for name, line in lines.items()})
        table = pd.concat(curves, names=["positive"]).reset_index("positive")
        caption = (
            "The ROC curve on the test part: the positives found against the negatives flagged, at every threshold. "
            "Nearer the top left corner is better."
        )
        return Drawn("roc", caption, figure, table)

    def calibration(self) -> Drawn:
        """Of the positive classes' probability where there are any, and otherwise of the predicted class's."""
        test = self.model.test
        if positive := self.model.details["positive"]:
            what = f"the probability of {' or '.join(positive)}"
            probability, happened = self._probability_and_truth(positive)
        else:
            what = f"the probability of the predicted {self.noun}"
            probability = self.probability_of(test["prediction"])
            happened = test["label"] == test["prediction"]
        bins = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        by_bin = pd.DataFrame({"probability": probability, "observed": happened}).groupby(bins)
        table = by_bin.mean().assign(cases=by_bin.size())
        figure, (axis,) = panels(1, height=3.4)
        axis.plot([0, 1], [0, 1], color=GREY, linestyle="--")
        axis.plot(table["probability"], table["observed"], color=BLUE, linestyle="-")
        axis.scatter(table["probability"], table["observed"], 10 + 120 * table["cases"] / table["cases"].max(), BLUE)
        axis.set(xlabel="predicted probability", ylabel="observed share")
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
        figure, (axis,) = panels(1)
        width = 0.8 / len(counts)
        bars = {
            name: axis.bar(sizes + width * (index + 0.5) - 0.4, table[name], width) for index, name in enumerate(counts)
        }
        axis.set(xlabel="size of the set", ylabel="cases")
        axis.locator_params(integer=True, nbins=6)
        shared_legend(figure, bars)
        caption = "How many cases got a set of each size, on the test part. Smaller sets say more."
        return Drawn("set-sizes", caption, figure, table.reset_index())

    def examples(self) -> Drawn:
        classes = self.facts.classes
        columns = [f"prob_{name}" for name in classes]
        ranked = self.worst_first()
        cases = ranked.iloc[np.unique((np.linspace(0, 1, EXAMPLES) ** 2 * (len(ranked) - 1)).astype(int))]
        pictures = [picture for row in cases.index if (picture := self.picture(row)) is not None]
        names = [wrapped(name) for name in classes]
        titles = [wrapped(f"truth: {label}", 16) for label in cases["label"]]
        heights = [1.6] * bool(pictures) + [0.4 + len(classes) * (0.04 + LINE_INCHES * lines_in(names))]
        figure, axes = panels(len(heights) * len(cases), len(cases), height_ratios=heights)
        figure.set_figheight(sum(heights) + 0.4 + LINE_INCHES * lines_in(titles))
        for axis, picture in zip(axes, pictures, strict=False):
            show(axis, picture, pixels=EXAMPLE_PX)
        for top, axis, title, (_, case) in zip(axes, axes[-len(cases) :], titles, cases.iterrows(), strict=False):
            colours = [BLUE if name in self.answer(case) else GREY for name in classes]
            axis.barh(range(len(classes)), case[columns].astype(float), color=colours)
            axis.set(
                xlim=(0, 1.1), xticks=[0, 0.5, 1], yticks=[], ylim=(len(classes) - 0.5, -0.5), xlabel="probability"
            )
            top.set_title(title)
        axes[-len(cases)].set_yticks(range(len(classes)), names)
        caption = (
            f"From the worst case to the best: the probability that the network gives each {self.noun}. "
            f"The blue bars make up the set of {self.method}."
        )
        return Drawn("examples", caption, figure, cases[["case", "label", f"{self.method}.set", *columns]])


def roc_curve(probability: pd.Series, positive: pd.Series) -> pd.DataFrame:
    """A row for each threshold, at or above which a case is called positive."""
    counts = pd.DataFrame({"sensitivity": positive, "specificity": ~positive}).groupby(probability).sum()[::-1]
    counts = pd.concat([pd.DataFrame(0, [np.inf], counts.columns), counts]).cumsum()
    shares = counts / counts.iloc[-1]
    return shares.assign(specificity=1 - shares["specificity"]).rename_axis("threshold").reset_index()

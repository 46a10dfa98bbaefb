"""The grading study's figures."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.images import read_image
from coverslip.conformal import label_scores
from coverslip.reporting.figures.canvas import BLUE, GREY, RED, Drawn, panels, show
from coverslip.reporting.results import ModelResults, Results
from coverslip.slides.mosaic import slide_overview
from coverslip.slides.settings import TileSettings

EXAMPLES = 4


def of_study(results: Results) -> Iterator[Drawn]:
    if not results.cohort.facts["slides"]:
        return
    case = results.cohort.part("train").iloc[0]
    corners, settings = json.loads(case["corners"]), TileSettings(**results.cohort.facts["tiles"])
    figure, (slide, mosaic) = panels(2, height=3.6)
    show(slide, slide_overview(Path(case["slide_file"]), corners, settings), "slide")
    show(mosaic, read_image(case["image"]), "mosaic")
    caption = "A slide with its chosen tiles, and the mosaic that the network sees."
    yield Drawn("mosaic", caption, figure, pd.DataFrame(corners, columns=["x", "y"]))


def of_model(model: ModelResults) -> Iterator[Drawn]:
    yield from (confusion(model), set_sizes(model), examples(model))


def confusion(model: ModelResults) -> Drawn:
    classes = model.outputs.facts["classes"]
    counts = pd.crosstab(model.test["label"], model.test["prediction"]).reindex(classes, columns=classes, fill_value=0)
    figure, (axis,) = panels(1, height=3.6)
    axis.pcolormesh(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max(axis=None) / 2 else "black"
        axis.text(column + 0.5, row + 0.5, count, ha="center", va="center", color=colour)
    axis.set_xticks(np.arange(len(classes)) + 0.5, classes)
    axis.set_yticks(np.arange(len(classes)) + 0.5, classes)
    axis.set(xlabel="predicted grade", ylabel="true grade", aspect=1, ylim=(len(classes), 0))
    return Drawn("confusion", "True against predicted grades on the test part.", figure, counts.reset_index())


def set_sizes(model: ModelResults) -> Drawn:
    sizes = pd.RangeIndex(1, len(model.outputs.facts["classes"]) + 1, name="set_size")
    counts = {
        name: (model.test[f"{name}.set"].str.count(r"\|") + 1).value_counts() for name in model.guarantees.methods
    }
    table = pd.DataFrame(counts).reindex(sizes).fillna(0).astype(int)
    figure, axes = panels(len(counts), height=1.7, sharex=True, sharey=True)
    for axis, name in zip(axes, counts, strict=True):
        axis.bar(sizes, table[name], color=BLUE)
        axis.set(title=name, xticks=sizes)
    figure.supxlabel("grades in the set", size="medium")
    return Drawn("set-sizes", "How many test cases got a set of each size.", figure, table.reset_index())


def examples(model: ModelResults) -> Drawn:
    """By the first method with a single threshold, from the worst case to the best."""
    guarantees, classes = model.guarantees, model.outputs.facts["classes"]
    name = min(guarantees.methods, key=lambda name: bool(guarantees.methods[name].group))
    thresholds = guarantees.calibrations[name].thresholds(guarantees.alpha, guarantees.delta).values()
    scores = pd.DataFrame(label_scores(model.outputs.rows("test"), guarantees.methods[name]), model.test.index, classes)
    ranked = model.worst_first()
    cases = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, EXAMPLES).astype(int))]
    figure, axes = panels(2 * len(cases), len(cases), 2.1)
    for above, below, (row, case) in zip(axes, axes[len(cases) :], cases.iterrows(), strict=False):
        show(above, model.picture(row), f"true grade {case['label']}")
        members = case[f"{name}.set"].split("|")
        below.bar(classes, scores.loc[row], color=[BLUE if grade in members else GREY for grade in classes])
        for threshold in thresholds:
            below.axhline(min(threshold, 1), color=RED, linestyle="--")
        below.set(title=f"set: {', '.join(members)}", xlabel="grade", ylim=(0, 1.05))
    caption = f"Each grade's {name} score against the threshold (dashed). The blue grades make up the set."
    return Drawn("examples", caption, figure, cases[["case", "label", f"{name}.set"]].join(scores.add_prefix("score_")))

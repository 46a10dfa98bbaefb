"""How the sites differ, the spread of Dice, and masks beside their images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coverslip.formats.images import case_image
from coverslip.reporting.figures.canvas import BLUE, Drawn, panels, show
from coverslip.reporting.results import ModelResults, Results
from coverslip.tasks.base.figures import Figures
from coverslip.tasks.mask.evaluation import masks_of
from coverslip.tasks.mask.pixels import overlay

SAMPLED = 100  # images of each site, for its histogram
EXAMPLES = 5


class MaskFigures(Figures):
    size_axis = "safe mask's share of the image"
    picture_key = "Green is the true mask, amber the prediction, and blue the safe mask."

    @classmethod
    def of_study(cls, results: Results) -> Iterator[Drawn]:
        yield sites(results)
        if results.models[0].curves is not None:
            yield boxes(results)

    def of_model(self) -> Iterator[Drawn]:
        yield self.examples()

    def errors(self) -> pd.Series:
        test = self.model.test
        return (1 - test["dice"]).fillna(test["lesion"].astype(float))

    def caption(self, case: pd.Series) -> str:
        return "no lesion" if np.isnan(case["dice"]) else f"Dice {case['dice']:.2f}"

    def picture(self, row: int) -> np.ndarray:
        rgb, truth, logits = masks_of(self.model.outputs, row)
        cuts = [self.model.test.at[row, f"{name}.safe_cut"] for name in self.model.answering_methods]
        return overlay(rgb, truth=truth, safe=logits > next(iter(cuts), 0), mask=logits > 0)

    def examples(self) -> Drawn:
        ranked = self.worst_first()
        cases = ranked.iloc[np.unique((np.linspace(0, 1, EXAMPLES) ** 2 * (len(ranked) - 1)).astype(int))]
        figure, axes = panels(3 * len(cases), len(cases), 1.7)
        for column, (row, case) in enumerate(cases.iterrows()):
            rgb, truth, logits = masks_of(self.model.outputs, row)
            image, mask, prediction = axes[column :: len(cases)]
            show(image, rgb, case["site"])
            show(mask, truth * 255, "true mask")
            show(prediction, (logits > 0) * 255, self.caption(case))
        caption = "Image, true mask and prediction, from the worst test case to the best."
        return Drawn("examples", caption, figure, cases[["case", "site", "dice"]])


def sites(results: Results) -> Drawn:
    figure, (greys, balance) = panels(2, height=3)
    rows = []
    for site, cases in results.cohort.cases.groupby("site"):
        sample = cases.iloc[:: 1 + len(cases) // SAMPLED].itertuples()
        counts = np.sum([np.bincount(case_image(case).ravel() // 8, minlength=32) for case in sample], axis=0)
        greys.stairs(counts / counts.sum(), np.arange(33) * 8, label=site)
        shares = {f"grey_{8 * index}": share for index, share in enumerate(counts / counts.sum())}
        rows.append({"site": site, "lesion_share": cases["lesion_share"].mean()} | shares)
    table = pd.DataFrame(rows)
    greys.set(xlabel="grey level", ylabel="share of pixels")
    greys.legend()
    balance.barh(table["site"], table["lesion_share"], color=BLUE)
    balance.set(xlabel="share of pixels that are lesion")
    return Drawn("sites", "How the sites differ in brightness and in class balance.", figure, table)


def _clients(model: ModelResults) -> int:
    return round(model.curves["clients"].max()) if model.curves is not None and "clients" in model.curves else 1


def boxes(results: Results) -> Drawn:
    runs = pd.DataFrame(
        {"model": model.name, "clients": _clients(model)} | {"dice": model.details["metrics"]["dice"]}
        for model in results.models
    )
    figure, (by_image, by_federation) = panels(2, height=max(2.6, 0.8 + 0.22 * len(runs)))
    scores = [model.test["dice"].dropna() for model in results.models]
    by_image.boxplot(scores, orientation="horizontal", tick_labels=runs["model"], flierprops={"marker": "."})
    by_image.set(xlabel="Dice of each test image", ylim=(len(runs) + 0.5, 0.5))
    federations = {clients: rows["dice"].dropna() for clients, rows in runs.groupby("clients")}
    names = [f"{clients} clients" if clients > 1 else "not federated" for clients in federations]
    by_federation.boxplot(list(federations.values()), tick_labels=names)
    by_federation.set(ylabel="Dice of each run")
    return Drawn("boxes", "The spread of Dice over images, and over the runs of each federation.", figure, runs)

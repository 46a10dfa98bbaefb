"""How the sites differ, the spread of Dice, and masks beside their images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coverslip.formats.images import case_image
from coverslip.reporting.figures.canvas import LINE_INCHES, Drawn, lines_in, panels, show, wrapped
from coverslip.reporting.results import ModelResults, Results
from coverslip.reporting.words import percent
from coverslip.tasks.base.figures import Figures
from coverslip.tasks.mask.evaluation import masks_of
from coverslip.tasks.mask.pixels import overlay

SAMPLED = 40  # images of each site, for its histogram
EXAMPLES = 5
EXAMPLE_PX = 260
FALSE_MASS_ERROR = 0.5  # a mask on a lesion-free image ranks beside a Dice of one half


class MaskFigures(Figures):
    size_axis = "safe mask's share of the image"
    miss = "the answer left out most of a lesion"
    picture_key = "Green is the true mask, amber the predicted mask, and blue the safe mask."

    @classmethod
    def of_study(cls, results: Results) -> Iterator[Drawn]:
        if results.has_raw_data:
            yield sites(results)
        if results.models[0].curves is not None:
            yield boxes(results)
        if len(results.models) > 2:
            yield federations(results)

    def of_model(self) -> Iterator[Drawn]:
        if self.model.test["true_lesion"].any():
            yield self.examples()

    def severity(self) -> list[pd.Series]:
        test = self.model.test
        left_out = (1 - test[f"{self.method}.covered"]).where(self.missed(), 0)
        errors = (1 - test["dice"]).fillna(FALSE_MASS_ERROR * test["predicted_lesion"])
        return [left_out, errors, test["predicted_area"]]

    def describe(self, case: pd.Series) -> dict[str, str]:
        if not case["true_lesion"]:
            return {"Truth": "no lesion", "Prediction": "a false mass" if case["predicted_lesion"] else "no lesion"}
        lines = {"Truth": "a lesion", "Dice": f"{case['dice']:.2f}"}
        if self.model.answering_methods:
            lines["In the safe mask"] = percent(round(case[f"{self.method}.covered"], 2))
        return lines

    def picture(self, row: int) -> np.ndarray:
        truth, logits = masks_of(self.model.outputs, row)
        cut = self.model.test.at[row, f"{self.method}.safe_cut"] if self.model.answering_methods else 0
        mask = (logits > 0) & bool(self.model.test.at[row, "predicted_lesion"])
        return overlay(self.image(row, truth.shape), truth=truth, safe=logits > cut, mask=mask)

    def image(self, row: int, shape: tuple[int, ...]) -> np.ndarray:
        """Black in a clone without the raw data, where the outlines can still be drawn."""
        rgb = super().picture(row)
        return np.zeros((*shape[:2], 3), np.uint8) if rgb is None else rgb

    def examples(self) -> Drawn:
        ranked = self.model.test.dropna(subset="dice").sort_values("dice", kind="stable")
        cases = ranked.iloc[np.unique((np.linspace(0, 1, EXAMPLES) ** 2 * (len(ranked) - 1)).astype(int))]
        figure, axes = panels(2 * len(cases), len(cases), 1.5)
        for above, below, (row, case) in zip(axes, axes[len(cases) :], cases.iterrows(), strict=False):
            outlined = self.picture(row)
            show(above, self.image(row, outlined.shape), f"Dice {case['dice']:.2f}", EXAMPLE_PX)
            show(below, outlined, pixels=EXAMPLE_PX)
        caption = f"Images with a lesion, from the worst Dice to the best. {self.picture_key}"
        return Drawn("examples", caption, figure, cases[["case", "dice"]])


def sites(results: Results) -> Drawn:
    rows = []
    for site, cases in results.cohort.cases.groupby("site"):
        sample = cases.iloc[:: 1 + len(cases) // SAMPLED].itertuples()
        counts = np.sum([np.bincount(case_image(case).ravel() // 8, minlength=32) for case in sample], axis=0)
        shares = {f"grey_{8 * index}": share for index, share in enumerate(counts / counts.sum())}
        rows.append({"site": site, "lesion_share": cases["lesion_share"].mean()} | shares)
    table = pd.DataFrame(rows)
    names = [wrapped(site) for site in table["site"]]
    figure, (balance, greys) = panels(2, height=max(2.4, 0.9 + len(names) * (0.05 + LINE_INCHES * lines_in(names))))
    for place, shares in enumerate(table.filter(like="grey_").to_numpy()):
        balance.barh(place, table["lesion_share"][place], color=f"C{place}")
        greys.stairs(shares, np.arange(33) * 8, color=f"C{place}")
    balance.set_yticks(range(len(names)), names)
    balance.set(xlabel="share of pixels that are lesion", ylim=(len(names) - 0.5, -0.5))
    balance.locator_params(axis="x", nbins=4)
    greys.set(xlabel="grey level", ylabel="share of pixels")
    return Drawn("sites", "How the sites differ in the size of their lesions, and in brightness.", figure, table)


def boxes(results: Results) -> Drawn:
    by_model = {model.name: model.test[["case", "dice"]].dropna() for model in results.ranked}
    table = pd.concat(by_model, names=["model"]).reset_index("model")
    caption = "The spread of Dice over the images with a lesion. A box holds the middle half of them."
    return Drawn("boxes", caption, _box_plot(table, "model", "Dice of each image"), table)


def federations(results: Results) -> Drawn:
    table = pd.DataFrame(
        {"model": model.name, "training": _training(model), "dice": model.details["metrics"]["dice"]}
        for model in results.models
    )
    caption = "The spread of Dice over the models that were trained in each way."
    return Drawn("federations", caption, _box_plot(table, "training", "Dice of each model"), table)


def _training(model: ModelResults) -> str:
    clients = model.curves["clients"].max() if model.curves is not None and "clients" in model.curves else 1
    return f"{clients:.0f} clients" if clients > 1 else "not federated"


def _box_plot(table: pd.DataFrame, by: str, meaning: str) -> Figure:
    groups = {wrapped(name, 30): rows["dice"].dropna() for name, rows in table.groupby(by, sort=False)}
    figure, (axis,) = panels(1, height=0.9 + len(groups) * (0.15 + LINE_INCHES * lines_in(groups)), wide=True)
    if groups:
        axis.boxplot(
            list(groups.values()),
            orientation="horizontal",
            tick_labels=list(groups),
            widths=0.5,
            flierprops={"marker": "."},
        )
    axis.invert_yaxis()
    axis.set_xlabel(meaning)
    return figure

"""The segmentation study's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coverslip.cohort.images import read_image
from coverslip.reporting.figures.canvas import BLUE, Drawn, panels, show
from coverslip.reporting.metrics import masks_of
from coverslip.reporting.results import ModelResults, Results

SAMPLED = 100  # images of each site, for its histogram
EXAMPLES = 5


def of_study(results: Results) -> Iterator[Drawn]:
    yield from (sites(results), boxes(results))


def of_model(model: ModelResults) -> Iterator[Drawn]:
    yield examples(model)


def sites(results: Results) -> Drawn:
    figure, (greys, balance) = panels(2, height=3)
    by_site, rows = results.cohort.cases.groupby("site"), []
    for site, cases in by_site:
        sample = cases["image"].iloc[:: 1 + len(cases) // SAMPLED]
        counts = np.sum([np.bincount(read_image(file).ravel() // 8, minlength=32) for file in sample], axis=0)
        greys.stairs(counts / counts.sum(), np.arange(33) * 8, label=site)
        shares = {f"grey_{8 * index}": share for index, share in enumerate(counts / counts.sum())}
        rows.append({"site": site, "lesion_share": cases["lesion_share"].mean()} | shares)
    table = pd.DataFrame(rows)
    greys.set(xlabel="grey level", ylabel="share of pixels")
    greys.legend()
    balance.barh(table["site"], table["lesion_share"], color=BLUE)
    balance.set(xlabel="share of pixels that are lesion")
    return Drawn("sites", "How the sites differ in brightness and in class balance.", figure, table)


def boxes(results: Results) -> Drawn:
    runs = pd.DataFrame(
        {"model": model.name, "clients": results.curves[model.name].get("clients", pd.Series([1])).max()}
        | {"dice": model.details["metrics"]["dice"]}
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


def examples(model: ModelResults) -> Drawn:
    ranked = model.worst_first()
    cases = ranked.iloc[np.unique((np.linspace(0, 1, EXAMPLES) ** 2 * (len(ranked) - 1)).astype(int))]
    figure, axes = panels(3 * len(cases), len(cases), 1.7)
    for column, (row, case) in enumerate(cases.iterrows()):
        rgb, truth, logits = masks_of(model.outputs, row)
        image, mask, prediction = axes[column :: len(cases)]
        show(image, rgb, case["site"])
        show(mask, truth * 255, "true mask")
        show(prediction, (logits > 0) * 255, f"Dice {case['dice']:.2f}" if truth.any() else "no lesion")
    caption = "Image, true mask and prediction, from the worst test case to the best."
    return Drawn("examples", caption, figure, cases[["case", "site", "dice"]])

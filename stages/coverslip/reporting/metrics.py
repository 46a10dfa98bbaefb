"""Each study's metrics, as functions of sums over cases.

Sums add up, so one definition serves a whole test part, one site, a bootstrap draw, and hospitals that share no case.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coverslip.cohort.images import read_image, read_mask
from coverslip.inference.masks import at_size
from coverslip.inference.outputs import Outputs
from coverslip.reporting.masses import has_false_mass, missed_lesions


def pk(truth: np.ndarray, prediction: np.ndarray) -> float:
    """(C + T/2) / (C + D + T) over pairs with different true scores. It ranks pairs, so it is no function of sums."""
    ordered = pairs = 0.0
    lower = np.empty(0)  # sorted predictions for all lower true scores
    for _, group in pd.Series(prediction).groupby(truth):
        values = np.sort(group.to_numpy())
        places = np.searchsorted(lower, values)
        ordered += (places + np.searchsorted(lower, values, side="right")).sum() / 2
        pairs += len(lower) * len(values)
        lower = np.insert(lower, places, values)
    return ordered / pairs if pairs else np.nan


def masks_of(outputs: Outputs, row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A case's image, true mask and logits, all at the image's own size."""
    rgb = read_image(outputs.cases.at[row, "image"])
    truth = read_mask(outputs.cases.at[row, "masks"], rgb.shape)
    return rgb, truth, at_size(outputs.arrays["logits"][row], rgb.shape)


def _moments(truth: pd.Series, answer: np.ndarray) -> pd.DataFrame:
    error = answer - truth
    terms = {"cases": 1, "right": error == 0, "absolute": error.abs(), "squared": error**2}
    return pd.DataFrame(terms | {"y": truth, "y2": truth**2, "p": answer, "p2": answer**2}, dtype=float)


def _grade_terms(outputs: Outputs, cases: pd.DataFrame, cuts: dict[str, np.ndarray]) -> pd.DataFrame:
    return _moments(cases["label"], outputs.arrays["probabilities"][cases.index].argmax(axis=1))


def _score_terms(outputs: Outputs, cases: pd.DataFrame, cuts: dict[str, np.ndarray]) -> pd.DataFrame:
    return _moments(cases["label"], outputs.arrays["prediction"][cases.index].astype(float))


def _mask_terms(outputs: Outputs, cases: pd.DataFrame, cuts: dict[str, np.ndarray]) -> pd.DataFrame:
    terms = []
    for place, row in enumerate(cases.index):
        _, truth, logits = masks_of(outputs, row)
        safe = {f"{name}.false_mass": has_false_mass(logits > cut[place], truth) for name, cut in cuts.items()}
        terms.append(mask_terms(logits > 0, truth) | safe)
    return pd.DataFrame(terms, cases.index, dtype=float)


def mask_terms(mask: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    hit, drawn, real = (int(np.count_nonzero(pixels)) for pixels in (mask & truth, mask, truth))
    missed = missed_lesions(mask, truth)
    return {
        "cases": 1,
        "with_lesion": real > 0,
        "dice": 2 * hit / (drawn + real) if real else 0,
        "hit": hit,
        "drawn": drawn,
        "real": real,
        "pixels": mask.size,
        "false_mass": has_false_mass(mask, truth),
        "false_on_free": drawn > 0 and not real,
        "missed_mass": missed.any(),
        "lesions": len(missed),
        "missed_lesions": missed.sum(),
    }


def _grade_metrics(sums: pd.DataFrame) -> dict[str, pd.Series]:
    by_chance = sums.y2 + sums.p2 - 2 * sums.y * sums.p / sums.cases
    return {"accuracy": sums.right / sums.cases, "qwk": 1 - sums.squared / by_chance}


def _score_metrics(sums: pd.DataFrame) -> dict[str, pd.Series]:
    variation = (sums.y2 - sums.y**2 / sums.cases).round(9)
    return {"r2": 1 - sums.squared / variation, "mae": sums.absolute / sums.cases, "mse": sums.squared / sums.cases}


def _mask_metrics(sums: pd.DataFrame) -> dict[str, pd.Series]:
    either = sums.drawn + sums.real - sums.hit
    iou, background_iou = sums.hit / either, (sums.pixels - either) / (sums.pixels - sums.hit)
    return {
        "dice": sums.dice / sums.with_lesion,
        "missed_lesions": sums.missed_lesions / sums.lesions,
        "pooled_dice": 2 * sums.hit / (sums.drawn + sums.real),
        "accuracy": 1 - (either - sums.hit) / sums.pixels,
        "iou": iou,
        "two_class_iou": (iou + background_iou) / 2,
        "recall": sums.hit / sums.real,
        "false_mass": sums.false_mass / sums.cases,
        "false_mass_lesion_free": sums.false_on_free / (sums.cases - sums.with_lesion),
        "missed_mass": sums.missed_mass / sums.cases,
    }


class Scoring(NamedTuple):
    main: str  # the metric to choose models by
    terms: Callable[[Outputs, pd.DataFrame, dict[str, np.ndarray]], pd.DataFrame]  # a row a case; takes safe cuts
    formulas: Callable[[pd.DataFrame], dict[str, pd.Series]]

    def table(self, sums: pd.DataFrame) -> pd.DataFrame:
        """The metrics for each row of sums; NaN where one is undefined."""
        return pd.DataFrame(self.formulas(sums)).replace([np.inf, -np.inf], np.nan)

    def of(self, sums: Any) -> dict[str, float]:
        """The metrics for one mapping of sums."""
        return self.table(pd.DataFrame([dict(sums)])).iloc[0].to_dict()


SCORING = {
    "grading": Scoring("qwk", _grade_terms, _grade_metrics),
    "cellularity": Scoring("r2", _score_terms, _score_metrics),
    "segmentation": Scoring("dice", _mask_terms, _mask_metrics),
}

"""How well the mask overlaps the true one, and which masses it misses or makes up."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.tasks.base.metrics import Metrics
from coverslip.tasks.mask.masses import has_false_mass, missed_lesions

MASS_TERMS = ("false_mass", "lesion_free", "false_on_free", "missed_mass", "lesions", "missed_lesions")


class MaskMetrics(Metrics):
    # Training sees the masks at the network's input size, and reports take each image's own.
    curves = {"accuracy": "accuracy", "resized_dice": "dice"}

    def terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        masses = list(map(_mass_terms, outputs["logits"] > 0, truth > 0))
        return self.curve_terms(outputs, truth) | {
            name: np.array([case[name] for case in masses]) for name in masses[0]
        }

    def curve_terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        masks = outputs["logits"] > 0
        lesions = truth > 0
        hit, drawn, real = (np.count_nonzero(pixels, axis=(1, 2)) for pixels in (masks & lesions, masks, lesions))
        return {
            "cases": np.ones(len(masks)),
            "with_lesion": real > 0,
            "dice": 2 * hit / np.maximum(drawn + real, 1),
            "hit": hit,
            "drawn": drawn,
            "real": real,
            "pixels": np.full(len(masks), masks[0].size),
        }

    def shares(self) -> dict[str, list[str]]:
        of_all = {"false_mass": ["cases"], "missed_mass": ["cases"]}
        return of_all | {"missed_lesions": ["lesions"], "false_mass_lesion_free": ["lesion_free"]}

    def of_curves(self, sums: Mapping[str, float]) -> dict[str, float]:
        return self.of({**dict.fromkeys(MASS_TERMS, np.nan), **sums})

    def formulas(self, sums: pd.DataFrame) -> dict[str, pd.Series]:
        either = sums.drawn + sums.real - sums.hit
        iou = sums.hit / either
        background_iou = (sums.pixels - either) / (sums.pixels - sums.hit)
        return {
            "dice": sums.dice / sums.with_lesion,
            "missed_lesions": sums.missed_lesions / sums.lesions,
            "pooled_dice": 2 * sums.hit / (sums.drawn + sums.real),
            "accuracy": 1 - (either - sums.hit) / sums.pixels,
            "iou": iou,
            "two_class_iou": (iou + background_iou) / 2,
            "recall": sums.hit / sums.real,
            "false_mass": sums.false_mass / sums.cases,
            "false_mass_lesion_free": sums.false_on_free / sums.lesion_free,
            "missed_mass": sums.missed_mass / sums.cases,
        }


def _mass_terms(mask: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    missed = missed_lesions(mask, truth)
    false_on_free = mask.any() and not truth.any()
    values = (has_false_mass(mask, truth), not truth.any(), false_on_free, missed.any(), len(missed), missed.sum())
    return dict(zip(MASS_TERMS, map(float, values), strict=True))

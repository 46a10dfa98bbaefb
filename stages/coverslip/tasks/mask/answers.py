"""A mask at the image's own size, and a safe mask that holds most of the lesion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from coverslip.conformal import Answers, Rows, mask_curves
from coverslip.core.arrays import Arrays
from coverslip.formats.masks import case_mask
from coverslip.tasks.base.answers import Answering
from coverslip.tasks.mask.pixels import at_size, overlay

WIDE = 3  # times the mask's area
TRUTH_PX = 64  # the side of each true mask's small copy, which shows the baseline where lesions usually lie


class MaskAnswering(Answering):
    inputs = ("missed", "area", "negative")
    promised_to = "{} with a lesion"
    has_pictures = True

    def truth(self, case: Any, shape: tuple[int, ...]) -> np.ndarray:
        return case_mask(case, shape)

    def completed(self, outputs: Arrays, shape: tuple[int, ...], truth: np.ndarray | None = None) -> Arrays:
        logits = at_size(outputs["logits"], shape)
        missed, area = mask_curves(logits, np.zeros(logits.shape, bool) if truth is None else truth)
        outputs = outputs | {"area": area} | self.of_one_network(outputs)
        if truth is None:
            return outputs
        return outputs | {"missed": missed, "truth": at_size(truth.astype(np.float32), (TRUTH_PX, TRUTH_PX)) >= 0.5}

    def of_one_network(self, outputs: Arrays) -> Arrays:
        no_lesion = np.exp(-np.logaddexp(0, np.float64(outputs["logits"].max())))  # 1 - sigmoid, for any logit
        return {"negative": np.asarray(no_lesion)}

    def labels(self, cases: pd.DataFrame) -> pd.Series:
        return cases["lesion_share"] > 0

    def promised(self, cases: pd.DataFrame) -> pd.DataFrame:
        return cases[self.labels(cases)]

    def is_positive(self, cases: pd.DataFrame, positive: Sequence[str]) -> pd.Series:
        return self.labels(cases)

    def truth_columns(self, rows: Rows) -> Arrays:
        return {}

    def network_columns(self, rows: Rows) -> Arrays:
        return {"lesion": rows.area[:, 0] > 0, "area": rows.area[:, 0]}

    def plain_columns(self, rows: Rows, cleared: np.ndarray) -> Arrays:
        """A cleared image gets an empty mask. Its safe mask stays, as that has a promise of its own to keep."""
        return {name: values * ~cleared for name, values in self.network_columns(rows).items()}

    def answer_columns(self, rows: Rows, answers: Answers) -> Arrays:
        return {"safe_cut": answers.cuts, "safe_area": answers.sizes(rows)}

    def vague(self, rows: Rows, answers: Answers) -> np.ndarray:
        return np.where(answers.sizes(rows) > WIDE * rows.area[:, 0], "the safe mask is much larger than the mask", "")

    def pictures(self, rgb: np.ndarray, outputs: Arrays, answers: Answers, cleared: bool) -> Arrays:
        logits = at_size(outputs["logits"], rgb.shape)
        mask = (logits > 0) & (not cleared)
        if answers.cuts is None:
            return {"mask": mask * np.uint8(255), "overlay": overlay(rgb, mask=mask)}
        safe = logits > answers.cuts[0]
        outlined = overlay(rgb, safe=safe, mask=mask)
        return {"mask": mask * np.uint8(255), "safe_mask": safe * np.uint8(255), "overlay": outlined}

"""Masks are judged at each image's own size. The baseline draws one where lesions usually lie."""

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.conformal import Answers, Rows, mask_curves
from coverslip.conformal.answers import cleared_among
from coverslip.core.arrays import Arrays, mask_from_text
from coverslip.core.parallel import thread_map
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.evaluation import Evaluating, repeated
from coverslip.tasks.mask.masses import has_false_mass
from coverslip.tasks.mask.pixels import at_size


class MaskEvaluating(Evaluating):
    among = {"false_on_free": "lesion_free"}

    def terms(self, outputs: Outputs, cases: pd.DataFrame, answers: dict[str, Answers]) -> pd.DataFrame:
        cuts = {name: answer.cuts for name, answer in answers.items() if answer.cuts is not None}
        cleared = cleared_among(answers.values(), len(cases))

        def case_terms(place: int) -> dict[str, float]:
            truth, logits = masks_of(outputs, cases.index[place])
            own = self.metrics.terms({"logits": (logits > 0)[None] & ~cleared[place]}, truth[None])
            safe = {f"{name}.false_mass": has_false_mass(logits > cut[place], truth) for name, cut in cuts.items()}
            return {name: values[0] for name, values in own.items()} | safe

        return pd.DataFrame(list(thread_map(case_terms, range(len(cases)))), cases.index, dtype=float)

    def baseline(self, outputs: Outputs) -> Arrays:
        truths = outputs.arrays["truth"]
        logits = _usual_logits(truths[outputs.part("test").index])
        missed, area = np.array([mask_curves(logits, truth) for truth in truths]).swapaxes(0, 1)
        return {"logits": repeated(logits, len(truths)), "missed": missed, "area": area}

    def case_columns(self, terms: pd.DataFrame) -> pd.DataFrame:
        has_lesion = terms["with_lesion"] > 0
        truth = pd.DataFrame({"true_lesion": has_lesion, "true_area": terms["real"] / terms["pixels"]})
        return truth.join(terms[["false_mass", "missed_mass"]] > 0).assign(dice=terms["dice"].where(has_lesion))

    @staticmethod
    def label_groups(cohort: Cohort) -> pd.Categorical:
        return pd.Categorical.from_codes((cohort.cases["lesion_share"] > 0).astype(int), ["no lesion", "lesion"])

    def method_ratios(
        self, name: str, rows: Rows, answers: Answers, terms: pd.DataFrame
    ) -> dict[str, tuple[float, float]]:
        if answers.cuts is None:
            return {}
        areas = (rows.weights @ answers.sizes(rows), rows.weights @ rows.area[:, 0])
        return {"area_ratio": areas, "false_mass": (terms[f"{name}.false_mass"].sum(), len(terms))}


def masks_of(outputs: Outputs, row: int) -> tuple[np.ndarray, np.ndarray]:
    """A case's true mask and logits, both at the image's own size."""
    truth = mask_from_text(outputs.cases.at[row, "true_mask"])
    return truth, at_size(outputs.arrays["logits"][row], truth.shape)


def _usual_logits(truths: np.ndarray) -> np.ndarray:
    """The logarithm of how often a lesion lies at each place, shifted so that the mask gives these the best Dice."""
    lesions = truths[truths.any(axis=(1, 2))]
    frequency = (lesions.sum(axis=0) + 0.1) / (len(lesions) + 1)

    def overlap(level: float) -> float:
        mask = frequency > level
        return ((mask & lesions).sum(axis=(1, 2)) / (mask.sum() + lesions.sum(axis=(1, 2)))).sum()

    best_level = max(np.linspace(0.05, 0.95, 19) * frequency.max(), key=overlap)
    return np.log(frequency / best_level).astype(np.float32)

"""Answers as columns of a table, the same for the pipeline's test cases and for new ones."""

import numpy as np

from coverslip.conformal import Answers, Rows

WIDE_INTERVAL = 0.5  # of the range
WIDE_SAFE_MASK = 3  # times the mask's area

Columns = dict[str, np.ndarray]


def answer_columns(rows: Rows) -> Columns:
    """What the network itself says."""
    if rows.are_masks:
        return {"lesion": rows.area[:, 0] > 0, "area": rows.area[:, 0]}
    if not rows.classes:
        return {"prediction": rows.point}
    probabilities = {f"prob_{name}": values for name, values in zip(rows.classes, rows.probabilities.T, strict=True)}
    return {"prediction": np.array(rows.classes)[rows.probabilities.argmax(axis=1)]} | probabilities


def guarantee_columns(rows: Rows, answers: Answers) -> Columns:
    """The set, the interval, or the safe mask's cut and its share of the image."""
    if rows.are_masks:
        return {"safe_cut": answers.cuts, "safe_area": answers.sizes(rows)}
    if not rows.classes:
        return {"lower": answers.lower, "upper": answers.upper}
    return {"set": np.array(["|".join(np.array(rows.classes)[members]) for members in answers.sets])}


def review(rows: Rows, answers: Answers, unfamiliar: np.ndarray) -> np.ndarray:
    """Why a person should look at each case, or ""."""
    sizes = answers.sizes(rows)
    if rows.are_masks:
        vague, why = sizes > WIDE_SAFE_MASK * rows.area[:, 0], "the safe mask is much larger than the mask"
    elif rows.classes:
        vague, why = sizes > 1, "more than one grade is possible"
    else:
        vague, why = sizes > WIDE_INTERVAL, "the interval spans more than half of the range"
    strange = np.where(unfamiliar, "unlike the training data, so the guarantee may not cover it", "")
    doubts = np.where(answers.reasons != "", answers.reasons, np.where(vague, why, ""))
    return np.array(["; ".join(filter(None, reasons)) for reasons in zip(strange, doubts, strict=True)])

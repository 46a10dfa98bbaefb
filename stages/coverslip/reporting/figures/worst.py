"""A model's worst cases, as the page shows them."""

from typing import Any

import cv2
import numpy as np
import pandas as pd

from coverslip.reporting.figures.canvas import shrunk
from coverslip.reporting.results import data_address
from coverslip.tasks.base.figures import Figures

WORST = 8
THUMBNAIL_PX = 320


def worst_cases(figures: Figures) -> dict[str, Any]:
    missed = figures.missed()
    cases = [
        {
            "case": case["case"],
            "missed": bool(missed[row]),
            "lines": figures.describe(case) | _cleared(figures, case),
            "picture": thumbnail(figures.picture(row)),
        }
        for row, case in figures.worst_first().head(WORST).iterrows()
    ]
    count = f"In {missed.sum():,} of {len(missed):,} cases, {figures.miss}."
    order = "The worst answers come first."
    if missed.any():
        order = "Those come first, under a red line, with the gravest and most confident in front."
    return {"caption": " ".join(filter(None, [count, order, figures.picture_key])), "cases": cases}


def _cleared(figures: Figures, case: pd.Series) -> dict[str, str]:
    methods = figures.model.guarantees.methods
    cleared = any(case[f"{name}.cleared"] for name, method in methods.items() if method.rules_out)
    return {"Ruling out": "cleared as negative"} if cleared else {}


def thumbnail(rgb: np.ndarray | None) -> str | None:
    if rgb is None:
        return None
    small = cv2.cvtColor(shrunk(rgb, THUMBNAIL_PX), cv2.COLOR_RGB2BGR)
    return data_address("image/jpeg", cv2.imencode(".jpg", small)[1].tobytes())

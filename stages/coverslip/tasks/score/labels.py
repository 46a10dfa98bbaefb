"""Scores as written, turned into numbers."""

import math
from typing import Any

import pandas as pd

from coverslip.core.errors import CoverslipError
from coverslip.formats.names import to_number
from coverslip.formats.tables import perhaps_thousands
from coverslip.ingest.entries import Case, Entry
from coverslip.ingest.layouts import labelled_table
from coverslip.ingest.public_layouts import breastpathq, bus_bra_labels
from coverslip.tasks.base.labels import Labels


class ScoreLabels(Labels):
    layouts = (labelled_table, breastpathq, bus_bra_labels)

    def problems(self, entry: Entry) -> list[str]:
        value = to_number(entry.label)
        low, high = self.settings.range or (-math.inf, math.inf)
        if math.isfinite(value) and low <= value <= high:
            return []
        expected = f" from {low:g} to {high:g} (ingest.range)" if self.settings.range else ""
        return [f"its label {entry.label!r} is not a number{expected}"]

    def read(self, cases: list[Case]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        labels = [case.entry.label for case in cases]
        _require_one_reading(pd.Series(labels), self.settings.range)
        facts = {"range": self.settings.range, "label_unit": self.settings.label_unit or ""}
        return {"label": list(map(to_number, labels))}, facts


def _require_one_reading(labels: pd.Series, limits: tuple[float, float] | None) -> None:
    """Only a declared range can tell 1,234 from 1.234, or 50 from 50%."""
    if (not limits or limits[1] >= 1000) and len(unsure := perhaps_thousands(labels)):
        raise CoverslipError(
            f"the label {unsure.iloc[0]!r} could mean decimals or thousands; "
            "write a decimal point and no thousands separator"
        )
    in_percent = labels.str.endswith("%")
    if in_percent.any() and (above_one := labels[~in_percent & (labels.map(to_number) > 1)]).size:
        raise CoverslipError(
            f"the label {labels[in_percent].iloc[0]!r} is read as a share of 1, but {above_one.iloc[0]!r} has no %; "
            "write all labels one way"
        )

"""A network's saved outputs, as calibration and evaluation read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.conformal import Rows
from coverslip.core.errors import CoverslipError

RECORDS, WHITENING, PROBE = "outputs.npy", "whitening.safetensors", "probe.safetensors"
ANSWERED_FROM = ("probabilities", "prediction", "quantile_low", "quantile_high", "missed", "area")


def conformal_rows(outputs: dict[str, np.ndarray], classes: Iterable[str], **known: Any) -> Rows:
    """Outputs [n, ...] by name, with what is `known` of their cases."""
    fields: dict[str, Any] = {name: outputs[name] for name in ANSWERED_FROM if name in outputs}
    if "prediction" in fields:
        fields["limits"] = (0, 1)
    return Rows(**fields, classes=tuple(classes), **known)


@dataclass(frozen=True)
class Outputs:
    cases: pd.DataFrame
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]  # a row a case, read from disk on demand

    @classmethod
    def load(cls, folder: Path) -> Self:
        cohort, records = Cohort.load(folder), np.load(folder / RECORDS, mmap_mode="r")
        return cls(cohort.cases, cohort.facts, {name: records[name] for name in records.dtype.names})

    def part(self, name: str) -> pd.DataFrame:
        """The part's cases, indexed by their rows in `arrays`."""
        return self.cases[self.cases["part"] == (self.facts["calibrates_on"] if name == "calibration" else name)]

    def rows(self, part: str, groups: Iterable[str] = ()) -> Rows:
        """The part for conformal prediction, grouped by site, by blur and by the columns in `groups`."""
        cases = self.part(part)
        columns = {name: name for name in ("site", *groups)} | {"blur": "blur_group"}
        if missing := [column for column in columns.values() if column not in cases]:
            raise CoverslipError(f"a method is grouped by {missing[0]}, but the cohort's cases.csv has no such column")
        return conformal_rows(
            {name: values[cases.index] for name, values in self.arrays.items() if name in ANSWERED_FROM},
            self.facts.get("classes", ()),
            labels=cases["label"] if "label" in cases else cases["lesion_share"] > 0,
            patients=cases["unit"],
            groups={name: cases[column] for name, column in columns.items()},
        )

"""The one table of cases that every stage after ingest works from."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from coverslip.core.files import read_json, write_bytes, write_json

FLOATS = ("label", "blur", "repeats", "lesion_share")


@dataclass
class Cohort:
    cases: pd.DataFrame  # a row a case; text, but for FLOATS and the list of paths in `masks`
    facts: dict[str, Any]  # what holds for the cohort as a whole

    def save(self, folder: Path) -> None:
        cases = self.cases.assign(masks=self.cases["masks"].map(json.dumps)) if "masks" in self.cases else self.cases
        write_bytes(folder / "cases.csv", cases.to_csv(index=False, lineterminator="\n").encode())
        write_json(folder / "facts.json", self.facts)

    @classmethod
    def load(cls, folder: Path) -> Self:
        cases = pd.read_csv(folder / "cases.csv", dtype=str, na_filter=False)
        for column in cases.columns.intersection(FLOATS):
            cases[column] = cases[column].replace("", "nan").astype(float)
        if "masks" in cases:
            cases["masks"] = cases["masks"].map(json.loads)
        return cls(cases, read_json(folder / "facts.json"))

    def part(self, name: str) -> pd.DataFrame:
        return self.cases[self.cases["part"] == name].reset_index(drop=True)

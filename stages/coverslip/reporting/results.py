"""What the earlier stages left for a study, as the figures and the page read it."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.core.files import read_json
from coverslip.core.paths import CALIBRATION, DETAILS
from coverslip.core.stage import Stage
from coverslip.evaluation.details import Details, preferred
from coverslip.formats.tables import csv_text
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs
from coverslip.tasks import Task, task_named

TEXT = ("case", "patient", "site", "review")
FIGURE_INDEX = "index.json"
WORST_CASES = "worst.json"


@dataclass(frozen=True)
class ModelResults:
    name: str
    details: Details
    cases: pd.DataFrame  # calibration and test, indexed by their rows in `outputs`
    outputs: Outputs
    guarantees: Guarantees
    curves: pd.DataFrame | None  # none on another cohort

    @classmethod
    def load(cls, stage: Stage, name: str, details: Details) -> Self:
        outputs = Outputs.load(stage.folder("infer", name))
        guarantees = Guarantees.from_dict(read_json(stage.folder("calibrate", name) / CALIBRATION))
        cases = _read_cases(stage.folder("evaluate") / f"{name}.csv", outputs, guarantees)
        return cls(name, details, cases, outputs, guarantees, pd.read_csv(stage.curves(name)))

    @property
    def test(self) -> pd.DataFrame:
        return self.cases[self.cases["part"] == "test"]

    @property
    def default_method(self) -> str:
        return next(iter(self.guarantees.methods))

    @property
    def answering_methods(self) -> list[str]:
        """Those that give the task's own kind of answer, and do not just rule out."""
        return [name for name, method in self.guarantees.methods.items() if not method.rules_out]


def _read_cases(file: Path, outputs: Outputs, guarantees: Guarantees) -> pd.DataFrame:
    labels = ["label", "prediction"] if outputs.facts.classes else []
    answers = [f"{method}.{column}" for method in guarantees.methods for column in ("set", "reason")]
    text = dict.fromkeys([*TEXT, *labels, *answers], str)
    numbers = pd.read_csv(file, index_col="row", nrows=0).columns.difference(list(text))
    return pd.read_csv(file, index_col="row", dtype=text, keep_default_na=False, na_values=dict.fromkeys(numbers, ""))


@dataclass(frozen=True)
class Results:
    cohort: Cohort
    models: list[ModelResults]
    differences: list[dict[str, Any]]

    @classmethod
    def load(cls, stage: Stage) -> Self:
        evaluated = read_json(stage.folder("evaluate") / DETAILS)
        models = [ModelResults.load(stage, name, details) for name, details in evaluated["models"].items()]
        return cls(Cohort.load(stage.folder("split")), models, evaluated["differences"])

    @property
    def task(self) -> Task:
        return task_named(self.cohort.facts.task)

    @property
    def featured(self) -> ModelResults:
        """The model that validation prefers. The test figures play no part in the choice."""
        name = preferred(self.task, {model.name: model.details["metrics"] for model in self.models})
        return next(model for model in self.models if model.name == name)

    @property
    def has_raw_data(self) -> bool:
        """A clone that only pulled the results has none."""
        first = self.cohort.cases.iloc[0]
        return Path(first.get("slide_file", first["image"])).exists()

    @property
    def ranked(self) -> list[ModelResults]:
        """The featured model first."""
        featured = self.featured
        return sorted(self.models, key=lambda model: model is not featured)

    def test_table(self) -> pd.DataFrame:
        """Every test case, once for each model."""
        tables = {model.name: model.test.drop(columns="part") for model in self.models}
        return pd.concat(tables, names=["model"]).reset_index("model")


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def short_csv(table: pd.DataFrame) -> str:
    """With about seven digits, which is all that a network gives."""
    return csv_text(table.astype(dict.fromkeys(table.select_dtypes(float), "float32")))

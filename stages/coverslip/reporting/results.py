"""What the earlier stages left for a study, as the figures and the page read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.cohort.images import read_image
from coverslip.core.files import read_json
from coverslip.core.stage import Stage
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.masks import overlay
from coverslip.inference.outputs import Outputs
from coverslip.reporting.metrics import SCORING, masks_of

TEXT = ("case", "patient", "site", "review")


@dataclass(frozen=True)
class ModelResults:
    name: str
    details: dict[str, Any]
    cases: pd.DataFrame  # calibration and test, indexed by their rows in `outputs`
    outputs: Outputs
    guarantees: Guarantees

    @property
    def test(self) -> pd.DataFrame:
        return self.cases[self.cases["part"] == "test"]

    @property
    def default_method(self) -> str:
        return next(iter(self.guarantees.methods))

    def worst_first(self) -> pd.DataFrame:
        """The test cases, from the largest error down."""
        test = self.test
        if "dice" in test:
            error = (1 - test["dice"]).fillna(test["lesion"].astype(float))
        elif classes := self.outputs.facts.get("classes"):
            error = (test["prediction"].map(classes.index) - test["label"].map(classes.index)).abs()
        else:
            error = (test["prediction"] - test["label"]).abs()
        return test.loc[error.sort_values(ascending=False, kind="stable").index]

    def picture(self, row: int) -> np.ndarray:
        """A case's image; for segmentation, with the true, the predicted and the safe mask outlined."""
        if "logits" not in self.outputs.arrays:
            return read_image(self.outputs.cases.at[row, "image"])
        rgb, truth, logits = masks_of(self.outputs, row)
        safe = logits > self.test.at[row, f"{self.default_method}.safe_cut"]
        return overlay(rgb, truth=truth, safe=safe, mask=logits > 0)


class Results:
    """Only the models that `evaluate` judged count: a deselected one's folders stay on disk."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.task = stage, stage.study
        self.main = SCORING[self.task].main
        self.cohort = Cohort.load(stage.folder("split"))
        evaluated = read_json(stage.folder("evaluate") / "details.json")
        self.differences = evaluated["differences"]
        self.models = [self._model(name, details) for name, details in evaluated["models"].items()]

    @cached_property
    def curves(self) -> dict[str, pd.DataFrame]:
        return {model.name: pd.read_csv(self.stage.curves(model.name)) for model in self.models}

    def test_table(self) -> pd.DataFrame:
        """Every test case, once for each model."""
        tables = {model.name: model.test.drop(columns="part") for model in self.models}
        return pd.concat(tables, names=["model"]).reset_index("model").round(6)

    def _model(self, name: str, details: dict[str, Any]) -> ModelResults:
        grades = ["label", "prediction"] if self.task == "grading" else []
        answers = [f"{method}.{column}" for method in details["methods"] for column in ("set", "reason")]
        file = self.stage.folder("evaluate") / f"{name}.csv"
        cases = pd.read_csv(file, index_col="row", converters=dict.fromkeys([*TEXT, *grades, *answers], str))
        guarantees = Guarantees.from_dict(read_json(self.stage.folder("calibrate", name) / CALIBRATION))
        return ModelResults(name, details, cases, Outputs.load(self.stage.folder("infer", name)), guarantees)

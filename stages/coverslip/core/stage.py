"""What a stage script starts from: its study and model, its parameters and its folders."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from coverslip.core.collector import spare_the_collector
from coverslip.core.errors import plain_errors
from coverslip.core.params import read_study
from coverslip.core.paths import GENERATED, MODELS, REPORTS
from coverslip.core.settings import for_data


@dataclass(frozen=True)
class Stage:
    study: str
    model: str = ""

    @cached_property
    def params(self) -> dict[str, Any]:
        """The study's section of params.yaml, with the values for phantoms where those are its data."""
        params = read_study(self.study)
        if Path(str(params.get("data"))).resolve() == self.folder("phantoms").resolve():
            return params | {key: for_data(params[key], "phantoms") for key in ("train", "models") if key in params}
        return params

    @property
    def title(self) -> str:
        return str(self.params.get("title") or self.study)

    def folder(self, step: str, model: str = "") -> Path:
        """Where `step` keeps its outputs."""
        return GENERATED / self.study / step / model

    @property
    def reports(self) -> Path:
        return REPORTS / self.study

    @property
    def metrics(self) -> Path:
        return self.reports.with_suffix(".json")

    def curves(self, model: str) -> Path:
        return self.reports / "curves" / f"{model}.csv"

    def model_folder(self, model: str) -> Path:
        return MODELS / self.study / model


def run(main: Callable[[Stage], None]) -> None:
    spare_the_collector()
    parser = argparse.ArgumentParser()
    parser.add_argument("study")
    parser.add_argument("model", nargs="?", default="")
    with plain_errors():
        main(Stage(**vars(parser.parse_args())))

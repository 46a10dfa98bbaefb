"""What a stage script starts from: its study and model, its parameters and its folders."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from ruamel.yaml import YAML, YAMLError

from coverslip.core.errors import CoverslipError, plain_errors

Study = Literal["grading", "cellularity", "segmentation"]
PARAMS = Path("params.yaml")
GENERATED = Path("data/generated")


def read_params(path: Path = PARAMS) -> dict[str, Any]:
    """With the parser that DVC uses, so that both see the same values."""
    try:
        return YAML(typ="safe").load(path) or {}
    except YAMLError as error:
        raise CoverslipError(f"{path} is not valid YAML: {error}") from None


@dataclass(frozen=True)
class Stage:
    study: Study
    model: str = ""

    @cached_property
    def params(self) -> dict[str, Any]:
        """The study's section of params.yaml."""
        return read_params()[self.study]

    def folder(self, step: str, model: str = "") -> Path:
        """Where `step` keeps its outputs."""
        return GENERATED / self.study / step / model

    @property
    def reports(self) -> Path:
        return Path("reports", self.study)

    @property
    def metrics(self) -> Path:
        return self.reports.with_suffix(".json")

    def curves(self, model: str) -> Path:
        return self.reports / "curves" / f"{model}.csv"


def run(main: Callable[[Stage], None]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=get_args(Study))
    parser.add_argument("model", nargs="?", default="")
    with plain_errors():
        main(Stage(**vars(parser.parse_args())))

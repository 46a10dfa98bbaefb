"""Reading params.yaml, as any release wrote it."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from coverslip.core.errors import CoverslipError
from coverslip.core.paths import PARAMS
from coverslip.core.settings import merged

# What each study's name implied in version 0.1.0, whose parameters and model folders do not state it.
IMPLIED_BY_NAME: dict[str, dict[str, Any]] = {
    "grading": {"task": "grades", "title": "Grading"},
    "cellularity": {"task": "score", "title": "Tumour cellularity", "ingest": {"range": [0, 1]}},
    "segmentation": {"task": "mask", "title": "Ultrasound segmentation"},
}


def read_params(path: Path = PARAMS) -> dict[str, Any]:
    """With the parser that DVC uses, so that both see the same values."""
    try:
        params = YAML(typ="safe").load(path) or {}
    except YAMLError as error:
        raise CoverslipError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(params, dict):
        raise CoverslipError(f"{path} must hold a section for each study")
    return params


def read_study(name: str, path: Path = PARAMS) -> dict[str, Any]:
    section = read_params(path).get(name)
    if not isinstance(section, dict):
        raise CoverslipError(f"{path} has no study called {name}")
    return with_implied(name, section)


def with_implied(name: str, section: dict[str, Any]) -> dict[str, Any]:
    return section if "task" in section else merged(IMPLIED_BY_NAME.get(name, {}), section)

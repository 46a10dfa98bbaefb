"""`coverslip add`: write a study of one's own into params.yaml and dvc.yaml. It runs nothing."""

import argparse
import json
from pathlib import Path
from string import Template
from typing import Any

from ruamel.yaml import YAML, YAMLError

from coverslip.checks.parameters import StudyName, check_study
from coverslip.commands.model_options import add_ingest_arguments, ingest_options
from coverslip.core.errors import CoverslipError
from coverslip.core.files import write_bytes
from coverslip.core.params import read_params
from coverslip.core.paths import PARAMS
from coverslip.formats.features import is_feature_file
from coverslip.formats.files import find_files, is_image
from coverslip.project.pipeline import PIPELINE, appended, with_study
from coverslip.project.record import RECORD, Record
from coverslip.tasks import TASKS, recipe_of

# Folders in data/generated/, and words of DVC and YAML.
RESERVED = ("checkpoints", "features", "item", "key", "study", "false", "null", "true")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="letters, digits, _ and -")
    add("--task", required=True, choices=TASKS, help="the kind of answer")
    add("--data", required=True, type=Path, metavar="DIR", help="the cohort's folder")
    add("--title", help="of the report and the model card (default: NAME)")
    add_ingest_arguments(parser)
    add("--classes", nargs="+", metavar="LABEL", help="in order, for grades that are not numbers")
    add("--positive", nargs="+", metavar="LABEL", help="the classes that mean disease; adds the method rule_out")
    add("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the values that a score can take")
    add("--label-unit", metavar="UNIT", help="of a score, such as mm")


def run(arguments: argparse.Namespace) -> None:
    if not (PARAMS.is_file() and PIPELINE.is_file()):
        raise CoverslipError(f"there is no {PARAMS} and {PIPELINE} here; run this in a project's folder")
    name = StudyName.parse({"name": arguments.name}, "add").name
    _require_free(name)
    section = _section(arguments)
    params = appended(PARAMS.read_text("utf-8"), section)
    before = PIPELINE.read_text("utf-8")
    pipeline = with_study(before, name, arguments.task)
    check_study(name, _parsed(params, PARAMS)[name])
    _require_new_stages(_parsed(pipeline, PIPELINE), name)
    write_bytes(PARAMS, params.encode())
    write_bytes(PIPELINE, pipeline.encode())
    _record_pipeline(before.encode())
    print(f"Added {name} to {PARAMS} and {PIPELINE}. Look over its recipe there, then run: dvc repro {name}")


def _require_free(name: str) -> None:
    """In any letter case, since some disks tell none apart."""
    taken = {str(key).casefold() for key in (*read_params(), *read_params(PIPELINE)["stages"], *RESERVED)}
    if name.casefold() in taken:
        raise CoverslipError(f"the name {name} is taken in this project; choose another")


def _section(arguments: argparse.Namespace) -> str:
    """The task's recipe with its comments, filled in. JSON is YAML that needs no thought about quoting."""
    given = {name: getattr(arguments, name) for name in ("classes", "positive", "range", "label_unit")}
    recipe = Template(recipe_of(arguments.task))
    values: dict[str, Any] = given | ingest_options(arguments)
    if unused := [name for name, value in values.items() if value and name not in recipe.get_identifiers()]:
        raise CoverslipError(f"the task {arguments.task} has no use for --{unused[0].replace('_', '-')}")
    values |= {"task": arguments.task, "data": arguments.data.as_posix(), "title": arguments.title or arguments.name}
    if "${" in values["data"]:
        raise CoverslipError("DVC would take the ${ in that folder's name for a variable; rename it")
    filled = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    return recipe.substitute(
        filled,
        name=arguments.name,
        model=_first_model(arguments.data),
        rule_out=", rule_out" if arguments.positive else "",
    )


def _first_model(data: Path) -> str:
    """The tools that extract features leave a few pictures of each slide beside them."""
    files = find_files(data)
    return "attention" if 2 * sum(map(is_feature_file, files)) > sum(map(is_image, files)) else "main"


def _record_pipeline(before: bytes) -> None:
    """So that `coverslip upgrade` does not take the new entries for a user's edit."""
    record = Record.load()
    if RECORD.exists() and record.wrote(PIPELINE.name, before):
        record.with_file(PIPELINE.name, PIPELINE.read_bytes()).save()


def _parsed(text: str, file: Path) -> dict[str, Any]:
    try:
        return YAML(typ="safe").load(text)
    except YAMLError as error:
        raise CoverslipError(f"the study does not fit into {file}, so nothing was changed: {error}") from None


def _require_new_stages(pipeline: dict[str, Any], name: str) -> None:
    if name not in pipeline["stages"]:
        raise CoverslipError(f"{PIPELINE} must end with its stages, so nothing was changed")

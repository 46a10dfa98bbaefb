"""`coverslip upgrade`: bring this project to the installed version. It overwrites no file that its user edited."""

import argparse
import shutil
from pathlib import Path
from typing import Any

from packaging.version import Version
from ruamel.yaml import YAML

from coverslip.checks.parameters import check_study
from coverslip.core.errors import CoverslipError
from coverslip.core.files import write_bytes
from coverslip.core.params import read_params, with_implied
from coverslip.core.paths import PARAMS
from coverslip.project.pipeline import PIPELINE, with_study
from coverslip.project.record import RECORD, Record
from coverslip.project.template import shipped_files
from coverslip.tasks import TASKS

NEW = ".new"  # after the name of an edited file, for the version to merge into it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="list the edited files, and change nothing")


def run(arguments: argparse.Namespace) -> None:
    _require_project()
    studies = {name: with_implied(name, study) for name, study in read_params().items() if isinstance(study, dict)}
    files = shipped_files()
    del files[PARAMS.name]
    files[PIPELINE.name] = _pipeline(files[PIPELINE.name].decode(), studies).encode()
    old = Record.load()
    new = Record.of(files)
    if Version(old.version) > Version(new.version):
        raise CoverslipError(f"this project is of Coverslip {old.version}, and the older {new.version} is installed")

    present = {name: Path(name).read_bytes() for name in {*old.files, *files} - {PARAMS.name} if Path(name).is_file()}
    edited = sorted(
        name for name, content in present.items() if not (old.wrote(name, content) or new.wrote(name, content))
    )
    to_merge = [name for name in edited if name in files and not old.wrote(name, files[name])]
    if not arguments.dry_run:
        for name in present.keys() - {*files, *edited}:
            _remove(Path(name))
        for name, content in files.items():
            if name in to_merge:
                write_bytes(Path(name + NEW), content)
            elif name not in edited and present.get(name) != content:
                write_bytes(Path(name), content)
        new.save()  # last, so that an upgrade that was cut off can simply be run again

    done = "would go" if arguments.dry_run else "went"
    print(f"This project {done} from Coverslip {old.version} to {new.version}, with {PARAMS} as it is.")
    for name in edited:
        print(f"You edited {name}, so it is kept. {_advice(name, files, to_merge)}".strip())
    print(
        *_mistakes(studies),
        "CHANGELOG.md lists the steps that may concern you. Then commit, and run: dvc repro",
        sep="\n",
    )


def _require_project() -> None:
    if not (PARAMS.is_file() and Path("stages/coverslip").is_dir()):
        raise CoverslipError(f"there is no {PARAMS} and stages/coverslip here; run this in a project's folder")
    if not RECORD.exists() and Path("run.py").is_file() and Path("tests/conftest.py").is_file():
        raise CoverslipError("this is a clone of Coverslip itself, which `git pull` upgrades")


def _pipeline(template: str, studies: dict[str, dict[str, Any]]) -> str:
    """The template's own stages, and then those that `coverslip add` would write for each further study."""
    built_in = YAML(typ="safe").load(template)["stages"]
    for name, study in studies.items():
        if name not in built_in and study.get("task") in TASKS:
            template = with_study(template, name, study["task"])
    return template


def _remove(file: Path) -> None:
    """With the folders that it leaves empty, which Python would otherwise still import as packages."""
    if not file.resolve().is_relative_to(Path.cwd().resolve()):
        return
    file.unlink()
    for folder in file.parents[:-1]:
        if any(path.name != "__pycache__" for path in folder.iterdir()):
            break
        shutil.rmtree(folder)


def _advice(name: str, files: dict[str, bytes], to_merge: list[str]) -> str:
    if name not in files:
        return "This version no longer uses it, so your edit has no effect."
    if name in to_merge or Path(name + NEW).exists():
        return f"Merge {name}{NEW} into it before you run anything, and then delete that."
    return ""


def _mistakes(studies: dict[str, dict[str, Any]]) -> list[str]:
    mistakes = []
    for name, study in studies.items():
        try:
            check_study(name, study)
        except CoverslipError as error:
            mistakes.append(f"To mend in {PARAMS}: {error}")
    return mistakes

"""`coverslip init`: make a new project, with its own copy of the library so that DVC can see it change."""

import argparse
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

from coverslip.core.files import atomic_write, require_vacant

LIBRARY = Path(__file__).parents[1]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")


def run(arguments: argparse.Namespace) -> None:
    require_vacant(arguments.folder)
    with atomic_write(arguments.folder) as project:
        shutil.copytree(_template(), project, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(LIBRARY, project / "stages/coverslip", ignore=shutil.ignore_patterns("__pycache__", "template"))
        subprocess.run(["git", "init", "--quiet", project], check=True)
    print(f"Made {arguments.folder}. In it, run: git add . && git commit -m 'Start' && dvc repro")


def _template() -> Path:
    """An installer puts it beside the library, and in an editable install that is not where this file lies."""
    return Path(str(distribution("coverslip").locate_file("coverslip/template")))

"""`coverslip init`: make a new project, with its own copy of the library so that DVC can see it change."""

import argparse
import subprocess
from pathlib import Path

from coverslip.core.files import atomic_write, require_vacant
from coverslip.project.record import Record
from coverslip.project.template import shipped_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")


def run(arguments: argparse.Namespace) -> None:
    require_vacant(arguments.folder)
    files = shipped_files()
    with atomic_write(arguments.folder) as project:
        for name, content in files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_bytes(content)
        Record.of(files).save(project)
        subprocess.run(["git", "init", "--quiet", project], check=True)
    print(f"Made {arguments.folder}. In it, run: git add . && git commit -m 'Start' && dvc repro")

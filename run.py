"""Set up .venv, then run the pipeline, the tests or the benchmarks.

python3 run.py               dvc repro, then the headline metrics
python3 run.py test [ARGS]   ruff, mypy and pytest
python3 run.py bench [NAME]  each benchmark beside its peers
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
VERSION = (ROOT / ".python-version").read_text().strip()  # h5py and others have no builds for a later Python
STUDIES = ("grading", "cellularity", "segmentation")
ON_EVERY_CORE = ("--numprocesses=logical", "--maxprocesses=4", "--dist=loadgroup", "--no-loadscope-reorder")


def python(*arguments: str) -> None:
    """With .venv first on the PATH, because DVC gives each stage whichever Python it finds there."""
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(VENV)}
    if status := subprocess.call([str(BIN / "python"), *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def set_up() -> None:
    """Install again whenever what is asked for has changed, or the last try did not finish."""
    asked = b"".join((ROOT / name).read_bytes() for name in (".python-version", "requirements.txt", "pyproject.toml"))
    done = VENV / f"installed-{hashlib.sha256(asked + bytes(ROOT)).hexdigest()[:16]}"
    if done.exists():
        return
    for earlier in VENV.glob("installed-*"):
        earlier.unlink()
    made = VENV / "pyvenv.cfg"
    by_another_python = made.exists() and f"= {VERSION}." not in made.read_text()
    venv.create(VENV, clear=by_another_python, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--requirement", "requirements.txt")
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--editable", ".")
    done.touch()


def pipeline() -> None:
    python("-m", "dvc", "repro")
    for study in STUDIES:
        python("stages/summary.py", study)
    print(f"\nTo use dvc and coverslip yourself: source {BIN.relative_to(ROOT) / 'activate'}")


def test(*arguments: str) -> None:
    python("-m", "ruff", "check", "run.py", "stages", "tests")
    python("-m", "ruff", "format", "--check", "run.py", "stages", "tests")
    python("-m", "mypy")
    python("-m", "pytest", *ON_EVERY_CORE, *arguments)


def bench(*names: str) -> None:
    python("tests/benchmarks", *names)


def hand_over() -> None:
    """To the Python that the pinned libraries are built for."""
    if not (found := shutil.which(f"python{VERSION}")):
        sys.exit(f"Coverslip's libraries need Python {VERSION}. Install it, and start run.py with it")
    sys.exit(subprocess.call([found, *sys.argv]))


def main(command: str = "", *arguments: str) -> None:
    if not sys.version.startswith(f"{VERSION}."):
        hand_over()
    if command not in ("", "test", "bench"):
        sys.exit(__doc__)
    set_up()
    {"test": test, "bench": bench}.get(command, pipeline)(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])

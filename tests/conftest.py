import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from coverslip.commands.main import main
from project import ROOT, TINY, Project, built_wheel, commit_all, source_repository

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--simulation-runs", type=int, default=40, help="of each world in which verdicts are counted")


@pytest.fixture(scope="session")
def public_data():
    """Real public data, where it lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no public data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return source_repository(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def finished(source, tmp_path_factory):
    """The one tiny run of all three studies, from a wheel. Tests only read it."""
    scratch = tmp_path_factory.mktemp("finished")
    project = Project.installed(built_wheel(source, scratch), scratch)
    project.set(**TINY)
    commit_all(project.folder)
    project.dvc("repro")
    commit_all(project.folder)
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the tiny run, to change."""
    return finished.copy(tmp_path / "project")


@pytest.fixture
def coverslip(monkeypatch):
    """Runs a command in this process, which has torch loaded already."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["coverslip", *map(str, arguments)])
        main()

    return run


@pytest.fixture(scope="session")
def run_stage():
    """Runs a stage's script in this process, without dvc."""

    def run(folder, step, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setattr(sys, "argv", [step, *arguments])
            runpy.run_path(str(ROOT / f"stages/{step}.py"), run_name="__main__")

    return run

import os
import runpy
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from coverslip.commands.main import main
from project import ROOT, TINY, Project, built_wheel, commit_all, source_repository

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

WORKER = "PYTEST_XDIST_WORKER" in os.environ
if WORKER:  # each has one core
    os.environ["OMP_NUM_THREADS"] = "1"

SLOW_FIXTURES = {"browser", "federations", "public_data", "run_stage", "source"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly run go to one worker. While one worker makes the tiny run, the next federates."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("remote" if item.path.parent.name == "remote" else item.path.stem))
        if SLOW_FIXTURES & set(item.fixturenames) or item.get_closest_marker("distributed"):
            item.add_marker(pytest.mark.slow)
    if WORKER:
        first = next((item.path for item in items if "finished" in item.fixturenames), None)
        slow = {item.path for item in items if item.get_closest_marker("slow")}
        items.sort(key=lambda item: (item.path != first, item.path.parent.name != "remote", item.path not in slow))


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
    base = tmp_path_factory.getbasetemp()
    scratch = (base.parent if WORKER else base) / "finished"
    with FileLock(scratch.with_suffix(".lock")):
        if not scratch.exists():
            scratch.mkdir()
            project = Project.installed(built_wheel(source, scratch), scratch)
            project.set(**TINY)
            commit_all(project.folder)
            project.dvc("repro")
            commit_all(project.folder)
    return Project.within(scratch)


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

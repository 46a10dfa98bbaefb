"""A project as a user has it: installed into a fresh environment, made by `coverslip init`, and run by real dvc."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from coverslip.core.params import read_params
from coverslip.core.settings import merged

ROOT = Path(__file__).parents[1]
STUDIES = ("grading", "cellularity", "segmentation")
DEFAULT_MODELS = [("grading", "resnet18"), ("cellularity", "resnet18"), ("segmentation", "central")]
SMALL_NETWORK = {"name": "test_resnet", "pretrained": False}
GIT_USER = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "tests", "EMAIL": "tests@example.org"}.items()
}


def _tiny(patients, **more):
    train = {"epochs": 3, "network": SMALL_NETWORK, "image": {"pixels": 32}, "optimizer": {"lr": 0.003}}
    return merged({"phantoms": {"patients": patients}, "train": train, "conformal": {"resplits": 200}}, more)


TINY = {
    "grading": _tiny(50, models={"resnet18": {"network": SMALL_NETWORK}}),
    "cellularity": _tiny(50, models={"resnet18": {"network": SMALL_NETWORK}}),
    "segmentation": _tiny(120, train={"batch": 4}, conformal={"alpha": 0.2}),
}


def call(*command, cwd=None, env=None, fails=False):
    """The command's output, both streams together."""
    environment = os.environ | GIT_USER | (env or {})
    done = subprocess.run(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode(errors="replace")
    assert bool(done.returncode) == fails, output
    assert "Traceback" not in output, output
    assert "leaked" not in output, output
    return output


def commit_all(folder):
    call("git", "init", "--quiet", cwd=folder)
    call("git", "add", "--all", cwd=folder)
    call("git", "commit", "--quiet", "--allow-empty", "--message", "Save", cwd=folder)


def source_repository(folder):
    """The checkout as it stands, committed or not."""
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    commit_all(folder)
    return folder


@dataclass(frozen=True)
class Project:
    folder: Path
    environment: Path

    @classmethod
    def within(cls, scratch):
        return cls(scratch / "my project", scratch / "environment")

    @classmethod
    def installed(cls, requirement, scratch):
        """The new environment borrows this one's third-party libraries, which would take minutes to install."""
        project = cls.within(scratch)
        venv.create(project.environment, symlinks=True)
        (packages,) = project.environment.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        options = ("--no-deps", "--no-build-isolation", "--ignore-installed", "--no-index")
        call(project.environment / "bin/python", "-m", "pip", "install", *options, requirement)
        call(project.environment / "bin/coverslip", "init", project.folder, cwd=scratch)
        return project

    @property
    def variables(self):
        return {
            "PATH": f"{self.environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(self.folder.parent / "dvc-site-cache"),
            "HF_HUB_OFFLINE": "1",
        }

    def run(self, *command, fails=False):
        return call(*command, cwd=self.folder, env=self.variables, fails=fails)

    def dvc(self, *arguments, fails=False):
        return self.run("python", "-m", "dvc", *arguments, fails=fails)

    def set(self, **changes):
        YAML().dump(merged(read_params(self.folder / "params.yaml"), changes), self.folder / "params.yaml")

    def metrics(self, study):
        return json.loads((self.folder / f"reports/{study}.json").read_text())[study]

    def generated(self, *parts):
        return self.folder.joinpath("data/generated", *parts)

    def copy(self, folder):
        return replace(self, folder=Path(shutil.copytree(self.folder, folder, symlinks=True)))


def built_wheel(source, folder):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=source)
    return next(folder.glob("*.whl"))


def same_figures(on_a_cohort, in_the_pipeline):
    """Verdicts aside, whose tests differ, and but for validation, which another cohort lacks."""
    found, expected = (pd.json_normalize(metrics).iloc[0] for metrics in (on_a_cohort, in_the_pipeline))
    assert set(found.index) == {name for name in expected.index if "val_" not in name}
    # A cases.csv names its patients, and other names make other bootstrap draws.
    others = found.filter(regex="verdict|patients_needed|counted|synthetic|gain_|beats_baseline").index
    assert found.drop(others).to_dict() == pytest.approx(expected[found.index].drop(others).to_dict(), abs=2e-3)

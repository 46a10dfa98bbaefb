"""Which steps an edit reruns, as the stage `environment` tells DVC."""

import shutil
import sys
from modulefinder import ModuleFinder
from pathlib import Path

import pytest

from coverslip.core.fingerprints import FEDERATION, LIBRARY, imported_files, reached
from coverslip.tasks.fingerprints import code_behind
from project import ROOT, STUDIES, call

READS_SLIDES = {"ingest", "tiles", "mosaic"}


def fingerprints_in(folder):
    call(sys.executable, "stages/environment.py", cwd=folder)
    return {(file.parent.name, file.name): file.read_text() for file in folder.glob("data/generated/environment/*/*")}


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "stages", tmp_path / "stages")
    shutil.copy(ROOT / "params.yaml", tmp_path)
    return tmp_path


@pytest.fixture
def changed_by(checkout):
    """The steps of each study whose fingerprints change when a line is added to a file of the library."""
    known = fingerprints_in(checkout)

    def edit(file, line="# an edit"):
        with (checkout / "stages/coverslip" / file).open("a") as code:
            code.write(f"{line}\n")
        before = dict(known)
        known.update(fingerprints_in(checkout))
        changed = [key for key in known if known[key] != before[key]]
        return {study: {step for owner, step in changed if owner == study} for study in STUDIES}

    return edit


def test_an_edit_reaches_only_the_steps_that_could_run_it(changed_by):
    assert changed_by("splitting/parts.py") == {study: {"split"} for study in STUDIES}
    assert changed_by("federation/rules.py")["segmentation"] == {"federation"}
    assert changed_by("slides/reading.py")["grading"] >= READS_SLIDES | {"embed"}
    assert "train" not in changed_by("encoders/modules.py")["grading"]
    assert changed_by(next(LIBRARY.glob("reporting/page/*.jinja")).relative_to(LIBRARY))["grading"] == {"report"}
    for file in ("tasks/__init__.py", "tasks/mask/__init__.py", "tasks/mask/recipe.yaml", "reporting/page/.DS_Store"):
        assert not any(changed_by(file).values())


def test_an_edit_to_a_task_reaches_only_its_studies_and_those_that_build_on_it(changed_by):
    assert changed_by("tasks/mask/sampling.py") == {"grading": set(), "cellularity": set(), "segmentation": {"split"}}
    changed = changed_by("tasks/classes/metrics.py")
    assert changed["grading"] >= {"train", "evaluate"}
    assert not changed["cellularity"] | changed["segmentation"] | (changed["grading"] & READS_SLIDES)


@pytest.mark.parametrize(
    "line", ["from . import new", "from coverslip.splitting.new import X", "import coverslip.splitting.new"]
)
def test_a_new_import_counts_even_inside_a_function(changed_by, line):
    assert not changed_by("splitting/new.py", "X = 1")["grading"]
    changed_by("splitting/parts.py", f"def lazy():\n    {line}")
    assert changed_by("splitting/new.py")["grading"] == {"split"}


@pytest.mark.parametrize("script", sorted(ROOT.glob("stages/*.py")), ids=lambda script: script.stem)
def test_the_code_behind_a_script_holds_all_that_pythons_own_finder_sees(script):
    finder = ModuleFinder([str(ROOT / "stages")], excludes=["coverslip.serving.predictor"])  # of `coverslip.load`
    finder.run_script(str(script))
    seen = {Path(module.__file__) for module in finder.modules.values() if module.__file__}
    watched_apart = {LIBRARY / "__init__.py", LIBRARY / "serving/__init__.py", *LIBRARY.glob("tasks/**/__init__.py")}
    if script.stem == "train":
        watched_apart |= reached(FEDERATION.glob("*.py"), imported_files) - code_behind(script, "mask")
        watched_apart |= code_behind(LIBRARY / "encoders/store.py", "mask")
    assert seen - watched_apart <= code_behind(script, "mask")

"""What dvc.yaml, params.yaml and pyproject.toml declare, held against what the code does."""

import ast
import configparser
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from coverslip.core.fingerprints import imported_names
from coverslip.core.params import read_params
from coverslip.core.settings import merged
from coverslip.tasks import TASKS, fingerprints
from project import ROOT, STUDIES

LIBRARY = ROOT / "stages/coverslip"
ALL_STAGES = {name: stage.get("do", stage) for name, stage in read_params(ROOT / "dvc.yaml")["stages"].items()}
STAGES = {name: stage for name, stage in ALL_STAGES.items() if name.startswith("grading") or name.endswith("_ingest")}
WATCHED_THROUGH = {
    "check/cohort": {"tiles"},
    "check/tiles": {"tiles"},
    "check/words": {"title"},
    "check/models": {"run", "train", "models"},
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
every_stage = pytest.mark.parametrize("name", STAGES)


def script_of(name):
    return ROOT / STAGES[name]["cmd"].split()[1]


def code_behind(script):
    return {file for task in TASKS for file in fingerprints.code_behind(script, task)}


def packages_behind(files):
    return {name.partition(".")[0] for file in files for name in imported_names(file)}


def keys_of(params):
    return [name for key, value in params.items() for name in (key, *(keys_of(value) if type(value) is dict else ()))]


@every_stage
def test_a_stage_declares_its_script_and_its_fingerprint(name):
    step = script_of(name).stem
    assert STAGES[name]["deps"][:2] == [f"stages/{step}.py", f"data/generated/environment/${{study}}/{step}"]


@every_stage
def test_a_stage_declares_the_parameters_that_it_reads(name):
    text, stage = script_of(name).read_text(), STAGES[name]
    read = set(re.findall(r'stage\.params(?:\[|\.get\()"(\w+)"', text)) | set(re.findall(r"stage\.(title)", text))
    declared = {key.split(".")[1] for key in stage.get("params", [])}
    watched = {key for dep in stage["deps"] for key in WATCHED_THROUGH.get(dep.partition("${study}/")[2], ())}
    assert declared <= read <= declared | watched | {"task"}  # every fingerprint holds the task
    assert bool(re.search(r"stage\.params(?![\[.])", text)) == name.endswith("_check")  # whose fingerprint holds all
    assert not [
        file for file in code_behind(script_of(name)) if LIBRARY in file.parents and ".params[" in file.read_text()
    ]


def test_every_study_has_the_same_steps():
    for name, stage in ALL_STAGES.items():
        if name != "environment":
            study = name.partition("_")[0]
            expected = ALL_STAGES[name.replace(study, "grading")] | {"vars": [{"study": study}]}
            assert stage == expected | {"deps": [dep.replace("grading.", f"{study}.") for dep in expected["deps"]]}


def test_nothing_outside_a_tasks_folder_asks_which_task_it_is():
    asks = re.compile(rf"""(task|study)\S* (==|!=|in) \(?["']({"|".join([*TASKS, *STUDIES])})""")
    assert not [file for file in ROOT.glob("stages/**/*.*") if file.suffix != ".pyc" and asks.search(file.read_text())]


@every_stage
def test_only_the_stages_that_run_a_network_import_torch(name):
    code = code_behind(script_of(name)) - {LIBRARY / "formats/features.py"}  # which needs it only for a .pt file
    assert ("torch" in packages_behind(code)) == (script_of(name).stem in ("networks", "embed", "train", "infer"))


@every_stage
def test_a_stage_writes_only_where_dvc_may_delete_and_keeps_nothing_stale(name):
    stage = STAGES[name]
    assert all(re.match("data/generated/|models/|reports/", out) for out in stage.get("outs", []))  # so none persists
    assert "frozen" not in stage
    assert "$" not in re.sub(r"\${(item|study)}", "", stage["cmd"])


def test_no_parameter_has_a_name_that_the_run_cache_ignores():
    keys = [key for file in [ROOT / "params.yaml", *ROOT.glob("presets/*")] for key in keys_of(read_params(file))]
    fields = [
        node.target.id
        for file in [*LIBRARY.glob("config/*.py"), LIBRARY / "conformal/methods.py"]
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.AnnAssign)
    ]
    assert {"pixels", "alpha"} <= set(keys) & set(fields)
    assert not {"size", "nfiles"} & {*keys, *fields}


def test_params_are_the_laptop_preset():
    params = read_params(ROOT / "params.yaml")
    assert merged(params, read_params(ROOT / "presets/laptop.yaml")) == params


def test_conformal_knows_only_numpy():
    files = code_behind(LIBRARY / "conformal/__init__.py")
    assert packages_behind(files) - sys.stdlib_module_names <= {"coverslip", "numpy", "scipy"}
    assert {file for file in files if file.parent.name != "conformal"} == {
        LIBRARY / "core/__init__.py",
        LIBRARY / "core/errors.py",
    }


def test_dvc_calls_nobody():
    config = configparser.ConfigParser()
    config.read(ROOT / ".dvc/config")
    assert (config.getboolean("core", "analytics"), config.getboolean("core", "check_update")) == (False, False)


def test_the_wheel_takes_every_script_preset_and_page_and_only_single_files():
    shipped = {ROOT / name for name in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]}
    assert {*ROOT.glob("stages/*.py"), *ROOT.glob("presets/*.yaml"), *ROOT.glob("docs/*.md")} <= shipped
    assert all(file.is_file() for file in shipped)


def test_every_imported_library_is_a_dependency():
    def normal(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-").replace(".", "-")

    files = [file for file in ROOT.glob("stages/**/*.py") if file.parent.name != "remote"]  # Flower brings those
    declared, providers = set(map(normal, PROJECT["project"]["dependencies"])), packages_distributions()
    imported = (
        packages_behind(files) - sys.stdlib_module_names - {"coverslip", *PROJECT["project"]["optional-dependencies"]}
    )
    assert not [name for name in imported if not declared & set(map(normal, providers[name]))]

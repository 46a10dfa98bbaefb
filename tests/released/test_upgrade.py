"""`coverslip upgrade`, on the project that `init` made at commit d4f08cf, and on one of today."""

import re
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest

from coverslip.commands import upgrade
from coverslip.core.files import read_json, write_json
from coverslip.core.params import read_params
from coverslip.project.template import shipped_files
from project import ROOT, TINY, Project, call, commit_all


@pytest.fixture
def old(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("project-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    commit_all(tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path, coverslip, monkeypatch):
    coverslip("init", tmp_path / "new")
    commit_all(tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    return tmp_path / "new"


def files_of(folder):
    paths = [path.relative_to(folder) for path in folder.rglob("*")]
    return {
        path.as_posix(): (folder / path).is_file() and (folder / path).read_bytes()
        for path in paths
        if ".git" not in path.parts
    }


def append(file, text="# mine\n"):
    with Path(file).open("a") as opened:
        opened.write(text)
    return Path(file).read_bytes()


def test_a_new_project_is_all_in_git_and_has_all_that_it_points_at(new):
    files = {name: content for name, content in files_of(new).items() if content}
    assert set(call("git", "ls-files", cwd=new).splitlines()) == set(files)
    assert read_json(new / "coverslip.json")["version"] == version("coverslip")
    assert {f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "timm", "dvc", "aiohttp")} <= set(
        files["requirements.txt"].decode().splitlines()
    )
    assert b"nvidia" not in files["requirements.txt"]
    for name, content in files.items():
        pages = re.findall(r"\bdocs/[\w-]+\.md", content.decode())
        links = re.findall(r"\]\(([^)#:]+)[)#]", content.decode()) if name.endswith(".md") else []
        assert all((new / page).is_file() for page in pages), name
        assert all((new / name).parent.joinpath(link).is_file() for link in links), name


@pytest.mark.slow
def test_an_old_project_becomes_a_new_one_with_its_own_parameters_and_runs(new, old, coverslip, capsys):
    project = Project(old, Path(sys.prefix))
    project.set(cellularity=TINY["cellularity"])
    params = (old / "params.yaml").read_bytes()
    (old / "stages/coverslip/learning/__pycache__").mkdir()
    coverslip("upgrade")
    assert "You edited" not in capsys.readouterr().out
    found, expected = (
        {name: content for name, content in files_of(folder).items() if name != "coverslip.json"}
        for folder in (old, new)
    )
    assert found == expected | {"params.yaml": params}
    project.dvc("repro", "cellularity")
    assert "r2" in project.metrics("cellularity")["resnet18"]


def test_edited_files_are_listed_and_none_is_overwritten(old, coverslip, capsys):
    changed, dropped, same = "stages/split.py", "stages/coverslip/learning/tasks.py", ".dvc/config"
    mine = {name: append(name) for name in (changed, dropped, same, "README.md", "networks/mine.py")}
    before = files_of(old)
    coverslip("upgrade", "--dry-run")
    assert files_of(old) == before
    for _ in range(2):
        capsys.readouterr()
        coverslip("upgrade")
        assert mine.items() <= files_of(old).items()
        assert {changed, same, "README.md"} <= set(re.findall(r"You edited (\S+),", capsys.readouterr().out))
    assert {name for name in files_of(old) if name.endswith(".new")} == {f"{changed}.new", "README.md.new"}
    assert (old / f"{changed}.new").read_bytes() == (ROOT / changed).read_bytes()


def test_an_edit_that_no_longer_counts_is_said_to_be_so(old, coverslip, capsys):
    append("stages/coverslip/learning/tasks.py")
    coverslip("upgrade")
    assert "learning/tasks.py, so it is kept. This version no longer uses it" in capsys.readouterr().out


def test_a_users_studies_get_the_steps_of_a_later_version(new, coverslip, monkeypatch, capsys):
    (new / "data/raw/mine").mkdir(parents=True)
    coverslip("add", "mine", "--task", "score", "--data", "data/raw/mine")
    later = shipped_files()
    later["dvc.yaml"] += b"  cellularity_polish: {<<: *plot, vars: [study: cellularity]}\n"
    monkeypatch.setattr(upgrade, "shipped_files", later.copy)
    coverslip("upgrade")
    assert "You edited" not in capsys.readouterr().out
    assert {"mine", "mine_train", "mine_polish"} <= read_params(new / "dvc.yaml")["stages"].keys()

    edited = append("dvc.yaml", "  my_stage: {cmd: echo}\n")
    later["dvc.yaml"] += b"# later still\n"
    coverslip("upgrade")
    assert (new / "dvc.yaml").read_bytes() == edited
    assert "mine_polish" in read_params(new / "dvc.yaml.new")["stages"]


def test_it_refuses_a_newer_project_and_a_folder_that_is_none(new, coverslip, monkeypatch):
    write_json(new / "coverslip.json", read_json(new / "coverslip.json") | {"version": "99.0"})
    with pytest.raises(SystemExit, match="the older"):
        coverslip("upgrade")
    monkeypatch.chdir(new / "docs")
    with pytest.raises(SystemExit, match="run this in a project's folder"):
        coverslip("upgrade")

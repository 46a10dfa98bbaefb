"""A kill or a full disk, part-way through each stage and command."""

import os
import shutil
import signal
import subprocess

import pytest

from coverslip.config.phantoms import PhantomSettings
from coverslip.core.arrays import read_arrays
from coverslip.phantoms import patches
from cut_off import PLAIN_ERROR, exit_code
from small_runs import distance

OUTPUTS = {
    "phantoms cellularity": ["data/generated/cellularity/phantoms"],
    "ingest cellularity": ["data/generated/cellularity/ingest"],
    **{f"{step} grading": [f"data/generated/grading/{step}"] for step in ("check", "tiles", "mosaic", "blur", "split")},
    **{f"{step} grading resnet18": [f"data/generated/grading/{step}"] for step in ("train", "infer", "calibrate")},
    "train segmentation fedavg": ["data/generated/segmentation/train/fedavg"],
    "evaluate cellularity": ["data/generated/cellularity/evaluate", "reports/cellularity.json"],
    "plot cellularity": ["reports/cellularity/figures"],
    "package grading resnet18": ["models/grading"],
    "report grading": ["reports/grading/index.html", "reports/grading/test_cases.csv", "reports/grading/table.md"],
    "coverslip predict models/segmentation/central data/generated/segmentation/phantoms/west --out new": ["new"],
    "coverslip recalibrate models/cellularity/resnet18 hospital --out new": ["new"],
    "coverslip init new": ["new"],
}


def contents(paths):
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return {file: file.read_bytes() for file in files if ".draft-" not in str(file)}


def remove(paths):
    """As DVC does before it runs a stage."""
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@pytest.mark.parametrize("command", OUTPUTS, ids=lambda command: " ".join(command.split()[:2]))
def test_nothing_half_written_appears_and_the_next_run_is_whole(project, command):
    outputs = [project.folder / name for name in OUTPUTS[command]]
    if "hospital" in command:
        patches.draw(project.folder / "hospital", PhantomSettings(patients=12, seed=1))
    if not contents(outputs):
        assert exit_code(project.folder, command) == 0
    whole = contents(outputs)
    limit = max(map(len, whole.values())) // 2
    for killed, code in ((False, PLAIN_ERROR), (True, -signal.SIGXFSZ)):
        remove(outputs)
        assert exit_code(project.folder, command, limit, killed) == code
        assert contents(outputs).items() < whole.items()
    remove(outputs)
    assert exit_code(project.folder, command) == 0
    assert contents(outputs) == whole
    assert not list(project.folder.glob(".draft-*"))


@pytest.mark.parametrize(("killed", "code"), [(False, PLAIN_ERROR), (True, -signal.SIGXFSZ)])
def test_params_survive_a_failed_preset(project, killed, code):
    before = contents([project.folder / "params.yaml"])
    assert exit_code(project.folder, "coverslip preset published", 1000, killed) == code
    assert contents([project.folder / "params.yaml"]) == before


def test_training_killed_under_dvc_resumes_to_the_uninterrupted_result(project, run_stage):
    project.set(cellularity={"train": {"epochs": 12, "checkpoint_seconds": 0}})
    weights = project.generated("cellularity/train/resnet18/weights.safetensors")
    run_stage(project.folder, "train", "cellularity", "resnet18")
    uninterrupted, command = read_arrays(weights), ["repro", "--single-item", "cellularity_train@resnet18"]
    options = {"cwd": project.folder, "env": os.environ | project.variables, "text": True, "start_new_session": True}
    with subprocess.Popen(["python", "-m", "dvc", *command], stdout=subprocess.PIPE, **options) as dvc:
        next(line for line in dvc.stdout if line.startswith("epoch 2/12"))
        os.killpg(dvc.pid, signal.SIGKILL)
    assert not weights.exists()
    assert "resuming after epoch" in project.dvc(*command)
    assert distance(read_arrays(weights), uninterrupted) == 0

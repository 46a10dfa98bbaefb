import numpy as np
import pandas as pd
import pytest

from coverslip.cohort.cases import seen_in_training
from coverslip.core import fingerprints
from coverslip.core.arrays import read_arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.training import workspace
from coverslip.training.progress import Progress
from coverslip.training.trainer import Trainer
from small_runs import distance, small, trained

THREE_SITES = ("a", "b", "c")
RECIPES = {
    "adamw": {"keep": "best", "network": {"freeze_batchnorm": False}},
    "sgd": {"optimizer": {"name": "sgd"}, "schedule": {"name": "plateau", "patience": 0}},
    "secure": {"federation": {"server_momentum": 0.5, "clipping": True, "secure_sum": {}}},
    "private": {"federation": {"privacy": {"noise": 0.01}}},
    "compressed": {"federation": {"compression": True, "rfa": True, "zeroing": True, "proximal": 0.1}},
}


def test_it_learns(tmp_path):
    _, history = trained(tmp_path, small(epochs=12))
    assert history[0]["val_resized_dice"] < 0.9 < history[-1]["val_resized_dice"]


def test_the_seed_matters(tmp_path):
    assert distance(*(trained(tmp_path / str(seed), small(seed=seed, epochs=1))[0] for seed in (0, 1))) > 0


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_interrupted_run_resumes_to_the_very_same_result(recipe, tmp_path, monkeypatch):
    settings, train_epoch, epochs = small(**RECIPES[recipe]), Trainer.train_epoch, []
    weights, history = trained(tmp_path / "whole", settings, sites=THREE_SITES)

    def dying_once(self, rows, epoch, *rest):
        epochs.append(epoch)
        if epoch == 2 and epochs.count(2) == 1:
            raise KeyboardInterrupt
        return train_epoch(self, rows, epoch, *rest)

    monkeypatch.setattr(Trainer, "train_epoch", dying_once)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, settings, sites=THREE_SITES)
    resumed_weights, resumed_history = trained(tmp_path, settings, sites=THREE_SITES)
    assert epochs == sorted(epochs)
    assert resumed_history == history
    assert distance(resumed_weights, weights) == 0


def test_fedavg_with_one_client_is_central_training_with_resets(tmp_path):
    sgd = {"name": "sgd", "lr": 0.05}  # Adam would magnify the rounding in weights + (trained - weights)
    federated, _ = trained(tmp_path / "one", small(optimizer=sgd, federation={}))
    assert distance(federated, trained(tmp_path / "reset", small(optimizer=sgd | {"reset": True}))[0]) < 1e-5
    assert distance(federated, trained(tmp_path / "kept", small(optimizer=sgd))[0]) > 1e-3


def test_fedprox_holds_clients_near_the_global_weights(tmp_path):
    def after(name, **changes):
        return trained(tmp_path / name, small(epochs=1, **changes))[0]

    start = after("start", optimizer={"lr": 1e-12})
    free, held = (
        after(str(mu), optimizer={"name": "sgd", "momentum": 0}, federation={"proximal": mu}) for mu in (0, 300)
    )
    assert distance(held, start) < 0.5 * distance(free, start)


def test_live_batchnorm_cannot_be_federated(tmp_path):
    with pytest.raises(CoverslipError, match="freeze_batchnorm"):
        trained(tmp_path, small(network={"freeze_batchnorm": False}, federation={}))


def test_the_best_epoch_is_kept_and_patience_stops_the_run():
    progress, scores = Progress(small(epochs=9, patience=2, keep="best"), "dice"), [0.1, 0.5, 0.4, 0.5, 0.9]
    for epoch in progress.epochs():
        progress.record({"val_dice": scores[epoch]}, {"weight": np.array(epoch)}, {})
    assert (len(progress.history), progress.kept()["weight"]) == (4, 1)


def test_a_run_that_diverges_says_so(tmp_path):
    with pytest.raises(CoverslipError, match="diverged in epoch 1"):
        trained(tmp_path, small(optimizer={"name": "sgd", "lr": 1e30}))


def test_a_checkpoint_belongs_to_its_settings_data_and_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = pd.DataFrame({"sha256": ["a", "b"]})
    folders = [
        workspace.workspace("mask", *run) for run in [(small(), cases), (small(batch=5), cases), (small(), cases[:1])]
    ]
    assert workspace.workspace("mask", small(), cases.copy()) == folders[0]
    (tmp_path / "networks").mkdir()
    (tmp_path / "networks/mine.py").write_text("changed")
    folders.append(workspace.workspace("mask", small(), cases))
    monkeypatch.setattr(fingerprints, "_code_hash", lambda file: "changed" if file.stem == "trainer" else sha256(file))
    folders.append(workspace.workspace("mask", small(), cases))
    assert len(set(folders)) == 5


def test_a_site_alone_sees_only_its_own_training_and_validation_cases():
    cases = pd.DataFrame({"site": list("aaaabbbb"), "part": ["train", "validation", "calibration", "test"] * 2})
    for name in ("b", "2"):
        assert seen_in_training(cases, [name]).to_numpy().tolist() == [["b", "train"], ["b", "validation"]]
    with pytest.raises(CoverslipError, match="c is not among"):
        seen_in_training(cases, ["c"])


@pytest.mark.distributed
def test_two_ranks_give_one_ranks_result(project, run_stage):
    plain = {"flip": "none", "quarter_turns": False, "stain": 0, "brightness": 0, "contrast": 0}
    recipe = {"augment": plain, "batch": 7, "precision": "float32", "device": "cpu", "epochs": 4, "patience": 1}
    project.set(cellularity={"train": recipe | {"optimizer": {"name": "sgd", "lr": 0.01}}})

    def result():
        curves = pd.read_csv(project.folder / "reports/cellularity/curves/resnet18.csv")
        return read_arrays(project.generated("cellularity/train/resnet18/weights.safetensors")), curves

    before, _ = result()
    run_stage(project.folder, "train", "cellularity", "resnet18")
    alone, curves = result()
    project.set(cellularity={"train": {"processes": 2}})
    output = project.run("python", "stages/train.py", "cellularity", "resnet18")
    assert output.count("epoch 1/4") == 1
    assert distance(result()[0], alone) < 1e-4 < 1e-2 < distance(before, alone)
    pd.testing.assert_frame_equal(result()[1], curves, atol=1e-3)
    assert not [path for path in project.generated("checkpoints").iterdir() if path.is_dir()]
